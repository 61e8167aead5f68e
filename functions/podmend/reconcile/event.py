"""Where an event about one resource enters."""

from podmend.model.reference import Ref
from podmend.reconcile import waiters
from podmend.reconcile.resource.loop import reconcile
from podmend.reconcile.resource.visit import Lead
from podmend.reconcile.run import Outcome, Run


def handle(run: Run, ref: Ref, *, deleted: bool = False, executor: int = 0) -> Outcome:
    """Reconciles the resource, and then the waiters for any slot that this has freed."""
    if not (run.policy.covers(ref.kind, ref.namespace) and run.work(ref.kind)):
        return Outcome()
    lead = Lead(in_budget=deleted and run.follows_restarts(ref), executor=executor)
    return waiters.serve(run, reconcile(run, ref, lead))
