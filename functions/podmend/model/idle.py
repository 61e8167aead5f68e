"""What the idle probe asks a pod."""

from dataclasses import dataclass

from podmend.model.questions import Question


@dataclass(frozen=True)
class AskIdle(Question[bool | None]):
    """Whether the pod at this address says that it is idle. None if it gives no answer."""

    address: str
    port: int
    path: str | None
    """None asks Spark for running jobs."""
