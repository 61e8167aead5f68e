"""Judges manifests against the live pods, as if they had been applied."""

from dataclasses import replace

from podmend.kinds.restartable import Restartable
from podmend.manifests import diff, stored
from podmend.manifests.reading import Manifest
from podmend.model.errors import BadInput, PodmendError
from podmend.model.objects import annotations, generation, uid, with_annotations
from podmend.model.observation import Observation
from podmend.model.plan import Patch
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
            if ref in outcome.results:
                repeated = f"defined more than once; the last, at {manifest.place}, counts"
                result = result.but(warnings=(repeated, *(result.warnings or ())))
            outcome.results[ref] = result
    return outcome


def _judged(run: Run, ref: Ref, manifest: Manifest) -> Result:
    seen, kind = observe.observe(run, ref), manifest.kind
    if seen and (why := kind.malformed(manifest.resource) or kind.malformed(seen.resource)):
        return diff.named(manifest, drift=Drift(state="Stuck", reason=Reason.MALFORMED), message=why)
    answer = stored.ask(run.api, manifest, seen.resource if seen else None)
    immutable = diff.refusals(kind, seen.resource, answer.resource) if seen and not answer.vetted else ()
    refusals = immutable or (f"the API server would refuse it: {answer.refusal}",) * bool(answer.refusal)
    if answer.invalid:
        drift = Drift(state="Stuck", reason=Reason.REFUSED)
        result = diff.named(manifest, change="none" if seen else "created", drift=drift, message=refusals[0])
    elif seen:
        result = _edited(run, seen, manifest, answer)
    else:
        result = diff.named(manifest, change="created", message="it doesn't exist yet")
    # The API server's word on a field replaces podmend's guess.
    dropped = [f"{path} is not in the CRD, so the API server drops it" for path in answer.dropped]
    guesses = (each for each in diff.warnings(manifest) if each.partition(" ")[0] not in answer.dropped)
    skipped = (*(result.skipped or ()), *filter(None, [answer.skipped]))
    return result.but(warnings=(*refusals, *dropped, *guesses) or None, skipped=skipped or None)


def _edited(run: Run, seen: Observation, manifest: Manifest, answer: stored.Stored) -> Result:
    kind, applied = manifest.kind, answer.resource
    change, fields, message = diff.effect(kind, seen.resource, applied)
    if change == "resubmit" and not answer.vetted:
        offline = diff.judge(*(replace(manifest, resource=each) for each in (seen.resource, applied)))[0]
        change, fields, message = offline.change or change, offline.fields or (), offline.message
    if isinstance(kind, Restartable) and applied["spec"] != seen.resource["spec"]:
        applied["metadata"]["generation"] = generation(seen.resource) + 1
    if isinstance(kind, Restartable) and (fields or applied["spec"] != seen.resource["spec"]):
        seen = _stamped(run, seen)
    result = observe.judge(run, replace(run.observation(seen.ref, applied, seen.now), pods=seen.pods))[1].result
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
