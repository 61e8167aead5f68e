"""The drift job: judge the pod, then evict it, hold it, or follow a restart that is under way."""

from dataclasses import dataclass, replace
from datetime import timedelta

from podmend.decide import breaker, holds, stamps
from podmend.decide.compare import Case, Judgement
from podmend.decide.holds import Hold
from podmend.kinds.kind import Crew, Rebuilt
from podmend.model.decision import Evict, Notice, Patch, Settle, Step
from podmend.model.errors import MissingRight
from podmend.model.objects import Obj, annotations, dig, is_ready, name, parse_time, terminating, uid
from podmend.model.observation import AskBudget, AskLease, Observation
from podmend.model.report import Drift, DriftState
from podmend.model.stored import DRIFT, Attempt, History

_OVERDUE = timedelta(minutes=1)
_REBUILD = timedelta(minutes=2)


@dataclass(frozen=True)
class DriftOutcome:
    drift: Drift
    message: str
    steps: tuple[Step, ...] = ()
    record: Patch | None = None
    restart: str = ""
    """The next value of `State.restart`."""
    queue: bool | None = None
    on_trust: bool = False
    """The stamp rests on the open attempt, so it must be written before that is closed."""


def listed(fields: tuple[str, ...]) -> str:
    more = f" and {len(fields) - 5} more" if len(fields) > 5 else ""
    return ", ".join(field[:300] for field in fields[:5]) + more


def decide(kind: Rebuilt, seen: Observation, crew: Crew) -> DriftOutcome:
    pod = crew.leader
    if kind.pooled(seen.resource):
        return _pooled(kind, seen, pod)
    followed = _may_be_restarting(kind, seen, crew)
    try:
        attempts = seen.history().attempts if followed else ()
    except MissingRight:
        followed, attempts = False, ()  # The runner reports it. No verdict needs a Lease.
    if pod and not terminating(pod):
        outcome = _with_pod(Case(kind, seen, pod), attempts)
    else:
        outcome = _without_pod(kind, seen, crew, attempts)
    if not followed:
        kept = seen.state.restart if seen.state.restart == "flying" else ""
        return replace(outcome, restart=outcome.restart or kept)
    return _keep_books(seen, crew, outcome)


def _may_be_restarting(kind: Rebuilt, seen: Observation, crew: Crew) -> bool:
    """Whether to read the Lease and the budget. A settled resource never does."""
    if seen.enrolled or seen.state.restart or AskLease() in seen.evidence:
        return True
    # The rest finds the call that evicted a pod and then died before it wrote a verdict.
    stored = annotations(seen.resource).get(DRIFT)
    unsettled = seen.verdict_is_behind or bool(seen.policy.approve) or stored not in (None, "UpToDate")
    if not crew.leader or terminating(crew.leader):
        return unsettled and not crew.inactive
    return unsettled and stored is not None and not set(stamps.KEYS) & annotations(crew.leader).keys()


def _pooled(kind: Rebuilt, seen: Observation, pod: Obj | None) -> DriftOutcome:
    text = "a warm pool's member is the pool's to replace"
    if pod is None or (judgement := Case(kind, seen, pod).judge()).current:
        return DriftOutcome(Drift(state="UpToDate"), text)
    return DriftOutcome(Drift(state="Held", hash=judgement.hash, fields=judgement.finding.fields, reason="pool"), text)


def _with_pod(case: Case, attempts: tuple[Attempt, ...]) -> DriftOutcome:
    seen, judgement = case.seen, case.judge()
    past = [attempt for attempt in attempts if attempt.pod != uid(case.pod)]
    doubted = bool(judgement.finding.doubt)
    if doubted and past and (past[-1].hash, past[-1].outcome) == (judgement.hash, "open"):
        # It was built after an eviction for this very spec. Only a lagging operator could have got it wrong,
        # and that would show in the edited fields.
        suspect = not judgement.finding.lasting and set(judgement.finding.fields) & set(past[-1].fields)
        judgement = judgement if suspect else case.accept()
    fields = judgement.finding.fields
    if judgement.current:
        outcome = DriftOutcome(
            Drift(state="UpToDate", hash=judgement.hash), "the pod matches the spec", on_trust=doubted
        )
    else:
        try:
            hold = holds.hold(case, judgement)
        except MissingRight as error:
            hold = Hold("Held", "rights", str(error))
        what = f"{listed(fields)} {'may have changed' if judgement.finding.doubt else 'changed'}"
        if hold is None:
            drift = Drift(state="Drifted", hash=judgement.hash, fields=fields)
            return DriftOutcome(drift, what, (_eviction(case, judgement, what),), judgement.record)
        drift = Drift(state=hold.state, hash=judgement.hash, fields=fields, reason=hold.reason)
        outcome = DriftOutcome(drift, f"{what}: {hold.text}")
        if hold is holds.FULL:
            lists = seen.budget().lists
            joins = not lists.waits(seen.uid) and len(lists.waiters) < lists.MAX_WAITERS
            outcome = replace(outcome, restart="waiting", queue=joins or None)
    return _with_repair(case, replace(outcome, record=judgement.record))


def _eviction(case: Case, judgement: Judgement, what: str) -> Evict:
    grace = dig(case.whole_pod, "spec", "terminationGracePeriodSeconds") or 0
    attempt = Attempt(
        pod=uid(case.pod),
        name=name(case.pod),
        hash=judgement.hash,
        fields=tuple(field[:300] for field in judgement.finding.fields[:20]),
        at=case.seen.now,
        grace=min(grace, 10**7),
    )
    past = holds.past_attempts(case.seen, attempt.pod)[1 - breaker.REMEMBERED :]
    return Evict(attempt, History(attempts=(*past, attempt)), Notice("Evicted", f"evicted {attempt.name}: {what}"))


def _with_repair(case: Case, outcome: DriftOutcome) -> DriftOutcome:
    seen = case.seen
    patch, note = case.kind.repair(seen, case.pod)
    notes = [outcome.message, note]
    if seen.faults and outcome.drift.reason != "policy":
        notes.append(seen.faults[0])
    if patch and (seen.faults or seen.policy.mode != "enforce" or seen.budget().paused):
        notes.append(f"the selector of Service {patch.name} matches no pod, and the policy or a pause holds its repair")
        patch = None
    return replace(outcome, message="; ".join(filter(None, notes)), steps=(patch,) if patch else ())


def _without_pod(kind: Rebuilt, seen: Observation, crew: Crew, attempts: tuple[Attempt, ...]) -> DriftOutcome:
    flight = attempts[-1] if attempts and attempts[-1].outcome == "open" else None
    unpin = kind.unpin(seen, flight.name) if flight else None

    def outcome(state: DriftState, message: str, reason: str | None = None) -> DriftOutcome:
        ours = flight if state != "UpToDate" else None
        drift = Drift(state=state, hash=ours and ours.hash, fields=ours.fields if ours else (), reason=reason)
        text = f"{listed(ours.fields)} changed: {message}" if ours else message
        return DriftOutcome(drift, text, (unpin,) if unpin else ())

    if crew.leader:
        due = parse_time(crew.leader["metadata"]["deletionTimestamp"]) or seen.now
        if seen.now > due + min(_OVERDUE, seen.policy.ready_timeout):
            return outcome("Stuck", "the pod is terminating and overdue; check its node and finalizers", "terminating")
        if not crew.inactive:
            return outcome("Restarting", "the pod is terminating")
    if crew.inactive:
        return outcome("UpToDate", "")
    if any(name(pod) == kind.pod_name(seen.resource) for pod in seen.pods):
        return outcome("Unknown", "a pod has the name, but this resource doesn't own it", "foreign")
    if fault := kind.template(seen.resource).fault:
        return outcome("Stuck", f"the operator can't build a pod: {fault}", "unbuildable")
    if flight is None:
        return outcome("UpToDate", "")
    if seen.now > flight.at + min(timedelta(seconds=flight.grace) + _REBUILD, seen.policy.ready_timeout):
        return outcome("Stuck", "no replacement has appeared; check the operator's log", "no-replacement")
    return outcome("Restarting", "the pod was evicted; waiting for its replacement")


def _keep_books(seen: Observation, crew: Crew, outcome: DriftOutcome) -> DriftOutcome:
    """Frees the slot and closes the attempt once the restart has ended, or turns out not to have happened."""
    if any(isinstance(step, Evict) for step in outcome.steps) or isinstance(seen.evidence.get(AskBudget()), Exception):
        return outcome
    history, lists = seen.history(), seen.budget().lists
    slot, live = lists.slot(seen.uid), crew.leader if crew.leader and not terminating(crew.leader) else None
    past = holds.past_attempts(seen, uid(live) if live else "")
    flying = bool(past and past[-1].outcome == "open") or bool(slot and not (live and slot.pod == uid(live)))
    if flying and (crew.inactive or (live and is_ready(live))):
        flying = False
        end = "matched" if outcome.drift.state == "UpToDate" else "closed"
        past = [attempt.but(outcome=end) if attempt.outcome == "open" else attempt for attempt in past]
    free, books = bool(slot) and not flying, History(attempts=tuple(past))
    steps = (*outcome.steps, Settle(books, free)) if free or books != history else outcome.steps
    leaves = lists.waits(seen.uid) and outcome.restart != "waiting"
    restart = outcome.restart or ("flying" if flying else "")
    return replace(outcome, steps=steps, restart=restart, queue=False if leaves else outcome.queue)
