"""The JSON that `diff` answers with."""

from pydantic import ConfigDict, Field

from podmend.model import report
from podmend.model.report import Report, Reported


class Result(report.Result):
    pod_ends: bool | None = Field(None, description="From `diff`: true if the change removes or suspends what runs.")

    @property
    def disruptive(self) -> bool:
        return self.change in ("restart", "resubmit") or bool(self.pod_ends)


class Unread(Reported):
    path: str
    reason: str


class DiffReport(Report):
    """One result for each resource."""

    model_config = ConfigDict(title="Report")

    results: tuple[Result, ...] = ()
    unread: tuple[Unread, ...] = Field((), description="From `diff`: changed files that no verdict covers.")
    skipped: tuple[Unread, ...] = Field(
        (), description="From `diff`: what can't be parsed or rendered, changed or not."
    )
    notes: tuple[str, ...] | None = Field(None, description="From `diff`: what depends on the cluster's policy.")
