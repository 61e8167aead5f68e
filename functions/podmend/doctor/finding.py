"""What a check reports."""

from podmend.model.report import Reported


class Finding(Reported):
    check: str
    message: str
    fix: str = ""
