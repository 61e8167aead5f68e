"""What the API server would store if a manifest were applied. It is asked with a dry run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from podmend.cluster.api import Api, Call
from podmend.decide.policy import NAMES
from podmend.manifests.documents import mapping
from podmend.manifests.reading import Manifest
from podmend.model.errors import Gone, MissingRight, NotInstalled, Refused
from podmend.model.objects import Obj, annotations, dig, last_applied, managers, with_annotations
from podmend.model.policy import PREFIX
from podmend.model.text import field_path
from podmend.podspec.refusals import explain


@dataclass(frozen=True)
class Applied:
    resource: Obj
    """Without an answer from the API server, podmend's own estimate."""
    vetted: bool = False
    dropped: tuple[str, ...] = ()
    """The manifest's fields that the CRD doesn't have."""
    refusal: str = ""
    invalid: bool = False
    """It would be refused whoever applied it."""
    skipped: str = ""


def ask(api: Api, manifest: Manifest, live: Obj | None) -> Applied:
    _, namespace, name = manifest.identity
    type_ = replace(manifest.kind.type, versions=(manifest.resource["apiVersion"].rpartition("/")[2],))
    sent = _applied(manifest, live) if live else manifest.resource
    try:
        if live:
            body = [{"op": "add", "path": "/spec", "value": sent["spec"]}]
            headers = {"Content-Type": "application/json-patch+json"}
            answer = api.call(
                Call("patch", type_, namespace, name, query={"dryRun": "All"}, body=body, headers=headers)
            )
        else:
            metadata = {key: value for key, value in sent["metadata"].items() if key != "resourceVersion"}
            answer = api.create(type_, namespace, sent | {"metadata": metadata}, dry_run=True)
    except Refused as error:
        refusal = explain(error.status)
        return Applied(sent, refusal=refusal.text, invalid=refusal.invalid)
    except NotInstalled:
        return Applied(sent, refusal="it doesn't serve this kind in this version")
    except (MissingRight, Gone) as error:
        return Applied(sent, skipped=f"the dry run of the manifest: {error}")
    spec = mapping(answer.get("spec"))
    return Applied(
        sent | {"spec": spec}, True, tuple(map(field_path, _missing(manifest.resource["spec"], spec, "spec")))
    )


def _applied(manifest: Manifest, live: Obj) -> Obj:
    """An apply sets what the manifest names, and removes only what an earlier apply named."""
    kind, before = manifest.kind, last_applied(live)
    appliers = [entry["fieldsV1"]["f:spec"] for entry in managers(live, "spec") if entry.get("operation") == "Apply"]
    # Of several appliers, the manifest's owns the most. With no record, it is taken to own all that a manifest names.
    owned = _owned(live["spec"], max(appliers, key=lambda fields: len(str(fields)), default={}))
    if before["spec"]:
        owned = before["spec"] | (owned if appliers else {})
    elif not appliers:
        owned = {key: value for key, value in owned.items() if key not in kind.set_by_others}
    removed = dict.fromkeys(before["annotations"].keys() & {PREFIX + name for name in NAMES})
    notes = {key: str(text) for key, text in annotations(manifest.resource).items()}
    spec = _merged(live["spec"], owned, manifest.resource["spec"])
    return with_annotations(live, removed | notes) | {"spec": kind.defaulted(spec, live["spec"])}


def _owned(value: Any, fields: Obj) -> Any:
    """The part of a value that an entry of `managedFields` covers."""
    names = [key[2:] for key in fields if key.startswith("f:")]
    if not (names and isinstance(value, dict)):
        return value
    return {name: _owned(value.get(name), fields[f"f:{name}"]) for name in names}


def _merged(live: Any, owned: Any, wanted: Any) -> Any:
    if not (isinstance(live, dict) and isinstance(wanted, dict)):
        return wanted
    kept = {key: value for key, value in live.items() if key not in mapping(owned) and key not in wanted}
    return kept | {key: _merged(live.get(key), dig(owned, key), new) for key, new in wanted.items() if new is not None}


def _missing(sent: Any, stored: Any, path: str) -> Iterator[str]:
    """A webhook drops empty values as it rewrites an object, so those don't count."""
    if isinstance(sent, dict) and isinstance(stored, dict):
        for key, value in sent.items():
            if key in stored:
                yield from _missing(value, stored[key], f"{path}.{key}")
            elif value:
                yield f"{path}.{key}"
    elif isinstance(sent, list) and isinstance(stored, list) and len(sent) == len(stored):
        for index, (item, kept) in enumerate(zip(sent, stored, strict=True)):
            name = dig(item, "name")
            yield from _missing(item, kept, f"{path}[{name if isinstance(name, str) else index}]")
