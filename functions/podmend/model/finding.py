"""What a check of the doctor reports, and how a kind's own checks read the cluster."""

from typing import Protocol

from podmend.model.access import Right
from podmend.model.objects import Obj
from podmend.model.reference import ResourceType
from podmend.model.report import Reported


class Finding(Reported):
    check: str
    message: str
    fix: str = ""


class Inspector(Protocol):
    def get(self, type_: ResourceType, namespace: str, name: str) -> Obj | None: ...

    def find(self, type_: ResourceType, namespace: str, selector: str = "") -> list[Obj]: ...

    def denied(self, right: Right, namespace: str, user: str) -> tuple[str, ...]:
        """The verbs of this right that the user lacks."""


def rule_to_add(right: Right, namespace: str) -> str:
    role = f"a Role in {namespace}" if namespace else "a ClusterRole"
    return f"add this rule to {role} that is bound to the account:\n{right.rule()}"
