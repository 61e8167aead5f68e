"""The gates before an application is submitted again. No pod is evicted for that, so it needs fewer."""

from podmend.decide.gates import in_use, order, turn
from podmend.decide.gates.candidate import Candidate

GATES: tuple[order.Gate[Candidate], ...] = order.among(
    order.valid_policy,
    order.switched_off,
    order.report_mode,
    in_use.busy,
    turn.pause,
    turn.zero_budget,
    order.as_stored,
    order.readable_record,
    turn.slot,
)
