"""Missing rights are loud, and the doctor names the cause. `make test` tries every third right."""

import json

import pytest

from podmend.events.parse import PING
from podmend.local import kubelet, samples, stand_ins
from podmend.local.processes import until
from podmend.model.objects import format_time, name, uid
from podmend.model.reference import LEASE
from tests.support import install, kueue, scenarios
from tests.support.roles import REQUIRED, rules_without
from tests.support.tools import recording, soak_only
from tests.support.world import World


def everything(world):
    """Work that needs each right."""
    world.stand_ins = (kueue.step, *stand_ins.ALL)
    queued = samples.spark_application("queued", 1, nodeSelector=kubelet.NO_SUCH_NODE)
    queued["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "batch"}
    spec = {"runtimeVersions": {"sparkVersion": "4.0.0"}}
    world.add(
        {"apiVersion": "spark.apache.org/v1", "kind": "SparkApplication", "metadata": {"name": "pi"}, "spec": spec}
    )
    world.add(queued, on_timeout="requeue", ready_timeout="0")
    made = [
        world.add(each)
        for each in (
            samples.sandbox("box", claim=True),
            samples.sandbox("current"),
            samples.spark_connect("etl", 0),
            samples.spark_application("app", 1),
            samples.spark_connect("settled", 0),
        )
    ]
    world.settle()
    world.edit(made[0], containers=[{"name": "agent", "image": scenarios.NEW, "args": ["--new"]}])
    world.patch(made[2], {"spec": {"sparkVersion": "4.0.1"}})
    world.settle()
    world.remove(world.pod("app-driver"))
    world.patch(made[3], {"status": {"executorState": samples.gone_executors("app", 10, 250)}}, "status")


def assert_loud(world, podmend, answer, verb, resource):
    cause = f"no right to {verb} {resource} in namespace {world.ns}"
    assert (answer.status, cause in answer.json()["errors"], podmend.healthy()) == (403, True, True)
    assert cause in world.plane.processes.log(podmend.name)
    labels = f'namespace="{world.ns}",resource="{resource}",verb="{verb}"'
    assert f"podmend_missing_rights_total{{{labels}}}" in podmend.get("/metrics").data.decode()


@pytest.mark.parametrize(
    ("right", "verb"),
    [pytest.param(*each, marks=[soak_only] if number % 3 else []) for number, each in enumerate(REQUIRED)],
    ids=lambda each: getattr(each, "resource", each),
)
def test_each_missing_right_is_named_and_nothing_unsafe_follows(world, dry_runs, right, verb):
    everything(world)
    if right.resource == "poddisruptionbudgets":
        world.add(
            {
                "apiVersion": "policy/v1",
                "kind": "PodDisruptionBudget",
                "metadata": {"name": "b"},
                "spec": {"minAvailable": 99, "selector": {}},
            }
        )
    if right.resource == "resourcequotas":
        quota = world.add(
            {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": 1}}}
        )
        until(lambda: world.get(quota)["status"].get("used"), "the quota")
    healthy = {pod: uid(world.pod(pod)) for pod in ("current", "etl-server")}
    world.account(rules_without(right.resource, verb, right.type.group))
    podmend = world.serve()
    assert_loud(world, podmend, podmend.send(PING, {}), verb, f"{right.type.qualified}/{right.subresource}".rstrip("/"))
    assert {pod: uid(world.pod(pod)) for pod in healthy} == healthy
    guards = {"leases": ("get", "create"), "pods": ("create",), "configmaps": ("get",), "sandboxes": ("get",)}
    assert world.evictions == 0 or verb not in guards.get(right.resource, ())


def test_without_rights_on_leases_an_event_evicts_nothing_and_says_why(world):
    (box,) = scenarios.sandbox_drift(world)
    world.account(rules_without("leases"))
    podmend = world.serve(replacement_check="pod")
    assert_loud(world, podmend, podmend.changed(box), "get", "leases.coordination.k8s.io")
    assert (world.evictions, world.verdict(box)["drift"]) == (0, "Held")


def findings(world, *flags, **settings):
    done = world.cli("doctor", "-o", "json", *flags, admin=True, **settings)
    found = json.loads(done.stdout)["findings"]
    assert done.returncode == bool(found), done.stderr
    return [f"{each['check']}: {each['message']}\n{each['fix']}" for each in found]


def test_the_doctor_finds_nothing_wrong_with_the_charts_account(world):
    world.running()
    assert findings(world, "-A", "--as", "system:serviceaccount:podmend:podmend") == []


def test_the_doctor_prints_the_rule_to_add(world):
    account = world.account(rules_without("leases", "update"))
    found = findings(world, "-n", world.ns, "--as", f"{world.ns}/{account}", replacement_check="pod")
    assert all('- {apiGroups: ["coordination.k8s.io"], resources: [leases], verbs: [update]}' in each for each in found)
    assert len(found) == 1


def test_the_doctor_finds_a_pause_a_dead_holder_and_misspelled_policy(world):
    box = world.running(windw="0 2 * * *", mode="enforced", max_restarts=3)
    world.patch(box, {"metadata": {"annotations": {"podmend.io/busy": "true", "example.dev/mode": "x"}}})
    world.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "podmend"}, "data": {"max_restarts": "1"}})
    long_ago = format_time(world.api.now.replace(year=2020)).replace("Z", ".000000Z")
    world.api.create(
        LEASE, world.ns, {"metadata": {"name": "podmend-1"}, "spec": {"holderIdentity": "a", "renewTime": long_ago}}
    )
    world.cli("pause")
    found = findings(world, "-n", world.ns)
    expected = (
        "write max-restarts",
        "mode must be",
        "max-restarts is ignored",
        "write podmend.dev/window",
        "write podmend.dev/busy",
        "held too long",
        "podmend resume",
    )
    assert [words in each for words, each in zip(expected, found, strict=True)] == [True] * 7


@pytest.mark.parametrize("health", ["broken", "sound"])
def test_the_doctor_audits_apaches_operator(plane, health):
    with World(plane) as world:
        for item in recording(f"apache-operator-{health}"):
            item["metadata"].pop("namespace", None)
            for holder in (item["metadata"], item.get("roleRef", {})):
                if "Cluster" in holder.get("kind", item["kind"]) and "name" in holder:
                    holder["name"] += f"-{health}"
            for subject in item.get("subjects", ()):
                subject["namespace"] = world.ns
            made = install.create(world.api, item, world.ns)
        found = "\n".join(each for each in findings(world, "-A") if f" {world.ns}/{name(made)}" in each)
        world.delete(made)
    expected = (
        "service account spark-operator can't get, create, update leases",
        "write spark.kubernetes.operator.leaderElection.enabled",
        "write spark.kubernetes.operator.leaderElection.leaseName",
        "2 replicas with leader election off",
    )
    assert [words in found for words in expected] == [health == "broken"] * 4
    assert bool(found) == (health == "broken")
