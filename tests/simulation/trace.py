"""What happened in a run, for a person to read, and the failure that ends one."""

import hashlib

from tests.simulation.clock import Clock


class Violation(BaseException):
    """A broken promise. It is no Exception, so that podmend's own handlers let it through."""

    def __init__(self, kind: str, text: str) -> None:
        super().__init__(f"{kind}: {text}")
        self.kind = kind


class Trace:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lines: list[tuple[float, bool, str]] = []

    def tell(self, text: str) -> None:
        self._lines.append((self._clock.now, True, text))

    def detail(self, text: str) -> None:
        self._lines.append((self._clock.now, False, text))

    def lines(self, details: bool = False) -> list[str]:
        shown = ((at, text if told else f"    {text}") for at, told, text in self._lines if told or details)
        return [f"{int(at // 60):4}:{at % 60:05.2f}  {text}" for at, text in shown]

    def fingerprint(self) -> str:
        """Two runs have the same one only if they made the same requests at the same times."""
        return hashlib.sha256(repr(self._lines).encode()).hexdigest()[:16]
