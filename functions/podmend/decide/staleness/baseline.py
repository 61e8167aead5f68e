"""Which inputs a pod started with. An input has changed when its digest is no longer the one in the pod's baseline.

A container reads its inputs as it starts, and podmend looks at other times. So until the start the baseline follows
the inputs, and at the first look after it the time of an input's last write tells which came first.
"""

from datetime import datetime

from podmend.decide.staleness.inputs import MISSING, MOST_OBJECTS, RESTART_ON, Input, Inputs, cause, label
from podmend.model.objects import Obj, annotations, created, uid
from podmend.model.observation import Observation
from podmend.model.record import Phase, Restart
from podmend.model.stored import Baseline, Cause
from podmend.model.text import some
from podmend.podspec import live


def of(observed: Observation, pod: Obj, restart: Restart, now: Inputs, spec_is_current: bool) -> Baseline:
    """The pod's baseline after this look. It gains what is new, and loses what no longer counts."""
    replaces = restart.phase is not Phase.ENDED and restart.pod != uid(pod) and restart.replacement in ("", uid(pod))
    old = Baseline.of(pod)
    if replaces and Baseline.key not in annotations(pod):
        old = old.but(digests=restart.inputs, early=tuple(restart.inputs.keys() - {RESTART_ON}))
    if not (old.digests or now.found):
        return old
    digests = {key: text for key, text in old.digests.items() if _counts(key, observed, now, spec_is_current)}
    early, unsure = digests.keys() & old.early, digests.keys() & old.unsure
    has_room = len(digests) <= 2 * MOST_OBJECTS  # Held edits mustn't grow it without end.
    last_read = min(restart.at, created(pod)) if replaces else created(pod)
    for key, found in now.found.items():
        start = created(pod) if key == RESTART_ON else live.started(pod, found.readers)
        early.discard(key)
        if found.digest == MISSING:
            if start is None:
                digests.pop(key, None)
        elif key not in digests and not has_room:
            continue
        elif start is None:
            digests[key] = found.digest
            early.add(key)
        elif key not in digests:
            digests[key] = found.digest
            if _written_after(found, start):
                unsure.add(key)
        elif key in old.early and digests[key] != found.digest and not _written_after(found, start):
            digests[key] = found.digest
            # Times have whole seconds, and a write that only removes a key leaves none.
            if not (found.written and last_read <= found.written < start):
                unsure.add(key)
    renewed = {key for key, found in now.found.items() if found.immutable and replaces and label(key) in restart.fields}
    cached = digests.keys() & {*old.cached, *renewed}
    return old.but(
        digests=digests, early=tuple(sorted(early)), unsure=tuple(sorted(unsure)), cached=tuple(sorted(cached))
    )


def _written_after(found: Input, start: datetime) -> bool:
    return found.written is not None and found.written > start


def _counts(key: str, observed: Observation, now: Inputs, spec_is_current: bool) -> bool:
    """While the spec is stale, or a right is missing, the pod may use what this look didn't read."""
    if key in now.found:
        return True
    if cause(key) is Cause.CONFIG:
        return observed.policy.on_config_change != "ignore" and (bool(now.unchecked) or not spec_is_current)
    return cause(key) is Cause.SPEC and not spec_is_current


def caution(baseline: Baseline, now: Inputs) -> str:
    """A kubelet doesn't watch an immutable object, so it misses that one was deleted and made again."""
    remade = [label(key) for key in now.changes(baseline.digests) if now.found[key].immutable]
    why = "a node keeps an immutable object's data while any pod there uses it; to be sure, use a new name"
    if remade:
        return f"the new pod may get the old data of {some(remade)}: {why}"
    if baseline.cached:
        return f"it may have got the old data of {some([label(key) for key in baseline.cached])}: {why}"
    return ""


def notes(observed: Observation, pod: Obj, baseline: Baseline) -> dict[str, str]:
    """The pod's new baseline, if it needs one."""
    if observed.faults or baseline == Baseline.of(pod):
        return {}
    return {Baseline.key: baseline.dump()}
