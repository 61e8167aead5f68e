"""The resources that people keep in Git, and their manifests."""

from dataclasses import dataclass, field

from podmend.local import kubelet, samples
from podmend.model.objects import Obj
from podmend.model.reference import Ref

PLURALS = {"sandbox": "sandboxes", "sparkconnect": "sparkconnects", "sparkapplication": "sparkapplications"}
CRASHES, EXITS, UNPULLABLE, HANGS = BAD = ("crashes", "exits-with-0", "unpullable", "hangs")
"""An image with one of these in its name does that."""
TOO_MANY_CPUS = str(kubelet.MOST_CPUS)


@dataclass(frozen=True)
class Spec:
    """All that people edit in a pod's template."""

    image: str = "app:good-0"
    tenant: str = "0"
    cpu: str = "1"

    @classmethod
    def of(cls, pod: Obj) -> "Spec":
        """What the pod really runs with."""
        container = pod["spec"]["containers"][0]
        in_effect = (pod["status"].get("containerStatuses") or [container])[0]["resources"]
        tenant = next((each["value"] for each in container.get("env", ()) if each["name"] == "TENANT"), "0")
        return cls(container["image"], tenant, in_effect.get("requests", {}).get("cpu", "1"))

    @classmethod
    def asked_by(cls, sandbox: Obj) -> "Spec":
        return cls.of(sandbox["spec"]["podTemplate"] | {"status": {}})

    def __str__(self) -> str:
        return f"{self.image} tenant={self.tenant} cpu={self.cpu}"


def is_bad(image: str) -> bool:
    return any(word in image for word in BAD)


@dataclass(eq=False)
class Workload:
    ref: Ref
    spec: Spec = Spec()
    policy: dict[str, str] = field(default_factory=dict)
    """Its annotations in Git, without the prefix."""
    suspended: bool = False
    restart_policy: str = "Always"
    reads: str = "configMapRef"
    """Where its variables come from: the namespace's ConfigMap or its Secret."""
    doomed: bool = False
    """Each new pod crashes, whatever its image. For a SparkApplication, no executor finds a node."""
    claimed: bool = False
    """It is a Sandbox that a claim owns. `spec` is then its template's, and only podmend brings that to the Sandbox."""

    @property
    def plural(self) -> str:
        return PLURALS[self.ref.kind]

    @property
    def is_application(self) -> bool:
        return self.ref.kind == "sparkapplication"

    @property
    def place(self) -> tuple[str, str, str]:
        return self.plural, self.ref.namespace, self.ref.name

    @property
    def pod_name(self) -> str:
        return self.ref.name + {"sandbox": "", "sparkconnect": "-server", "sparkapplication": "-driver"}[self.ref.kind]

    def manifest(self) -> Obj:
        if self.is_application:
            made = samples.spark_application(self.ref.name, instances=1)
        elif self.ref.kind == "sparkconnect":
            made = samples.spark_connect(self.ref.name)
            made["spec"]["server"] = {"template": self._template("spark-kubernetes-driver")}
        else:
            made = samples.sandbox(self.ref.name)
            mode = "Suspended" if self.suspended else "Running"
            made["spec"] = {"podTemplate": self._template("agent"), "operatingMode": mode}
        made["metadata"]["annotations"] = {f"podmend.dev/{key}": value for key, value in self.policy.items()}
        return made

    def relatives(self) -> dict[str, Obj]:
        """Its template, pool and claim, by their plurals. The template sets what the controller would add."""
        template = samples.sandbox_template(self.ref.name) | {"spec": {"podTemplate": self._template("agent")}}
        pool, claim = samples.warm_pool(self.ref.name, 0), samples.sandbox_claim(self.ref.name, self.ref.name)
        return {"sandboxtemplates": template, "sandboxwarmpools": pool, "sandboxclaims": claim}

    def _template(self, container_name: str) -> Obj:
        container = {
            "name": container_name,
            "image": self.spec.image,
            "env": [{"name": "TENANT", "value": self.spec.tenant}],
            "envFrom": [{self.reads: {"name": "settings"}}],
            "resources": {"requests": {"cpu": self.spec.cpu}},
        }
        secure = {"automountServiceAccountToken": False, "dnsPolicy": "Default"} if self.claimed else {}
        return {"spec": {"containers": [container], "restartPolicy": self.restart_policy, **secure}}
