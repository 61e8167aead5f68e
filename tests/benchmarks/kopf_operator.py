"""A minimal kopf operator that only deletes an edited Sandbox's pod."""

import kopf
from kubernetes import client, config

config.load_kube_config()
PODS = client.CoreV1Api()


@kopf.on.login()
def login(**arguments):
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.startup()
def configure(settings, **_):
    settings.posting.enabled = False


@kopf.on.update("agents.x-k8s.io", "v1beta1", "sandboxes", field="spec.podTemplate")
def edited(name, namespace, **_):
    PODS.delete_namespaced_pod(name, namespace)
