"""The chart's Deployment, with two replicas, restarts real pods one at a time."""

import json

import pytest

from podmend.cluster import apply
from podmend.local import samples
from podmend.local.types import SPARK_CONNECT
from podmend.model.errors import PodmendError
from podmend.model.objects import is_ready, name, terminating, uid
from tests.e2e.cluster import HOME, NEW, SERVE, wait


@pytest.fixture(autouse=True)
def installed(cluster):
    cluster.install("runtime=deployment", "replicas=2", "serviceMonitor.enabled=true", "policy.min-ready=2s")


def evictions_by_replica(cluster):
    """Scraped from where the ServiceMonitor points."""
    slices = ("get", "endpointslices", "-n", HOME, "-l", "kubernetes.io/service-name=podmend-metrics", "-o", "json")
    return {
        pod: cluster.metric(pod, 'actions_total{.*"evict"}', each["ports"][0]["port"])
        for each in json.loads(cluster.run("kubectl", *slices))["items"]
        for pod in (endpoint["targetRef"]["name"] for endpoint in each["endpoints"])
    }


def test_the_image_holds_no_build_tools_or_sources(cluster):
    def has(test):
        replica = name(cluster.replicas()[0])
        return cluster.attempt("kubectl", "-n", HOME, "exec", replica, "-c", "serve", "--", "sh", "-c", test)

    assert has("podmend --version").stdout.startswith("podmend ")
    unwanted = " -o ".join(f"-name {each}" for each in ("pip", "ensurepip", "hatchling", "gcc", "pyproject.toml"))
    found = has(f"find /opt /src /usr/local /usr/bin -name podmend -o {unwanted}").stdout.split()
    assert {path.rpartition("/")[2] for path in found} == {"podmend"}, found


def test_a_rollout_lets_each_pod_finish_and_restarts_it_once(cluster, team):
    boxes, before = team.fleet(3), evictions_by_replica(cluster)
    team.edit(*boxes, env=NEW)
    team.await_current(*boxes, env=NEW)
    assert (team.pods_of(*boxes), team.most_down, team.last_words()) == ([2] * 3, 1, ["finished\n"] * 3)
    evictions = [count - before[pod] for pod, count in evictions_by_replica(cluster).items()]
    assert (len(evictions), sum(evictions)) == (2, 3)
    assert cluster.findings("--as", f"{HOME}/podmend") == []


def test_a_rollout_outlasts_the_leading_replica_and_the_other_cannot_be_evicted_with_it(cluster, team):
    def leads(pod):
        return '"leading"' in cluster.run("kubectl", "-n", HOME, "logs", name(pod), "-c", "relay")

    boxes = team.fleet(3)
    follower, leader = sorted(cluster.replicas(), key=leads)
    team.edit(*boxes, env=NEW)
    wait(lambda: team.most_down, "the first eviction")
    apply.evict(cluster.api, HOME, name(leader), uid(leader))
    with pytest.raises(PodmendError, match="disruption"):
        apply.evict(cluster.api, HOME, name(follower), uid(follower))
    team.await_current(*boxes, env=NEW)
    assert (team.pods_of(*boxes), team.most_down) == ([2] * 3, 1)


def test_a_crashing_canary_stops_the_rollout_and_a_revert_mends_it(team):
    boxes = team.fleet(3, min_ready="20s")
    team.edit(*boxes, command=["sh", "-c", "sleep 3; exit 1"])
    (canary,) = wait(lambda: [box for box in boxes if team.verdict(box)["drift"] == "Stuck"], "the canary to fail")
    others = [box for box in boxes if box != canary]
    wait(lambda: team.pod(canary)["status"]["containerStatuses"][0]["restartCount"] >= 2, "a crash loop")
    assert [team.verdict(box)["drift"] for box in others] == ["Held"] * 2
    team.edit(*others, canary, command=["sh", "-c", SERVE])
    team.await_current(*boxes, command=["sh", "-c", SERVE])
    assert team.pods_of(canary, *others) == [3, 1, 1]


def test_a_spark_connect_server_gets_its_new_flags(cluster, team):
    """Two scripts stand in for Spark. The first keeps its arguments, and listens on the server's port."""
    scripts = {
        "start-connect-server.sh": '#!/bin/sh\necho "$@" > /tmp/flags\nexec python -m http.server 15002\n',
        "stop-connect-server.sh": "#!/bin/sh\n",
    }
    team.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "spark"}, "data": scripts})
    server = {
        "name": "spark-kubernetes-driver",
        "env": [{"name": "SPARK_HOME", "value": "/spark"}],
        "volumeMounts": [{"name": "spark", "mountPath": "/spark/sbin"}],
    }
    volume = {"name": "spark", "configMap": {"name": "spark", "defaultMode": 0o555}}
    template = {"spec": {"containers": [server], "volumes": [volume], "terminationGracePeriodSeconds": 1}}
    connect = samples.spark_connect("etl", 0)
    connect["spec"] |= {"image": cluster.image, "server": {"template": template}}
    team.add(connect)
    wait(lambda: team.says_current("etl", SPARK_CONNECT), "the server")
    team.api.patch(SPARK_CONNECT, team.ns, "etl", {"spec": {"sparkConf": {"spark.sql.ansi.enabled": "true"}}})
    wait(lambda: team.pods_of("etl-server") == [2] and team.runs("etl-server"), "the new server")
    assert "--conf spark.sql.ansi.enabled=true" in team.inside("etl-server", "cat", "/tmp/flags")
    wait(lambda: team.says_current("etl", SPARK_CONNECT), "the verdict")
    assert team.pods_of("etl-server") == [2]


def test_the_doctor_notices_that_no_replica_runs(cluster):
    def scale(replicas):
        cluster.run("kubectl", "-n", HOME, "scale", "deployment/podmend", f"--replicas={replicas}")

    scale(0)
    assert cluster.findings() == ["podmend's Deployment is scaled to 0"]
    scale(2)
    wait(lambda: [is_ready(pod) and not terminating(pod) for pod in cluster.replicas()] == [True] * 2, "the replicas")
    wait(lambda: cluster.findings() == [], "a leader")
