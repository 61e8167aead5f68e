"""The JSON that `diff` answers with."""

from pydantic import ConfigDict, Field

from podmend.model.report import Report, Reported


class Unread(Reported):
    path: str
    reason: str


class DiffReport(Report):
    """One result for each resource."""

    model_config = ConfigDict(title="Report")

    unread: tuple[Unread, ...] = Field((), description="From `diff`: changed files that no verdict covers.")
    skipped: tuple[Unread, ...] = Field(
        (), description="From `diff`: what can't be parsed or rendered, changed or not."
    )
