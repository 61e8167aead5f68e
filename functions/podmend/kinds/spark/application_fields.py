"""The outer fields of kubeflow's SparkApplication, so that `diff` can tell an edit from a typo."""

_POD = """
    affinity annotations configMaps coreLimit coreRequest cores dnsConfig env envFrom envSecretKeyRefs envVars gpu
    hostAliases hostNetwork image initContainers javaOptions labels lifecycle memory memoryLimit memoryOverhead
    nodeSelector podSecurityContext ports priorityClassName schedulerName secrets securityContext serviceAccount
    shareProcessNamespace sidecars template terminationGracePeriodSeconds tolerations volumeMounts
"""
_NAMES = {
    "spec": """
        arguments batchScheduler batchSchedulerOptions deps driver driverIngressOptions driverPodDisruptionBudget
        dynamicAllocation executor failureRetries hadoopConf hadoopConfigMap image imagePullPolicy imagePullSecrets
        mainApplicationFile mainClass managedBy memoryOverheadFactor mode monitoring nodeSelector proxyUser
        pythonVersion restartPolicy retryInterval sparkConf sparkConfigMap sparkUIOptions sparkVersion suspend
        timeToLiveSeconds type volumes
    """,
    "spec.batchSchedulerOptions": "priorityClassName queue resources",
    "spec.deps": "archives excludePackages files jars packages pyFiles repositories",
    "spec.driver": _POD + " kubernetesMaster podName serviceAnnotations serviceLabels",
    "spec.dynamicAllocation": """
        enabled initialExecutors maxExecutors minExecutors shuffleTrackingEnabled shuffleTrackingTimeout
    """,
    "spec.executor": _POD + " deleteOnTermination instances",
    "spec.monitoring": """
        exposeDriverMetrics exposeExecutorMetrics metricsProperties metricsPropertiesFile prometheus
    """,
    "spec.restartPolicy": """
        onFailureRetries onFailureRetryInterval onSubmissionFailureRetries onSubmissionFailureRetryInterval type
    """,
    "spec.sparkUIOptions": """
        ingressAnnotations ingressTLS serviceAnnotations serviceLabels servicePort servicePortName serviceType
    """,
}
KNOWN = {path: frozenset(names.split()) for path, names in _NAMES.items()}
