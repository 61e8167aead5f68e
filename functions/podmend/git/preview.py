"""Judges manifests against the live pods, as if they had been applied."""

import json
from dataclasses import replace

from podmend.git import diff
from podmend.git.manifests import Manifest
from podmend.kinds.kind import Rebuilt
from podmend.kinds.spark_application import WEBHOOK_DEFAULTS
from podmend.model.errors import BadInput, PodmendError
from podmend.model.objects import Obj, annotations, generation
from podmend.model.observation import AskBudget, BudgetView, Observation
from podmend.model.policy import NAMES, PREFIX, Policy
from podmend.model.reference import POD, SPARK_APP, Ref
from podmend.model.report import Result
from podmend.reconcile import look
from podmend.reconcile.run import Outcome, Run

# Controllers and people set these on the live resource, and an apply that doesn't name them leaves them be.
_LIVE = ("operatingMode", "replicas", "shutdownTime", "suspend")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def preview(run: Run, found: list[Manifest], *, unheld: bool = False) -> Outcome:
    """`unheld` reports a replacement that would be refused even where a mode, window or pause comes first."""
    run, outcome = replace(run, planning=True), Outcome()
    for manifest in found:
        try:
            ref = Ref(*manifest.identity)
        except BadInput as error:
            raise BadInput(f"{manifest.place}: {error}") from error
        if run.policy.covers(ref.kind, ref.namespace):
            try:
                result = _judged(run.within(60), ref, manifest, unheld)
            except PodmendError as error:
                outcome.errors.append(error)
                result = diff.named(manifest, error=str(error))
            outcome.results[ref] = result.but(warnings=diff.warnings(manifest) or None)
    return outcome


def _applied_before(live: Obj) -> Obj:
    try:
        before = json.loads(annotations(live)[_LAST_APPLIED])
        return {"spec": dict(before["spec"]), "annotations": dict(annotations(before))}
    except (KeyError, ValueError, TypeError, AttributeError):
        return {"spec": {}, "annotations": {}}


def _applied(live: Obj, manifest: Obj) -> Obj:
    before = _applied_before(live)
    kept = {key: value for key, value in live["spec"].items() if key in _LIVE and key not in before["spec"]}
    removed = before["annotations"].keys() & {PREFIX + name for name in NAMES}
    notes = {key: text for key, text in annotations(live).items() if key not in removed}
    notes |= {key: str(text) for key, text in annotations(manifest).items()}
    metadata = live["metadata"] | {"annotations": notes}
    spec, is_app = kept | manifest["spec"], SPARK_APP.describes(live["apiVersion"], live["kind"])
    return live | {"metadata": metadata, "spec": _defaulted(spec, live["spec"], WEBHOOK_DEFAULTS if is_app else {})}


def _defaulted(given: Obj, live: Obj, defaults: Obj) -> Obj:
    """What the operator's webhook filled in before, it will fill in again."""
    filled = dict(given)
    for key, default in defaults.items():
        if isinstance(default, dict) and isinstance(live.get(key), dict) and isinstance(given.get(key, {}), dict):
            filled[key] = _defaulted(given.get(key, {}), live[key], default)
        elif live.get(key) == default:
            filled.setdefault(key, default)
    return filled


def _judged(run: Run, ref: Ref, manifest: Manifest, unheld: bool) -> Result:
    if (seen := look.read(run, ref, {})) is None:
        return diff.named(manifest, change="created", message="it doesn't exist yet")
    applied = _applied(seen.resource, manifest.resource)
    change, fields, message = diff.effect(manifest.kind, seen.resource, applied)
    if fields and isinstance(manifest.kind, Rebuilt):
        seen = _stamped(run, seen)
        applied["metadata"]["generation"] = generation(seen.resource) + 1
    sight = run.sight(ref, applied, seen.now)
    seen = replace(seen, resource=applied, policy=sight.policy, faults=sight.faults)
    if unheld and seen.policy.mode != "off":
        policy = Policy().model_copy(update={"replacement_check": seen.policy.replacement_check})
        seen = replace(seen, policy=policy, faults=(), evidence={**seen.evidence, AskBudget(): BudgetView()})
    seen, decision = look.judge(run, seen)
    result = decision.result.but(skipped=tuple(dict.fromkeys(map(str, look.lacking(seen)))) or None)
    if change == "resubmit":
        return result.but(change=change, fields=fields, message=message)
    # As in `diff`, it calls for a restart even where something holds that. The drift's state says what.
    drift = result.drift
    stale = drift and drift.fields and drift.state in ("Drifted", "Held", "Stuck")
    return result.but(change="restart" if drift and stale and drift.reason not in ("inactive", "pool") else "none")


def _stamped(run: Run, seen: Observation) -> Observation:
    """With the stamp that podmend would write before the edit, which makes the judgement exact."""
    seen, decision = look.judge(run, seen)
    stamps = {each.uid: each.body["metadata"]["annotations"] for each in decision.records if each.type is POD}

    def stamped(pod: Obj) -> Obj:
        notes = annotations(pod) | stamps.get(pod["metadata"]["uid"], {})
        return pod | {"metadata": pod["metadata"] | {"annotations": {key: text for key, text in notes.items() if text}}}

    return replace(seen, pods=tuple(map(stamped, seen.pods)))
