"""What the API server does to the fields of an object: merge patches, selectors, defaults and `managedFields`."""

import json

from podmend.model.objects import Obj, dig, labels

_LIST_KEYS = {"containers": "name", "env": "name", "volumes": "name", "volumeMounts": "mountPath"}
_POD_DEFAULTS = {"restartPolicy": "Always", "terminationGracePeriodSeconds": 30, "dnsPolicy": "ClusterFirst"}


def merged(old: object, patch: object) -> object:
    """A JSON merge patch. It changes neither argument."""
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        if value is None:
            new.pop(key, None)
        else:
            new[key] = merged(new.get(key), value)
    return new


def selected(obj: Obj, label_selector: str, field_selector: str) -> bool:
    by_label = all(_holds(term, labels(obj).get) for term in label_selector.split(",") if term)
    return by_label and all(
        _holds(term, lambda path: dig(obj, *path.split("."))) for term in field_selector.split(",") if term
    )


def _holds(term: str, value_of) -> bool:
    if "(" in term:
        raise NotImplementedError(f"the API in memory has no selectors with sets: {term}")
    if "!=" in term:
        key, _, value = term.partition("!=")
        return value_of(key) != value
    if "=" in term:
        key, _, value = term.replace("==", "=").partition("=")
        return value_of(key) == value
    return value_of(term[1:]) is None if term.startswith("!") else value_of(term) is not None


def with_pod_defaults(spec: Obj) -> Obj:
    containers = [{"resources": {}} | each for each in spec["containers"]]
    given = {key: value for key, value in spec.items() if value not in (None, [], {})}
    return _POD_DEFAULTS | given | {"containers": containers}


def _entry(manager: str, time: str, owned: Obj) -> Obj:
    return {"manager": manager, "operation": "Update", "time": time, "fieldsType": "FieldsV1", "fieldsV1": owned}


def _tree(value: object, key: str = "") -> Obj:
    if isinstance(value, dict):
        return {f"f:{name}": _tree(below, name) for name, below in value.items()}
    if isinstance(value, list) and key in _LIST_KEYS:
        name = _LIST_KEYS[key]
        return {"k:" + json.dumps({name: each[name]}, separators=(",", ":")): {".": {}} | _tree(each) for each in value}
    return {}


def managers_of_new_pod(pod: Obj, manager: str, time: str) -> list[Obj]:
    return [_entry(manager, time, _tree({"metadata": {"labels": labels(pod)}, "spec": pod["spec"]}))]


def managers_after(old: Obj, new: Obj, manager: str, time: str) -> list[Obj]:
    """Whoever changes a key of `spec` or `data` takes it over. Deeper levels aren't told apart."""
    entries = dig(old, "metadata", "managedFields") or []
    part = "data" if "data" in new else "spec"
    before, after = old.get(part) or {}, new.get(part) or {}
    if before == after:
        return entries
    owned = {each["manager"]: dict(each["fieldsV1"].get(f"f:{part}", {})) for each in entries}
    times = {each["manager"]: each["time"] for each in entries}
    for key in before | after:
        if before.get(key) != after.get(key):
            for keys in owned.values():
                keys.pop(f"f:{key}", None)
            if key in after:
                owned.setdefault(manager, {})[f"f:{key}"] = _tree(after[key])
                times[manager] = time
    return [_entry(name, times[name], {f"f:{part}": keys}) for name, keys in owned.items() if keys]
