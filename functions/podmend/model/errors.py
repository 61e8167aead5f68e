"""Every failure that podmend expects. Each reads as one line and quotes no value from a spec."""

from podmend.model.objects import Obj


class PodmendError(Exception):
    pass


class BadInput(PodmendError, ValueError):
    """A flag, variable, file or event can't be used."""


class Unavailable(PodmendError):
    """A retry may help."""


class Unreachable(Unavailable):
    """No answer came, so a write may or may not have been applied."""


class NotSent(Unavailable):
    """The call was never made."""


class Conflict(Unavailable):
    """A write's precondition failed: the object changed since it was read."""


class Gone(Conflict):
    """The object, or its namespace, doesn't exist."""


class NotInstalled(PodmendError):
    """The API server serves no version of a resource type."""


class MissingRight(PodmendError):
    def __init__(self, verb: str, resource: str, namespace: str) -> None:
        where = f"in namespace {namespace}" if namespace else "in all namespaces"
        super().__init__(f"no right to {verb} {resource} {where}")
        self.verb, self.resource, self.namespace = verb, resource, namespace


class Refused(PodmendError):
    """Validation or admission said no. `status` is the server's answer, which may quote secrets: never show it."""

    def __init__(self, message: str, status: Obj) -> None:
        super().__init__(message)
        self.status = status


def by_disruption_budget(message: str) -> bool:
    """Whether the API server refuses an eviction for that reason."""
    return "disruptionbudget" in message.lower().replace(" ", "")
