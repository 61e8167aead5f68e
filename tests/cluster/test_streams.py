"""The commands, for applications whose ConfigMap has changed or whose requeues are spent."""

import json

import pytest

from podmend.local import kubelet, samples, spark_driver
from podmend.local.application_operator import ApplicationOperator
from podmend.model.objects import dig, uid
from podmend.model.reference import NAMESPACE
from tests.support import kueue, roles
from tests.support.scenarios import APPLICATIONS, config_map
from tests.support.stream_scenarios import job


def rotated(world, *apps):
    world.settings["on_config_change"] = "restart"
    settings = world.add(config_map(level="info"))
    made = [world.running(each) for each in apps]
    world.patch(settings, {"data": {"level": "debug"}})
    return made


def submissions(world, app):
    return world.get(app)["status"]["submissionAttempts"]


def carry_on(world, app):
    for _ in range(3):
        result = world.mend(app)
    return result


def test_the_commands_mark_a_batch_job_and_only_an_approval_submits_it_again(world):
    world.stand_ins, world.settings["mode"] = APPLICATIONS, "report"
    _, batch = rotated(world, job("stream"), job("batch", "Never"))
    change = world.sweep()["batch"].drift.change
    status = json.loads(world.cli("status", "--change", change, "-o", "json").stdout)
    assert {each["name"]: each["drift"]["reason"] for each in status["results"]} == {
        "batch": "batch-job",
        "stream": "mode",
    }
    rollout = world.cli("rollout", "-n", world.ns, "--dry-run")
    assert f"batch jobs would lose their work: {world.ns}/batch" in rollout.stdout + rollout.stderr
    restart = json.loads(world.cli("restart", "sparkapplication", "-n", world.ns, "--dry-run", "-o", "json").stdout)
    assert ["batch job" in each["message"] for each in restart["results"]] == [True, False]
    assert world.cli("approve", "sparkapplication/batch", "-n", world.ns).returncode == 0
    assert carry_on(world, batch).drift is None
    assert submissions(world, batch) == 2
    assert "approve" not in world.verdict(batch)


@pytest.mark.parametrize("command", [("approve",), ("rollout", "--timeout", "0s"), ("restart",)], ids=lambda c: c[0])
def test_no_command_makes_the_operator_lose_an_edit_that_also_wiped_the_annotations(world, command):
    operator = ApplicationOperator(30, lambda: world.proxy.shift.total_seconds())
    world.stand_ins, world.settings["mode"] = (operator, spark_driver.step, kubelet.step), "report"
    (app,) = rotated(world, job())
    edited = world.patch(app, {"metadata": {"annotations": None}, "spec": {"image": "spark:4.0.1"}})
    world.settle()
    assert world.cli(*command, "sparkapplication/app", "-n", world.ns, "--yes").returncode == 1
    assert world.get(app)["metadata"]["resourceVersion"] == edited["metadata"]["resourceVersion"]
    world.later(seconds=31)
    world.settle()
    assert world.image("app-driver") == "spark:4.0.1"


def test_under_kueue_the_canary_keeps_its_slot_while_it_is_queued(world):
    world.stand_ins, world.settings["canary"], queued = (kueue.step, *APPLICATIONS), "true", job()
    queued["metadata"]["labels"] = kueue.QUEUED
    (app,) = rotated(world, queued)
    old = uid(world.pod("app-driver"))
    world.later(minutes=11)  # podmend first saw it after Kueue's edit, and so gives the operator ten minutes.
    world.event(app)
    world.settle()
    assert world.event(app).drift.state == "Restarting"
    assert len(world.budget().slots) == 1
    assert carry_on(world, app).readiness.state == "Ready"
    assert uid(world.pod("app-driver")) != old
    assert [each.verified for each in world.budget().changes.values()] == [1]


def spent(world):
    world.stand_ins, world.settings["mode"] = APPLICATIONS, "report"
    stuck = samples.spark_application("app", 1, nodeSelector=kubelet.NO_SUCH_NODE)
    app = world.running(stuck, on_timeout="requeue", requeue="enforce", max_requeues=0)
    world.later(minutes=31)
    result = world.mend(app)
    assert result.drift.state == "Stuck"
    assert "waiting for executors: unschedulable" in result.message
    assert world.pods() == []
    return app


def test_release_lets_a_spent_application_start_again(world):
    app = spent(world)
    assert world.cli("wait", "-n", world.ns).returncode == 1
    assert "release (done)  it starts again" in world.cli("release", "-n", world.ns).stdout
    assert dig(world.get(app), "spec", "suspend") is None
    assert world.mend(app).readiness.state == "Waiting"


def test_an_edit_lets_a_spent_application_start_again(world):
    app = spent(world)
    world.patch(app, {"spec": {"executor": {"nodeSelector": None}}})
    result = carry_on(world, app)
    assert result.readiness.state == "Ready"
    assert result.drift is None


def test_wait_only_reads_and_names_the_cause_at_its_timeout(world):
    world.add(samples.spark_application("sound", 1))
    world.add(samples.spark_application("stuck", 1, nodeSelector=kubelet.NO_SUCH_NODE))
    world.add(samples.spark_connect("etl"))
    world.settle()
    assert world.cli("wait", "sparkapplication/sound", "sparkconnect/etl", "-n", world.ns).returncode == 0
    late = world.cli("wait", "-n", world.ns, "--timeout", "0s")
    assert late.returncode == 1
    assert f"podmend: SparkApplication {world.ns}/stuck: waiting for executors: unschedulable" in late.stderr
    for slip in (("-l", "team=absent"), ("--app", "absent"), ("sparkapplication", "stuck", "absent")):
        assert world.cli("wait", *slip, "-n", world.ns).returncode == 2
    assert {call.method for call in world.proxy.calls if "review" not in call.path} == {"GET"}


def test_wait_passes_neither_an_empty_namespace_nor_a_setting_that_cannot_be_understood(world):
    assert world.cli("wait", "-n", world.ns).returncode == 2
    world.running(on_config_change="true")
    done = world.cli("wait", "-n", world.ns)
    assert done.returncode == 1
    assert "on-config-change must be" in done.stderr


def test_with_no_function_wait_passes_an_edit_only_once_it_has_been_submitted(world):
    app = world.add(samples.spark_application("app", 1))
    world.settle()
    world.patch(app, {"status": {"lastSubmissionAttemptTime": "2020-01-01T00:00:00Z"}}, "status")
    world.settle()
    world.patch(app, {"spec": {"image": "spark:4.0.1"}})
    assert world.cli("wait", "-n", world.ns, "--timeout", "0s").returncode == 1
    world.settle()
    assert world.cli("wait", "-n", world.ns, "--timeout", "0s").returncode == 0


def test_wait_sees_a_rotation_though_it_may_not_read_the_namespace_that_opted_in(world):
    world.api.patch(NAMESPACE, "", world.ns, {"metadata": {"annotations": {"podmend.dev/on-config-change": "report"}}})
    settings = world.add(config_map(level="info"))
    world.running(job())
    world.account(roles.rules_without("namespaces"))
    assert world.cli("wait", "-n", world.ns, "--timeout", "0s").returncode == 0
    world.patch(settings, {"data": {"level": "debug"}})
    late = world.cli("wait", "-n", world.ns, "--timeout", "0s")
    assert late.returncode == 1
    assert "ConfigMap/settings changed" in late.stderr


def test_explain_names_a_pod_that_shows_the_cause_and_the_deadline(world):
    world.running(samples.spark_application("app", 1, nodeSelector=kubelet.NO_SUCH_NODE))
    (executor,) = world.pods("spark-role=executor")
    told = json.loads(world.cli("explain", "sparkapplication/app", "-n", world.ns, "-o", "json").stdout)["next"]
    assert f"kubectl describe pod {executor['metadata']['name']}" in told
    assert "ready-timeout passes at" in told
