"""One resource's story, for `explain`: its verdict, its past restarts, and each setting with its source."""

from datetime import datetime

from podmend.cluster import lease
from podmend.decide import policy as policies
from podmend.decide.plan import where_to_look
from podmend.decide.staleness import causes
from podmend.model import earlier_formats
from podmend.model.errors import MissingRight
from podmend.model.objects import annotations
from podmend.model.observation import Observation
from podmend.model.policy import Policy
from podmend.model.reasons import Reason
from podmend.model.record import Ground, Phase, Record, Remedy, Restart
from podmend.model.reference import Ref
from podmend.model.report import Reported, Result
from podmend.model.stored import Cause
from podmend.model.text import joined
from podmend.reconcile.resource.observe import judge, observe
from podmend.reconcile.run import Run

_PERMISSIONS = {
    Ground.REQUEST: "a request",
    Ground.APPROVAL: "an approval",
    Ground.ROLLOUT: "a rollout",
    Ground.REVERT: "a revert",
}
DEFAULT = "the default"
_UNSET = {"window": "always", "max-stale": "never", "prune": "as mode", "orphans": "as mode", "requeue": "as mode"}
_DURATIONS = ((3600, "h"), (60, "m"), (1, "s"))


class PastRestart(Reported):
    time: datetime
    remedy: Remedy
    causes: tuple[Cause, ...]
    fields: tuple[str, ...]
    revision: str
    change: str | None
    commit: str | None
    let_through_by: str | None
    outcome: str
    message: str


class Setting(Reported):
    name: str
    value: str
    source: str


class Story(Reported):
    result: Result
    next: str | None
    """What would end its hold."""
    restarts: tuple[PastRestart, ...] | None
    """Newest first. None without the right to read them."""
    settings: tuple[Setting, ...]


def tell(run: Run, ref: Ref, default: str) -> Story | None:
    if (observed := observe(run, ref)) is None:
        return None
    observed, plan = judge(run, observed)
    result, past = plan.result, None
    try:
        found = lease.read(run.api, observed.resource)
    except MissingRight as error:
        result = result.but(skipped=(*(result.skipped or ()), f"its past restarts: {error}"))
    else:
        past = _restarts(earlier_formats.record_of(found, observed.resource, observed.now, lambda: False))
    settings = _settings(run, observed, default)
    drift = result.drift
    reasons = (drift.reason, *(drift.other_reasons or ())) if drift and drift.reason else ()
    advice = " ".join(_advice(reason, observed, settings) for reason in reasons)
    advice = " ".join(filter(None, (advice, where_to_look(observed))))
    return Story(result=result, next=advice or None, restarts=past, settings=settings)


def _advice(reason: Reason, observed: Observation, settings: tuple[Setting, ...]) -> str:
    if reason is Reason.MODE and observed.policy.is_off:
        return "Set its mode to report or enforce."
    if "approve" in observed.policy.locked and "podmend approve" in reason.row.ending:
        (source,) = (each.source for each in settings if each.name == "locked")
        other_way = {Reason.MODE: ", or set the mode to enforce", Reason.WINDOW: ". It goes on when the window opens"}
        locked = f"approve is locked by {source}."
        return f"{locked} Only someone who may edit that can lift the lock{other_way.get(reason, '')}."
    return _ending(reason, observed.ref)


def _ending(reason: Reason, ref: Ref) -> str:
    text = reason.row.ending.replace("`", "").replace("NAMESPACE", ref.namespace)
    return text.replace("RESOURCE", f"{ref.kind}/{ref.name} -n {ref.namespace}")


def _outcome(restart: Restart, latest: bool) -> str:
    if restart.verified:
        return "recovered" if restart.failure else "succeeded"
    if restart.phase in (Phase.STARTING, Phase.REPLACING, Phase.VERIFYING) and latest:
        return "under way"
    if restart.failure:
        return f"failed: {restart.failure}, released" if restart.forgiven else f"failed: {restart.failure}"
    if restart.phase is Phase.ENDED and restart.grounds is None:  # Earlier releases kept less.
        return "replaced" if restart.matched else "unknown"
    words = {Phase.WAITING: "not resized", Phase.RELEASED: "released", Phase.ENDED: "cut short"}
    return words.get(restart.phase, "superseded")


def _let_through_by(restart: Restart) -> str | None:
    if restart.grounds is None:
        return None
    return next((words for ground, words in _PERMISSIONS.items() if ground in restart.grounds), "enforce mode")


def _restarts(record: Record) -> tuple[PastRestart, ...]:
    return tuple(
        PastRestart(
            time=each.at,
            remedy=each.remedy,
            causes=each.causes,
            fields=each.fields,
            revision=each.revision,
            change=each.change.id if each.change else None,
            commit=each.commit or None,
            let_through_by=_let_through_by(each),
            outcome=_outcome(each, each is record.latest),
            message=joined(causes.describe(each.causes, each.fields), each.note),
        )
        for each in reversed(record.restarts)
    )


def _default(name: str) -> str:
    value = getattr(Policy(), name.replace("-", "_"))
    if hasattr(value, "total_seconds"):
        seconds = int(value.total_seconds())
        return next((f"{seconds // size}{unit}" for size, unit in _DURATIONS if seconds >= size), "0s")
    if value is None or value in ("", ()):
        return _UNSET.get(name, "unlimited" if name.startswith("max-") else "none")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _settings(run: Run, observed: Observation, default: str) -> tuple[Setting, ...]:
    own, inherited = annotations(observed.resource), run.settings_in(observed.ref.namespace)
    winning = {name: (text, source) for name, text, source in policies.with_resource(inherited, own)}
    ignored = {name for name, _, _ in policies.from_annotations(own)}.intersection(observed.policy.locked)
    found = []
    for name in sorted(policies.NAMES - {"kinds", "namespaces"}):
        text, source = winning.get(name, (_default(name), default))
        if name in observed.policy.locked:
            source += "; locked, so its annotation is ignored" if name in ignored else "; locked"
        found.append(Setting(name=name, value=text.strip(), source=source))
    return tuple(found)
