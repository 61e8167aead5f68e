"""What an event or a command points at: a type, a namespace and a name."""

import re
from dataclasses import dataclass

from podmend.model.errors import BadInput

_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_COMMIT = r"(sha256:)?[A-Za-z0-9][A-Za-z0-9_.+-]{0,99}"
_NAMESPACE = re.compile(_LABEL)
_NAME = re.compile(rf"{_LABEL}(\.{_LABEL})*")


@dataclass(frozen=True)
class ResourceType:
    group: str
    versions: tuple[str, ...]
    """Newest first. Whichever the cluster serves is used."""
    kind: str
    plural: str
    custom: bool = False
    """Comes from a CRD, so a cluster may lack it."""

    @property
    def qualified(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def api_version(self, version: str = "") -> str:
        return f"{self.group}/{version or self.versions[0]}".lstrip("/")

    def describes(self, api_version: object, kind: object) -> bool:
        return kind == self.kind and isinstance(api_version, str) and api_version.rpartition("/")[0] == self.group


POD = ResourceType("", ("v1",), "Pod", "pods")
POD_TEMPLATE = ResourceType("", ("v1",), "PodTemplate", "podtemplates")
SERVICE = ResourceType("", ("v1",), "Service", "services")
SERVICE_ACCOUNT = ResourceType("", ("v1",), "ServiceAccount", "serviceaccounts")
CONFIG_MAP = ResourceType("", ("v1",), "ConfigMap", "configmaps")
SECRET = ResourceType("", ("v1",), "Secret", "secrets")
VOLUME_CLAIM = ResourceType("", ("v1",), "PersistentVolumeClaim", "persistentvolumeclaims")
EVENT = ResourceType("", ("v1",), "Event", "events")
NAMESPACE = ResourceType("", ("v1",), "Namespace", "namespaces")
QUOTA = ResourceType("", ("v1",), "ResourceQuota", "resourcequotas")
LEASE = ResourceType("coordination.k8s.io", ("v1",), "Lease", "leases")
OWN_ACCESS = ResourceType("authorization.k8s.io", ("v1",), "SelfSubjectAccessReview", "selfsubjectaccessreviews")
DISRUPTION_BUDGET = ResourceType("policy", ("v1",), "PodDisruptionBudget", "poddisruptionbudgets")


def is_name(text: object) -> bool:
    return isinstance(text, str) and len(text) <= 253 and _NAME.fullmatch(text) is not None


def checked_namespace(text: object) -> str:
    if not (isinstance(text, str) and len(text) <= 63 and _NAMESPACE.fullmatch(text)):
        raise BadInput(f"{text!r:.80} is not a valid namespace")
    return text


def checked_name(text: object) -> str:
    if not is_name(text):
        raise BadInput(f"{text!r:.80} is not a valid name")
    return str(text)


def checked_app(text: object) -> str:
    """An application outside Argo CD's namespace is NAMESPACE_NAME on resources, and NAMESPACE/NAME in its CLI."""
    if not isinstance(text, str) or not re.fullmatch(r"([a-z0-9-]{1,63}[/_])?[a-z0-9][a-z0-9.-]{0,252}", text):
        raise BadInput(f"{text!r:.80} is not an Argo CD application's name")
    return text.replace("/", "_")


def is_commit(text: str) -> bool:
    """Commits, versions or digests, with commas between. It is stored and shown, so it can be no other text."""
    return len(text) <= 500 and re.fullmatch(f"{_COMMIT}(,{_COMMIT})*", text) is not None


@dataclass(frozen=True, order=True)
class Ref:
    kind: str
    """The name of a kind, as in the `kinds` setting."""
    namespace: str
    name: str

    def __post_init__(self) -> None:
        checked_namespace(self.namespace)
        checked_name(self.name)

    def __str__(self) -> str:
        return f"{self.kind}/{self.namespace}/{self.name}"

    @classmethod
    def parse(cls, text: str) -> "Ref":
        kind, _, rest = text.partition("/")
        namespace, _, name = rest.partition("/")
        return cls(kind, namespace, name)
