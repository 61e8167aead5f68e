"""RBAC rules for accounts that lack something."""

from podmend.doctor import rights
from podmend.model.reference import WATCHED

EVERY = [(right, verb) for right in rights.needed(WATCHED, "pod", kueue=True) for verb in right.verbs]


def rules_without(resource="", verb="", group=None):
    """With no verb, all rights on that resource go."""
    return [
        {"apiGroups": [right.type.group], "resources": [right.resource], "verbs": [each]}
        for right, each in EVERY
        if not (right.resource == resource and verb in ("", each) and group in (None, right.type.group))
    ]
