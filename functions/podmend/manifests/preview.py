"""Judges manifests against the live pods, as if they had been applied."""

from dataclasses import replace

from podmend.decide.policy import NAMES
from podmend.kinds.kind import Kind
from podmend.kinds.restartable import Restartable
from podmend.manifests import diff
from podmend.manifests.reading import Manifest
from podmend.model.errors import BadInput, PodmendError
from podmend.model.objects import Obj, annotations, generation, last_applied, uid, with_annotations
from podmend.model.observation import Observation
from podmend.model.plan import Patch
from podmend.model.policy import PREFIX
from podmend.model.reference import POD, Ref
from podmend.model.report import Drift, Reason, Result
from podmend.reconcile import observe
from podmend.reconcile.run import Outcome, Run

_NO_RESTART = (Reason.INACTIVE, Reason.POOL, Reason.FAILED, Reason.NOT_RESUBMITTED)


def preview(run: Run, found: list[Manifest]) -> Outcome:
    run, outcome = replace(run, planning=True), Outcome()
    for manifest in found:
        try:
            ref = Ref(*manifest.identity)
        except BadInput as error:
            raise BadInput(f"{manifest.place}: {error}") from error
        if run.policy.covers(ref.kind, ref.namespace):
            try:
                result = _judged(run.within(60), ref, manifest)
            except PodmendError as error:
                outcome.errors.append(error)
                result = diff.named(manifest, error=str(error))
            outcome.results[ref] = result.but(warnings=diff.warnings(manifest) or None)
    return outcome


def _applied(kind: Kind, live: Obj, manifest: Obj) -> Obj:
    """An apply leaves alone what others have set, unless an earlier apply named it."""
    before = last_applied(live)
    kept = {
        key: value for key, value in live["spec"].items() if key in kind.set_by_others and key not in before["spec"]
    }
    removed = dict.fromkeys(before["annotations"].keys() & {PREFIX + name for name in NAMES})
    applied = with_annotations(live, removed | {key: str(text) for key, text in annotations(manifest).items()})
    return applied | {"spec": kind.defaulted(kept | manifest["spec"], live["spec"])}


def _judged(run: Run, ref: Ref, manifest: Manifest) -> Result:
    if (seen := observe.observe(run, ref)) is None:
        return diff.named(manifest, change="created", message="it doesn't exist yet")
    if why := manifest.kind.malformed(manifest.resource) or manifest.kind.malformed(seen.resource):
        return diff.named(manifest, drift=Drift(state="Stuck", reason=Reason.MALFORMED), message=why)
    applied = _applied(manifest.kind, seen.resource, manifest.resource)
    change, fields, message = diff.effect(manifest.kind, seen.resource, applied)
    if fields and isinstance(manifest.kind, Restartable):
        seen = _stamped(run, seen)
        applied["metadata"]["generation"] = generation(seen.resource) + 1
    result = observe.judge(run, replace(run.observation(ref, applied, seen.now), pods=seen.pods))[1].result
    if change == "resubmit":
        return result.but(change=change, fields=fields, message=message)
    # As in `diff`, it calls for a restart even where something holds that. The drift's state says what.
    drift = result.drift
    stale = drift and drift.fields and drift.state in ("Drifted", "Held", "Stuck") and drift.reason not in _NO_RESTART
    return result.but(change="restart" if stale else "none")


def _stamped(run: Run, seen: Observation) -> Observation:
    """With the stamp that podmend would write before the edit, which makes the judgement exact."""
    patches = [each for each in observe.judge(run, seen)[1].records if isinstance(each, Patch) and each.type == POD]
    stamps = {each.uid: annotations(each.body) for each in patches}
    return replace(seen, pods=tuple(with_annotations(pod, stamps.get(uid(pod), {})) for pod in seen.pods))
