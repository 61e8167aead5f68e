"""What the chart needs to know of the kinds, from their own declarations."""

from podmend.kinds import rights
from podmend.model.access import Deletion, Patchable, Resize
from podmend.model.reference import POD


def _rules(kind, check):
    watched = (kind.type, POD)
    return [
        {
            "rule": {"apiGroups": [right.type.group], "resources": [right.resource], "verbs": list(right.verbs)},
            **({"watched": True} if right.type in watched and "list" in right.verbs else {}),
            **({"when": right.when} if right.when else {}),
        }
        for right in rights.needed([kind], check)
    ]


def _source(kind):
    """Knative's source guesses a plural by adding an s, so it is given the kind that makes it guess right."""
    type_ = kind.type
    guessable = type_.kind if f"{type_.kind.lower()}s" == type_.plural else type_.plural[:-1].capitalize()
    return {"group": type_.group, "version": type_.versions[0], "kind": guessable, "label": kind.pod_label}


def _change(change):
    fields = {
        key: getattr(change, key) for key in ("annotates", "removes", "spec", "owner", "conditions", "shrinks", "when")
    }
    named = {key: list(value) if isinstance(value, tuple) else value for key, value in fields.items() if value}
    return {"group": change.type.group, "resource": change.type.plural, **named}


def facts(kinds):
    writes = list(dict.fromkeys(write for kind in kinds for write in kind.writes))
    return {
        "kinds": {
            kind.name: {
                "source": _source(kind),
                "rights": {check: _rules(kind, check) for check in ("pod", "template")},
            }
            for kind in kinds
        },
        "changes": [_change(write) for write in writes if isinstance(write, Patchable)],
        "resizes": [write.owner for write in writes if isinstance(write, Resize)],
        "deletions": [write.labels for write in writes if isinstance(write, Deletion)],
    }
