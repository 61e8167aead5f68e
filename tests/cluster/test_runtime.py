"""`helm install` on a cluster that lacks Knative or an operator, and what the doctor says of each runtime.

No controller runs here, so the tests write the statuses. tests/e2e has a real Deployment and real Jobs.
"""

import json

import pytest

from podmend.cluster.installation import CRON_JOB, DEPLOYMENT, KNATIVE_SERVICE
from podmend.decide import policy
from podmend.doctor.runtime import EVENTING, JOB, SOURCE
from podmend.local.control_plane import control_plane
from podmend.local.crds import minimal
from podmend.local.processes import until
from podmend.local.types import SANDBOX, SPARK_CONNECT
from podmend.model.objects import format_time, name, owner_reference, uid
from tests.support import install, runtime
from tests.support.tools import ROOT, chart, objects, run

KNATIVE = (KNATIVE_SERVICE, *EVENTING)


def findings(done):
    return [each["message"] for each in json.loads(done.stdout)["findings"] if each["check"] == "runtime"]


def doctor(world):
    """As the administrator, with the world's clock."""
    world.kubeconfig = world.plane.write_kubeconfig(world.ns, world.plane.token, world.proxy.url)
    return findings(world.cli("doctor", "-n", world.ns, "-o", "json"))


def installed(world, *settings):
    """The chart's ConfigMap and runtime, in the test's namespace."""
    for obj in objects(chart(*settings, version=world.plane.version)):
        if obj["kind"] in ("ConfigMap", "Deployment", "CronJob"):
            made = world.add(obj | {"metadata": obj["metadata"] | {"namespace": world.ns}})
    return made


def test_the_doctor_says_so_where_the_chart_is_not_installed(world):
    report = json.loads(world.cli("doctor", "-n", world.ns, "-o", "json", admin=True).stdout)
    assert (report["findings"], report["notes"][-1]) == (
        [],
        f"runtime: the chart isn't installed in the namespace {world.ns}",
    )


def test_a_deployment_is_alive_while_it_is_ready_and_a_relay_leads(world):
    deployment = installed(world, "runtime=deployment", "replicas=2")
    runtime.make_ready(world.api, world.ns, 1)
    assert doctor(world) == ["podmend's Deployment has 1 of 2 replicas ready"]
    runtime.make_ready(world.api, world.ns, 2)
    no_relay = ["no relay renews the Lease podmend-relay-chart, so events may not reach podmend"]
    assert doctor(world) == no_relay
    _, relay = deployment["spec"]["template"]["spec"]["containers"]
    pid = world.start(*(word.replace("http://127.0.0.1:8080", world.serve().url) for word in relay["args"]))
    until(lambda: "leading" in world.plane.processes.log(f"relay-{world.ns}"), "the relay")
    assert doctor(world) == []
    world.plane.processes.kill(pid)
    world.later(minutes=1)
    assert doctor(world) == no_relay
    world.api.patch(DEPLOYMENT, world.ns, "podmend", {"spec": {"replicas": 0}})
    assert doctor(world) == ["podmend's Deployment is scaled to 0"]
    world.delete(deployment)
    assert doctor(world) == [f"the chart is installed in {world.ns}, but its runtime is gone"]


def test_a_cron_job_is_alive_while_its_latest_sweep_starts_and_succeeds(world):
    cron_job = installed(world, "runtime=cronjob")

    def job(job_name):
        metadata = {"name": job_name, "ownerReferences": [owner_reference(cron_job)]}
        return world.api.create(JOB, world.ns, cron_job["spec"]["jobTemplate"] | {"metadata": metadata})

    assert doctor(world) == ["podmend's CronJob hasn't swept yet"]
    first = job("first")
    assert doctor(world) == []
    world.later(minutes=3)
    assert doctor(world) == ["podmend's latest sweep, the Job first, doesn't start"]
    failed = [{"type": type_, "status": "True"} for type_ in ("FailureTarget", "Failed")]
    world.patch(first, {"status": {"startTime": format_time(world.api.now), "conditions": failed}}, "status")
    assert doctor(world) == ["podmend's latest sweep, the Job first, has failed"]
    until(lambda: world.get(first) and format_time(world.api.now) > first["metadata"]["creationTimestamp"], "a second")
    world.patch(job("second"), {"status": {"succeeded": 1}}, "status")
    assert doctor(world) == []
    world.api.patch(CRON_JOB, world.ns, "podmend", {"spec": {"suspend": True}})
    assert doctor(world) == ["podmend's CronJob is suspended"]


@pytest.fixture
def bare():
    """A cluster with the Sandbox alone."""
    with control_plane([minimal(SANDBOX)]) as plane:
        yield plane


def test_the_default_install_needs_knative_and_watches_only_the_kinds_that_are_there(bare):
    def helm():
        words = ("upgrade", "--install", "podmend", ROOT / "infra/chart", "-n", "podmend", "--create-namespace")
        return run("helm", *words, kubeconfig=bare.kubeconfig)

    def add(*types):
        bare.install([minimal(type_) for type_ in types])
        until(lambda: all(map(bare.api.served, types)), "discovery")

    def make_ready():
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        for type_ in KNATIVE:
            for each in bare.api.find(type_, "podmend"):
                bare.api.patch(type_, "podmend", name(each), {"status": status}, "status")

    def found():
        return findings(run("podmend", "doctor", "-A", "-o", "json", kubeconfig=bare.kubeconfig))

    refused = helm()
    assert (refused.returncode, "runtime=deployment or --set runtime=cronjob" in refused.stderr) == (1, True)
    add(*KNATIVE)
    assert "The kind sparkconnect gets no events" in helm().stdout
    assert list(map(name, bare.api.find(SOURCE, "podmend"))) == ["podmend-sandbox", "podmend-sandbox-pods"]
    assert "Knative's ApiServerSource podmend-sandbox, podmend-sandbox-pods isn't ready" in found()
    make_ready()
    assert found() == []
    add(SPARK_CONNECT)
    assert found() == ["the kind sparkconnect has no ApiServerSource, so only the sweep notices its changes"]
    assert "The kind sparkconnect" not in helm().stdout
    make_ready()
    assert found() == []
    (broker,) = bare.api.find(EVENTING[0], "podmend")
    bare.api.delete(install.type_of(broker), "podmend", "podmend", uid(broker))
    assert found() == ["podmend has no Broker"]


def test_the_chart_takes_every_setting_of_an_installation():
    given = {"on-config-change": "restart", "on-failure": "recreate", "resize": "in-place", "notice": "5m"}
    given |= {"idle-probe": ":8080/idle", "max-stale": "never", "locked": "mode, max-stale"}
    rendered = objects(chart(*(f"policy.{key}={text}".replace(",", r"\,") for key, text in given.items())))
    (data,) = (obj["data"] for obj in rendered if obj["kind"] == "ConfigMap")
    assert (given.items() <= data.items(), policy.resolve(policy.from_config_map(data))[1]) == (True, ())
    schema = json.loads((ROOT / "infra/chart/values.schema.json").read_text())
    set_by_the_chart = {"kinds", "namespaces", "replacement-check"}
    assert schema["properties"]["policy"]["properties"].keys() == policy.INSTALLED - set_by_the_chart
