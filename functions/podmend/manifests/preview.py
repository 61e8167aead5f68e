"""Judges manifests against the live pods, as if they had been applied."""

from dataclasses import replace

from podmend.kinds.restartable import Restartable
from podmend.manifests import diff, relatives, stored
from podmend.manifests.reading import Manifest
from podmend.model.errors import BadInput, PodmendError
from podmend.model.objects import annotations, generation, uid, with_annotations
from podmend.model.observation import Observation
from podmend.model.plan import Patch
from podmend.model.purpose import Purpose
from podmend.model.questions import Evidence
from podmend.model.reasons import Reason
from podmend.model.reference import Ref
from podmend.model.report import Drift, Result
from podmend.model.stored import Agreed
from podmend.reconcile.resource import observe, write
from podmend.reconcile.run import EVENT_SECONDS, Outcome, Run

_NO_RESTART = (Reason.INACTIVE, Reason.POOL, Reason.FAILED, Reason.NOT_RESUBMITTED)


def preview(run: Run, found: list[Manifest]) -> Outcome:
    run, outcome = run.to(Purpose.PLAN), Outcome()
    try:
        for observed, known in relatives.affected(run, [each for each in found if each.relative]):
            outcome.results[observed.ref] = _following(run.within(EVENT_SECONDS), observed, known)
    except PodmendError as error:
        outcome.errors.append(error)
    for manifest in (each for each in found if not each.relative):
        try:
            ref = Ref(*manifest.identity)
        except BadInput as error:
            raise BadInput(f"{manifest.place}: {error}") from error
        if run.policy.covers(ref.kind, ref.namespace):
            try:
                result = _judged(run.within(EVENT_SECONDS), ref, manifest)
            except PodmendError as error:
                outcome.errors.append(error)
                result = diff.named(manifest, error=str(error))
            if ref in outcome.results:
                repeated = f"defined more than once; the last, at {manifest.place}, counts"
                result = result.but(warnings=(repeated, *(result.warnings or ())))
            outcome.results[ref] = result
    return outcome


def _judged(run: Run, ref: Ref, manifest: Manifest) -> Result:
    observed, kind = observe.observe(run, ref), manifest.kind
    why = (kind.malformed(manifest.resource) or kind.malformed(observed.resource)) if observed else ""
    if why:
        return diff.named(manifest, drift=Drift(state="Stuck", reason=Reason.MALFORMED), message=why)
    answer = stored.ask(run.api, manifest, observed.resource if observed else None)
    immutable = diff.refusals(kind, observed.resource, answer.resource) if observed and not answer.vetted else ()
    refusals = immutable
    if answer.refusal and not immutable:
        refusals = (f"the API server would refuse it: {answer.refusal}",)
    if answer.invalid:
        drift = Drift(state="Stuck", reason=Reason.REFUSED)
        result = diff.named(manifest, change="none" if observed else "created", drift=drift, message=refusals[0])
    elif observed:
        result = _edited(run, observed, manifest, answer)
    else:
        result = diff.named(manifest, change="created", message="it doesn't exist yet")
    # The API server's word on a field replaces podmend's guess.
    dropped = [f"{path} is not in the CRD, so the API server drops it" for path in answer.dropped]
    guesses = diff.warnings(manifest, settled=answer.dropped)
    skipped = (*(result.skipped or ()), *filter(None, [answer.skipped]))
    return result.but(warnings=(*refusals, *dropped, *guesses) or None, skipped=skipped or None)


def _edited(run: Run, observed: Observation, manifest: Manifest, answer: stored.Applied) -> Result:
    kind, applied = manifest.kind, answer.resource
    change, fields, message = diff.effect(kind, observed.resource, applied)
    if change == "resubmit" and not answer.vetted:
        offline = diff.judge(*(replace(manifest, resource=each) for each in (observed.resource, applied)))[0]
        change, fields, message = offline.change or change, offline.fields or (), offline.message
    if isinstance(kind, Restartable) and applied["spec"] != observed.resource["spec"]:
        applied["metadata"]["generation"] = generation(observed.resource) + 1
    if isinstance(kind, Restartable) and (fields or applied["spec"] != observed.resource["spec"]):
        observed = _stamped(run, observed)
    result = observe.judge(run, replace(run.observation(observed.ref, applied, observed.now), pods=observed.pods))[
        1
    ].result
    if change == "resubmit":
        return result.but(change=change, fields=fields, message=message)
    return _with_effect(result)


def _following(run: Run, observed: Observation, relatives_then: Evidence) -> Result:
    """It starts from what podmend would note on the resource and its pod before the edit."""
    noted = {
        each.uid: annotations(each.body)
        for each in observe.judge(run, observed)[1].notes
        if isinstance(each, Patch) and "metadata" in each.body
    }
    agreed = {key: text for key, text in noted.get(observed.uid, {}).items() if key == Agreed.key}
    pods = tuple(with_annotations(pod, noted.get(uid(pod), {})) for pod in observed.pods)
    then = replace(observed, resource=with_annotations(observed.resource, agreed), pods=pods, memo={})
    result = observe.judge(run, replace(then, evidence={**then.evidence, **relatives_then}))[1].result
    return _with_effect(result) if observed.pods else result.but(change="none")


def _with_effect(result: Result) -> Result:
    """As in `diff`, it calls for a restart even where something holds that. The drift's state says what."""
    drift = result.drift
    stale = drift and drift.fields and drift.causes and drift.state in ("Drifted", "Held", "Stuck")
    if not (drift and stale) or drift.reason in _NO_RESTART:
        return result.but(change="none")
    return result.but(change="resize" if result.resizes else "restart")


def _stamped(run: Run, observed: Observation) -> Observation:
    """With the stamp that podmend would write before the edit, which makes the judgement exact."""
    patches = filter(write.is_stamp, observe.judge(run, observed)[1].notes)
    stamps = {each.uid: annotations(each.body) for each in patches}
    return replace(observed, pods=tuple(with_annotations(pod, stamps.get(uid(pod), {})) for pod in observed.pods))
