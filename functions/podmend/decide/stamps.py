"""What podmend writes on a pod: the stamp of a current one, and the remembered comparison of a stale one."""

import base64
import json
import zlib

from podmend.kinds.kind import Finding, Template
from podmend.model.decision import Patch, annotate
from podmend.model.objects import Obj, annotations, generation, uid
from podmend.model.reference import POD
from podmend.model.stored import TEMPLATE_FIELDS, TEMPLATE_HASH, Comparison, Stamp
from podmend.podspec.leaves import SCHEME, Leaves, Path, digest, template_hash

_MAX_FIELDS = 96 * 1024
"""All of a pod's annotations must fit in 256 KiB."""
KEYS = (TEMPLATE_HASH, TEMPLATE_FIELDS, Stamp.key, Comparison.key)


def spec_digest(resource: Obj) -> str:
    return digest(resource.get("spec"), uid(resource))


def digests(leaves: Leaves, salt: str) -> dict[Path, str]:
    return {path: digest((path, value), salt, 4) for path, value in leaves.items()}


def _seal(stamp: Stamp, hash_: str, fields: str) -> str:
    return digest((stamp.pod, stamp.generation, stamp.spec, hash_, fields), stamp.resource)


def stamp_of(pod: Obj, resource: Obj) -> Stamp | None:
    """None if it is missing, damaged, of another scheme, or made for another pod or resource."""
    stamp, found = Stamp.read(pod), annotations(pod)
    hash_ = found.get(TEMPLATE_HASH, "")
    bound = (stamp.pod, stamp.resource) == (uid(pod), uid(resource)) and stamp.generation <= generation(resource)
    sound = bound and stamp.seal == _seal(stamp, hash_, found.get(TEMPLATE_FIELDS, ""))
    return stamp if sound and hash_.startswith(f"{SCHEME}:") else None


def stamped_digests(pod: Obj) -> dict[Path, str] | None:
    try:
        packed = base64.b64decode(annotations(pod)[TEMPLATE_FIELDS])
        return {tuple(row[:-1]): row[-1] for row in json.loads(zlib.decompressobj().decompress(packed, 1 << 23))}
    except (KeyError, ValueError, TypeError, IndexError, zlib.error):
        return None


def stamp(pod: Obj, resource: Obj, template: Template) -> Patch:
    rows = [[*path, value] for path, value in sorted(digests(template.leaves, uid(resource)).items())]
    fields = base64.b64encode(zlib.compress(json.dumps(rows, separators=(",", ":")).encode())).decode()
    fields = fields if len(fields) <= _MAX_FIELDS else ""
    hash_ = template_hash(template.leaves, uid(resource))
    bound = Stamp(pod=uid(pod), resource=uid(resource), generation=generation(resource), spec=spec_digest(resource))
    sealed = bound.but(seal=_seal(bound, hash_, fields)).dump()
    return Patch.of(POD, pod, annotate(dict(zip(KEYS, (hash_, fields or None, sealed, None), strict=True))))


def _comparison_seal(comparison: Comparison, resource: Obj) -> str:
    return digest(comparison.but(seal="").model_dump(), uid(resource))


def comparison_of(pod: Obj, resource: Obj, hash_: str) -> Comparison | None:
    found = Comparison.read(pod)
    sound = (found.pod, found.hash) == (uid(pod), hash_) and found.seal == _comparison_seal(found, resource)
    return found if sound else None


def remember(pod: Obj, resource: Obj, hash_: str, finding: Finding) -> Patch | None:
    fields, doubt = finding.fields[:200], finding.doubt
    comparison = Comparison(pod=uid(pod), generation=generation(resource), hash=hash_, fields=fields, doubt=doubt)
    text = comparison.but(seal=_comparison_seal(comparison, resource)).dump()
    return (
        None if annotations(pod).get(Comparison.key) == text else Patch.of(POD, pod, annotate({Comparison.key: text}))
    )
