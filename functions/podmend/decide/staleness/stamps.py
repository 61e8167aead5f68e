"""What podmend writes on a pod: the stamp of a current one, and the remembered comparison of a stale one."""

import base64
import json
import zlib
from collections.abc import Mapping

from podmend.kinds.restartable import DesiredPod, Difference
from podmend.model.objects import Obj, annotations, generation, uid
from podmend.model.plan import Patch, annotate
from podmend.model.reference import POD
from podmend.model.stored import STAMPS, TEMPLATE_FIELDS, TEMPLATE_HASH, KnownDifference, Stamp, Supplement
from podmend.model.text import MOST_FIELDS
from podmend.podspec.leaves import SCHEME, Leaves, Path, digest, masked, template_hash

_MAX_FIELDS = 96 * 1024
"""All of a pod's annotations must fit in 256 KiB."""
_MAX_SUPPLEMENT = 100


def spec_digest(resource: Obj) -> str:
    return digest(resource.get("spec"), uid(resource))


def digests(leaves: Leaves, salt: str) -> dict[Path, str]:
    return {masked(path): digest((path, value), salt, 4) for path, value in leaves.items()}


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
        return {
            masked(tuple(row[:-1])): row[-1] for row in json.loads(zlib.decompressobj().decompress(packed, 1 << 23))
        }
    except (KeyError, ValueError, TypeError, IndexError, zlib.error):
        return None


def _sealed(record: Supplement | KnownDifference, resource: Obj) -> str:
    return digest(record.but(seal="").model_dump(), uid(resource))


def supplement_of(pod: Obj, resource: Obj) -> Supplement | None:
    """None on a pod that an earlier release stamped."""
    found = Supplement.of(pod)
    return found if found.seal == _sealed(found, resource) else None


def supplement(pod: Obj, resource: Obj, template: DesiredPod, sizes: Leaves) -> Supplement:
    def short(values: Mapping[str, object]) -> dict[str, str]:
        """Past a hundred fields, or with very long names, one digest stands for them all."""
        fits = len(values) <= _MAX_SUPPLEMENT and all(len(key) <= 200 and key.isprintable() for key in values)
        return {key: digest(value, uid(resource), 4) for key, value in (values if fits else {"spec": values}).items()}

    by_name = {"/".join(path): value for path, value in sizes.items()}
    return Supplement(
        uid=uid(pod), generation=generation(resource), digests=short(template.newer), sizes=short(by_name)
    )


def revision(hash_: str, supplement: Supplement) -> str:
    """Hash `v1` together with what that leaves out."""
    return f"{SCHEME}:{digest(supplement.digests, hash_)}"


def revisions_of(pod: Obj, resource: Obj) -> tuple[str, ...]:
    """What a revert to this pod's spec would be called."""
    if stamp_of(pod, resource) is None:
        return ()
    hash_ = annotations(pod)[TEMPLATE_HASH]
    return hash_, revision(hash_, supplement_of(pod, resource) or Supplement())


def stamp(pod: Obj, resource: Obj, template: DesiredPod, extra: Supplement) -> Patch:
    rows = [[*path, value] for path, value in sorted(digests(template.leaves, uid(resource)).items())]
    fields = base64.b64encode(zlib.compress(json.dumps(rows, separators=(",", ":")).encode())).decode()
    fields = fields if len(fields) <= _MAX_FIELDS else ""
    hash_ = template_hash(template.leaves, uid(resource))
    bound = Stamp(pod=uid(pod), resource=uid(resource), generation=generation(resource), spec=spec_digest(resource))
    notes = {
        TEMPLATE_HASH: hash_,
        TEMPLATE_FIELDS: fields or None,
        Stamp.key: bound.but(seal=_seal(bound, hash_, fields)).dump(),
        Supplement.key: extra.but(seal=_sealed(extra, resource)).dump(),
    }
    return Patch.of(POD, pod, annotate(dict.fromkeys(STAMPS) | notes))


def known_difference(pod: Obj, resource: Obj, hash_: str) -> Difference | None:
    found = KnownDifference.read(pod)
    sound = (found.pod, found.hash) == (uid(pod), hash_) and found.seal == _sealed(found, resource)
    return Difference(found.fields, found.doubt) if sound else None


def remember(pod: Obj, resource: Obj, hash_: str, difference: Difference) -> Patch | None:
    fields = difference.fields[:MOST_FIELDS]
    if known_difference(pod, resource, hash_) == Difference(fields, difference.doubt):
        return None
    known = KnownDifference(
        pod=uid(pod), generation=generation(resource), hash=hash_, fields=fields, doubt=difference.doubt
    )
    return Patch.of(POD, pod, annotate({KnownDifference.key: known.but(seal=_sealed(known, resource)).dump()}))
