"""`make e2e`: the chart and the image on a disposable cluster with nodes."""

import itertools
import os
from pathlib import Path

import pytest

from podmend.local import connect_operator, sandbox_operator, stand_ins
from podmend.local.control_plane import CRD
from podmend.local.crds import minimal
from podmend.local.types import SANDBOX, SPARK_CONNECT
from podmend.model.errors import PodmendError
from podmend.model.objects import annotations, name
from podmend.model.reference import NAMESPACE, SERVICE_ACCOUNT, ResourceType
from tests.e2e.cluster import HOME, NodeCluster, Team, wait

OPERATORS = {SANDBOX: sandbox_operator.step, SPARK_CONNECT: connect_operator.step}
SERVICE_MONITOR = ResourceType("monitoring.coreos.com", ("v1",), "ServiceMonitor", "servicemonitors", custom=True)
CLUSTER_ROLE = ResourceType("rbac.authorization.k8s.io", ("v1",), "ClusterRole", "clusterroles")
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
_NUMBERS = itertools.count()


def refuse(why):
    pytest.exit(f"make e2e: {why}", returncode=2)


def given(scratch):
    """Never the user's KUBECONFIG, and never a cluster that has a podmend already."""
    kubeconfig, image = os.environ.get("E2E_KUBECONFIG"), os.environ.get("E2E_IMAGE")
    if not (kubeconfig and image):
        refuse("set E2E_KUBECONFIG to a disposable cluster's kubeconfig, and E2E_IMAGE to an image that its nodes have")
    if ":" not in image.rpartition("/")[2] or "@" in image:
        refuse("E2E_IMAGE must be REPOSITORY:TAG")
    if not (path := Path(kubeconfig).expanduser().absolute()).is_file():
        refuse(f"E2E_KUBECONFIG names {path}, which is no file")
    try:
        cluster = NodeCluster(path, image, scratch)
        if cluster.api.get(NAMESPACE, "", HOME) or cluster.api.get(CLUSTER_ROLE, "", "podmend"):
            refuse("this cluster has a namespace or a ClusterRole named podmend, so it may not be disposable")
        if not cluster.run("kubectl", "get", "nodes", "-o", "name"):
            refuse("this cluster has no node")
    except PodmendError as error:
        refuse(error)
    return cluster


@pytest.fixture(scope="session")
def cluster(request, tmp_path_factory):
    cluster = given(tmp_path_factory.mktemp("kubectl"))
    lacking = [type_ for type_ in (*OPERATORS, SERVICE_MONITOR) if not cluster.api.get(CRD, "", type_.qualified)]
    cluster.stand_ins = [step for type_, step in OPERATORS.items() if type_ in lacking]
    request.config.operators = [
        f"{type_.kind}: {'a stand-in' if type_ in lacking else 'the installed operator'}" for type_ in OPERATORS
    ]
    cluster.api.create(NAMESPACE, "", {"metadata": {"name": HOME, "labels": RESTRICTED}})
    for type_ in lacking:
        cluster.api.create(CRD, "", minimal(type_))
    wait(lambda: all(map(cluster.api.served, lacking)), "the CRDs")
    yield cluster
    cluster.uninstall()
    cluster.run("kubectl", "delete", f"namespace/{HOME}", *(f"crd/{type_.qualified}" for type_ in lacking))


@pytest.fixture
def team(cluster):
    namespace = f"e2e-{next(_NUMBERS)}"
    cluster.api.create(NAMESPACE, "", {"metadata": {"name": namespace}})
    wait(lambda: cluster.api.get(SERVICE_ACCOUNT, namespace, "default"), "the service account")
    with stand_ins.running(cluster.api, namespace, cluster.stand_ins):
        yield Team(cluster, namespace)
    # pytest shows this only for a test that has failed.
    for type_ in OPERATORS:
        print(*((name(each), annotations(each)) for each in cluster.api.find(type_, namespace)), sep="\n")
    print(cluster.run("kubectl", "get", "pods,events", "-n", namespace))
    logs = ("logs", "-n", HOME, "-l", "app.kubernetes.io/name=podmend", "--all-containers", "--tail=40")
    print(cluster.attempt("kubectl", *logs).stdout)
    cluster.run("kubectl", "delete", "namespace", namespace)


def pytest_terminal_summary(terminalreporter, config):
    for line in getattr(config, "operators", ()):
        terminalreporter.write_line(line)
