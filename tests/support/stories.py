"""A budget after a story of restarts for the change `x`, told in a few signs."""

from podmend.decide.progress import budget
from podmend.model.budget import Budget
from podmend.model.plan import Account
from podmend.model.policy import Policy
from podmend.model.record import Change, Phase, Restart
from tests.support.observations import NOW

STARTED = Restart(number=1, phase=Phase.REPLACING, at=NOW, change=Change(id="x", fields=("image",)), counted=True)
OUTCOMES = {
    "~": STARTED,
    "+": STARTED.but(phase=Phase.DONE, verified=True),
    "-": STARTED.but(phase=Phase.FAILED, faulted=True),
    "!": STARTED.but(phase=Phase.VERIFYING, faulted=True),
    "?": STARTED.but(phase=Phase.ENDED),
    "b": STARTED.but(phase=Phase.FAILED, faulted=True, was_broken=True),
    "s": STARTED.but(phase=Phase.DONE, verified=True, strayed=True),
    "t": STARTED.but(phase=Phase.FAILED, faulted=True, tolerated=True),
    "r": STARTED.but(phase=Phase.RELEASED, faulted=True, forgiven=True),
}


def played(story, state=None):
    """`a+-` is a restart in the namespace a that is verified and then fails. `x` deletes the resource."""
    state = state or Budget()
    for number, (namespace, *steps) in enumerate(story.split()):
        ref, uid = f"sandbox/{namespace}/r{number}", str(number)
        state = budget.started(state, Account(ref, uid, STARTED), Restart(), Policy(), NOW)
        for step in steps:
            if step == "x":
                state = budget.without_the_gone(state, [uid], Policy(), NOW)
            else:  # A late or repeated call must count nothing twice.
                for _ in range(2):
                    state = budget.reconciled(state, Account(ref, uid, OUTCOMES[step]), Policy(), NOW)
    return state
