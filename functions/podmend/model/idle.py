"""What the idle probe asks a pod, and what it can learn."""

from dataclasses import dataclass

from podmend.model.questions import Question


@dataclass(frozen=True)
class Unclear:
    """An answer that says neither idle nor busy."""

    status: int | None = None
    """Its HTTP status, unless the trouble is with its content."""


@dataclass(frozen=True)
class AskIdle(Question[bool | Unclear | None]):
    """Whether the pod at this address says that it is idle. None if it gives no answer."""

    address: str
    port: int
    path: str | None
    """None asks Spark for running jobs and streaming queries."""
