"""RBAC rules for accounts that lack something."""

from podmend.kinds import rights
from podmend.kinds.registry import KINDS

EVERY = [(right, verb) for right in rights.needed(KINDS.values(), "pod") for verb in right.verbs]
REQUIRED = [(right, verb) for right, verb in EVERY if not (right.optional or right.on_request)]


def rules_without(resource="", verb="", group=None):
    """With no verb, all rights on that resource go."""
    return [
        {"apiGroups": [right.type.group], "resources": [right.resource], "verbs": [each]}
        for right, each in EVERY
        if not (right.resource == resource and verb in ("", each) and group in (None, right.type.group))
    ]
