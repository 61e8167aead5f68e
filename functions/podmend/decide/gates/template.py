"""The gates before a spec is brought up to its template."""

from podmend.decide.gates.candidate import Candidate
from podmend.model.errors import MissingRight
from podmend.model.plan import Hold
from podmend.model.reasons import Reason
from podmend.model.stored import Since
from podmend.model.text import some

_NOT_ALLOWED = "podmend may bring it up to its template only with the chart's value followTemplates"


def by_hand(stale: Candidate) -> Hold | None:
    if not (clashes := stale.following.clashes):
        return None
    return Hold(Reason.SET_BY_HAND, f"{some(clashes)} was changed by hand too: give it the template's value")


def report_mode(stale: Candidate) -> Hold | None:
    policy = stale.observed.policy
    if stale.following.spec is None or (policy.mode == "enforce" and policy.on_template_change == "restart"):
        return None
    setting = "on-template-change is report" if policy.mode == "enforce" else "report mode"
    return Hold(Reason.MODE, f"{setting}; {policy.way_past_report_mode}")


def right(stale: Candidate) -> Hold | None:
    """The rights of someone who only looks say nothing of podmend's, so a plan goes by the stored verdict."""
    observed, question = stale.observed, stale.following.right
    if stale.following.spec is None or question is None:
        return None
    if observed.planning:
        stored = Since.of(observed.resource)
        is_denied = Reason.FOLLOW_TEMPLATES in (stored.reason, *stored.other_reasons)
    else:
        is_denied = isinstance(observed.try_asking(question), MissingRight)
    return Hold(Reason.FOLLOW_TEMPLATES, _NOT_ALLOWED) if is_denied else None


def refused(stale: Candidate) -> Hold | None:
    """The guard lets dry runs pass, so only the write itself shows that it is closed."""
    if stale.following.spec is None or not stale.observed.remedy_refused:
        return None
    return Hold(Reason.REFUSED, f"the API server refused the write of its spec; {_NOT_ALLOWED}")
