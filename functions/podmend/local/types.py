"""The upstream types, spelled out again so that the stand-ins share nothing with `kinds/`."""

from podmend.model.reference import ResourceType

_EXTENSIONS, _KUBEFLOW = "extensions.agents.x-k8s.io", "sparkoperator.k8s.io"

SANDBOX = ResourceType("agents.x-k8s.io", ("v1beta1", "v1alpha1"), "Sandbox", "sandboxes", custom=True)
SANDBOX_CLAIM = ResourceType(_EXTENSIONS, ("v1beta1",), "SandboxClaim", "sandboxclaims", custom=True)
SANDBOX_TEMPLATE = ResourceType(_EXTENSIONS, ("v1beta1",), "SandboxTemplate", "sandboxtemplates", custom=True)
WARM_POOL = ResourceType(_EXTENSIONS, ("v1beta1",), "SandboxWarmPool", "sandboxwarmpools", custom=True)
SPARK_CONNECT = ResourceType(_KUBEFLOW, ("v1alpha1",), "SparkConnect", "sparkconnects", custom=True)
SPARK_APP = ResourceType(_KUBEFLOW, ("v1beta2",), "SparkApplication", "sparkapplications", custom=True)
SCHEDULED_APP = ResourceType(
    _KUBEFLOW, ("v1beta2",), "ScheduledSparkApplication", "scheduledsparkapplications", custom=True
)
APACHE_APP = ResourceType("spark.apache.org", ("v1",), "SparkApplication", "sparkapplications", custom=True)
WORKLOAD = ResourceType("kueue.x-k8s.io", ("v1beta2", "v1beta1"), "Workload", "workloads", custom=True)
VOLUME_CLAIM = ResourceType("", ("v1",), "PersistentVolumeClaim", "persistentvolumeclaims")

CUSTOM = (
    *(SANDBOX, SANDBOX_CLAIM, SANDBOX_TEMPLATE, WARM_POOL),
    *(SPARK_CONNECT, SPARK_APP, SCHEDULED_APP, APACHE_APP, WORKLOAD),
)
