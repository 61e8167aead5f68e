"""One resource's story, for `explain`: its verdict, its past restarts, and each setting with its source."""

from dataclasses import replace
from datetime import datetime

from podmend.cluster import lease
from podmend.decide import policy as policies
from podmend.decide.staleness import causes
from podmend.model.errors import MissingRight
from podmend.model.objects import annotations
from podmend.model.observation import Observation
from podmend.model.policy import Policy
from podmend.model.reasons import Reason
from podmend.model.reference import Ref
from podmend.model.report import Reported, Result
from podmend.model.stored import Cause, History, Phase, Remedy, Restart
from podmend.reconcile.resource.observe import judge, observe
from podmend.reconcile.run import Run

DEFAULT = "the default"
_UNSET = {"window": "always", "max-stale": "never", "prune": "as mode", "orphans": "as mode"}
_DURATIONS = ((3600, "h"), (60, "m"), (1, "s"))


class PastRestart(Reported):
    time: datetime
    remedy: Remedy
    causes: tuple[Cause, ...]
    fields: tuple[str, ...]
    revision: str
    commit: str | None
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
    if (observed := observe(replace(run, planning=True), ref)) is None:
        return None
    result = judge(run, observed)[1].result
    try:
        past = _restarts(lease.read(run.api, observed.resource).history, Restart.of(observed.resource))
    except MissingRight as error:
        past, result = None, result.but(skipped=(*(result.skipped or ()), f"its past restarts: {error}"))
    advice = _ending(result.drift.reason, ref) if result.drift and result.drift.reason else None
    if result.drift and result.drift.reason is Reason.MODE and observed.policy.mode == "off":
        advice = "Set its mode to report or enforce."
    return Story(
        result=result,
        next=advice,
        restarts=past,
        settings=_settings(run, observed, default),
    )


def _ending(reason: Reason, ref: Ref) -> str:
    text = reason.row.ending.replace("`", "").replace("NAMESPACE", ref.namespace)
    return text.replace("RESOURCE", f"{ref.kind}/{ref.name} -n {ref.namespace}")


def _outcome(restart: Restart, latest: bool) -> str:
    if restart.phase is Phase.DONE or (restart.phase is Phase.ENDED and restart.ready_since):
        return "recovered" if restart.failure else "succeeded"
    if restart.phase in (Phase.REPLACING, Phase.VERIFYING) and latest:
        return "under way"
    if restart.failure:
        return f"failed: {restart.failure}" + ", released" * (restart.phase is Phase.RELEASED)
    words = {Phase.WAITING: "not resized", Phase.RELEASED: "released", Phase.ENDED: "cut short"}
    return words.get(restart.phase, "superseded")


def _restarts(history: History, latest: Restart) -> tuple[PastRestart, ...]:
    """The first release kept only the attempts, and no outcome but whether the new pod matched."""
    log = {each.identity: each for each in history.log} | ({latest.identity: latest} if latest.pod else {})
    found = [(each, _outcome(each, each is latest)) for each in log.values()]
    for attempt in history.attempts:
        if all(each.pod != attempt.pod for each in log.values()):
            old = Restart(revision=attempt.hash, fields=attempt.fields, at=attempt.at)
            found.insert(0, (old, "replaced" if attempt.outcome == "matched" else "unknown"))
    return tuple(
        PastRestart(
            time=each.at,
            remedy=each.remedy,
            causes=each.causes,
            fields=each.fields,
            revision=each.revision,
            commit=each.commit or None,
            outcome=outcome,
            message="; ".join(filter(None, (causes.describe(each.causes, each.fields), each.note))),
        )
        for each, outcome in sorted(found, key=lambda pair: pair[0].at)[::-1]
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
        lock = "; locked" * (name in observed.policy.locked) + ", so its annotation is ignored" * (name in ignored)
        found.append(Setting(name=name, value=text.strip(), source=source + lock))
    return tuple(found)
