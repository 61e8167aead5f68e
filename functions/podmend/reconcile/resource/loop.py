"""The one loop that every entry point runs for a resource. This is the whole story.

An event, a sweep, a hook or a command names a resource, and nothing else that it says is believed. Then:

1. **Observe.** Read the resource, the record of its restarts unless it is settled, and its pods (`observe.py`).
2. **Decide.** A pure function turns that into a plan (`decide/plan.py`). If it needs more, such as a dry run, it asks,
   and is run again with the answer. For a stale pod it finds the cause, passes the gates and picks the remedy. For a
   restart under way it advances the state machine.
3. **Write.** Most plans are empty. Others record how a restart has gone, settle its slot, store a verdict or stamp a
   pod (`write.py`). Each such write holds only if its object is as it was read, so it needs no lock.
4. **Act.** A plan with steps, such as an eviction, is carried out under the resource's Lease (`act.py`), after one
   last read. If another call holds the Lease, this one simply ends.
5. **Look again.** The holder reads the resource again after releasing the Lease. That covers any change whose own
   call found the Lease taken. A write that loses a race also starts over.

Nothing waits here, and nothing is kept for the next call. If a call dies at any point, the next event or sweep reads
what was stored and goes on from there. Whoever frees a slot of the budget then gives the waiters their turn
(`reconcile/waiters.py`), and the answer says when to look again if nothing else happens.
"""

import traceback
from contextlib import suppress
from dataclasses import replace

from podmend.model.errors import Conflict, MissingRight, PodmendError, Refused, Unavailable
from podmend.model.reference import Ref
from podmend.reconcile.resource import act, observe, write
from podmend.reconcile.resource.visit import Lead, Visit
from podmend.reconcile.run import Outcome, Run

ROUNDS = 3
"""How often one call takes the Lease."""
_MAX_READS = 10
"""How often it starts over, as after a lost race."""


def reconcile(run: Run, ref: Ref, lead: Lead | None = None) -> Outcome:
    """Never raises: one resource's trouble must not stop the others."""
    visit = Visit(run, ref, lead or Lead())
    try:
        _converge(visit)
    except Refused as error:
        visit.refused(error)
    except PodmendError as error:
        visit.outcome.errors.append(error)
    except Exception as error:  # Its text could quote a spec.
        place = traceback.extract_tb(error.__traceback__)[-1]
        visit.outcome.errors.append(Unavailable(f"internal error: {type(error).__name__} in {place.name}"))
    return visit.close()


def _converge(visit: Visit) -> None:
    run, rounds = visit.run, 0
    if write.of_sweep(visit):
        return
    for _ in range(_MAX_READS):
        with suppress(Conflict):
            if (found := observe.look(visit)) is None:
                return
            observed, plan = found
            if not run.writes or plan.empty:
                return
            if not plan.steps or not run.purpose.acts:
                stamps = tuple(filter(write.is_stamp, plan.notes))
                if write.of_plan(visit, observed, replace(plan, notes=stamps, continues=False) if plan.steps else plan):
                    return
                continue
            if (rounds := rounds + 1) > ROUNDS:
                break
            try:
                if not act.with_lease(visit, observed, plan):
                    return
            except (MissingRight, Refused):
                # The verdict needs neither the Lease nor the right to act.
                with run.logging_failure("the verdict wasn't stored"):
                    if found := observe.look(visit):
                        write.of_plan(visit, *found)
                raise
    raise Unavailable("work remains after this call's rounds")
