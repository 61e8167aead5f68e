"""Nothing that is broken stays quiet, and nothing that is sound is called late."""

import json

import pytest

from podmend.local import kubelet, samples
from podmend.model.objects import dig, is_ready
from tests.support import kueue, tools

ALWAYS = {"restartPolicy": {"type": "Always", "onFailureRetryInterval": 1, "onSubmissionFailureRetryInterval": 1}}


def application(instances=1, **spec):
    app = samples.spark_application("app", instances)
    return app | {"spec": app["spec"] | spec}


def warnings(world):
    return [event["message"] for event in sorted(world.events("Warning"), key=lambda each: each["firstTimestamp"])]


@pytest.mark.parametrize("state", ["", "SUBMISSION_FAILED", "PENDING_RERUN", "FAILING", "INVALIDATING"])
def test_an_application_that_stays_in_a_state_is_pruned_corrected_and_timed_out(world, state):
    app = world.running(application())
    status = {"applicationState": {"state": state}, "executorState": samples.gone_executors("app", 10, 300)}
    version = world.patch(app, {"status": status}, "status")["metadata"]["resourceVersion"]
    for minutes in (9, 1):
        assert world.sweep()["app"].readiness.state == "Waiting"
        assert world.get(app)["metadata"]["resourceVersion"] == version
        world.later(minutes=minutes)
    world.sweep()
    assert (world.verdict(app)["readiness"], len(world.get(app)["status"]["executorState"])) == ("Waiting", 101)
    world.later(minutes=20)
    for _ in range(2):
        assert (world.sweep()["app"].readiness.state, world.verdict(app)["readiness"]) == ("TimedOut", "TimedOut")
    assert len(warnings(world)) == 1


def test_an_application_that_retries_for_ever_times_out_though_it_is_never_written(world):
    app = world.add(application(**ALWAYS, driver={"serviceAccount": "absent"}))
    world.settle()
    for attempt in range(2, 8):
        state = world.sweep()["app"].readiness.state
        world.patch(app, {"status": {"submissionID": f"s{attempt}", "submissionAttempts": attempt}}, "status")
        world.later(minutes=8)
    (planned,) = json.loads(world.cli("plan", "-n", world.ns, "-o", "json").stdout)["results"]
    assert (state, planned["readiness"]["state"], world.verdict(app)) == ("TimedOut", "TimedOut", {})
    assert ["SUBMISSION_FAILED" in each for each in warnings(world)] == [True]


def test_a_retry_does_not_start_the_deadline_afresh(world):
    app = application(**ALWAYS)
    app["spec"]["executor"]["nodeSelector"] = kubelet.NO_SUCH_NODE
    world.running(app)
    world.later(minutes=20)
    world.patch(app, {"status": {"lastSubmissionAttemptTime": "2020-01-01T00:00:00Z"}}, "status")
    kubelet.fail(world.api, world.pod("app-driver"))
    world.mend(app)
    assert world.get(app)["status"]["submissionAttempts"] == 2
    world.later(minutes=11)
    assert world.event(app).readiness.state == "TimedOut"


@pytest.mark.parametrize("resource", [application(2), samples.spark_connect("app", 2)], ids=["application", "connect"])
def test_executors_that_keep_dying_get_one_warning_and_do_not_reset_the_deadline(world, resource):
    made, states = world.running(resource, recovery_timeout="5m"), []
    for _ in range(10):
        for pod in filter(is_ready, world.pods("spark-role=executor")):
            world.remove(pod)
        states.append(world.mend(made).readiness.state)
        world.later(minutes=1)
    assert (states[:2], states[-1]) == (["Ready"] * 2, "TimedOut")
    assert [("keep dying" in each, "timeout passed" in each) for each in warnings(world)] == [
        (True, False),
        (True, True),
    ]
    world.later(minutes=5)
    assert world.event(made).readiness.state == "Ready"


def test_an_image_that_cannot_be_pulled_gets_one_warning_before_the_deadline(world):
    box = world.running(samples.sandbox("box", kubelet.BAD_IMAGE))
    for reason in ("ContainerCreating", "ErrImagePull", "ImagePullBackOff"):
        status = world.pod("box")["status"]
        status["containerStatuses"][0]["state"] = {"waiting": {"reason": reason}}
        world.patch(world.pod("box"), {"status": status}, "status")
        assert world.event(box).readiness.state == "Waiting"
    assert warnings(world) == ["waiting for the pod: image pull"]


@pytest.mark.parametrize(
    "conf", [{"spark.kubernetes.driver.master": "local[*]"}, {"spark.master": "spark://master:7077"}], ids=str
)
def test_a_job_with_no_executor_pods_is_ready_and_never_requeued(world, conf):
    world.stand_ins = [each for each in world.stand_ins if "spark_driver" not in each.__module__]
    app = world.running(application(sparkConf=conf), on_timeout="requeue")
    world.later(hours=1)
    assert (world.sweep()["app"].readiness.state, dig(world.get(app), "spec", "suspend")) == ("Ready", None)


def requeued(world, app, **policy):
    app["spec"]["executor"]["nodeSelector"] = kubelet.NO_SUCH_NODE
    world.running(app, on_timeout="requeue", **policy)
    world.later(minutes=31)
    world.sweep()
    world.settle()
    return app


def test_a_requeue_resumes_though_another_manager_has_come_to_share_suspend(world):
    app = requeued(world, application())
    shared = app | {"spec": app["spec"] | {"suspend": True, "image": "spark:4.0.1"}}
    apply = ("apply", "--server-side", "--force-conflicts", "--field-manager=argocd-controller", "-n", world.ns, "-f-")
    assert tools.run("kubectl", *apply, kubeconfig=world.plane.kubeconfig, input=json.dumps(shared)).returncode == 0
    world.settle()
    world.later(minutes=2)
    world.mend(app)
    assert (dig(world.get(app), "spec", "suspend"), world.image("app-driver")) == (None, "spark:4.0.1")


def test_kueues_own_writes_do_not_start_the_count_afresh(world):
    world.stand_ins, app = (kueue.step, *world.stand_ins), application()
    app["metadata"]["labels"] = kueue.QUEUED
    requeued(world, app, max_requeues=1)
    for _ in range(4):
        world.later(minutes=31)
        result = world.mend(app)
    assert result.drift.reason == "requeues-spent"
    assert [event["reason"] for event in world.events()].count("Requeued") == 1


def doctor(world):
    return json.loads(world.cli("doctor", "-n", world.ns, "-o", "json", admin=True).stdout)["findings"]


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_the_doctor_finds_a_requeue_with_suspend_in_git(world, flags):
    for app_name, spec in (("sound", {}), ("app", {"suspend": False})):
        app = application(**spec) | {
            "metadata": {"name": app_name, "annotations": {"podmend.dev/on-timeout": "requeue"}}
        }
        apply = ("kubectl", "apply", *flags, "-n", world.ns, "-f-")
        assert tools.run(*apply, kubeconfig=world.plane.kubeconfig, input=json.dumps(app)).returncode == 0
    assert [(each["check"], f"{world.ns}/app" in each["message"]) for each in doctor(world)] == [("requeue", True)]


def test_the_doctor_finds_a_deadline_that_kueue_would_beat(world):
    for app_name, timeout in (("sound", "29m"), ("app", "30m")):
        queued = application() | {"metadata": {"name": app_name, "labels": kueue.QUEUED}}
        world.add(queued, on_timeout="requeue", ready_timeout=timeout)
    assert [(each["check"], f"{world.ns}/app" in each["message"]) for each in doctor(world)] == [("kueue", True)]


def test_the_doctor_finds_policy_where_podmend_does_not_read_it(world):
    scheduled = application() | {"kind": "ScheduledSparkApplication", "spec": {"template": application()["spec"]}}
    box = samples.sandbox("box")
    box["spec"]["podTemplate"]["metadata"] = {"annotations": {"podmend.dev/mode": "off", "podmend.dev/busy": "true"}}
    world.add(box)
    for unread in (
        scheduled,
        samples.sandbox_template("a"),
        samples.warm_pool("a", 0),
        samples.sandbox_claim("a", "a"),
    ):
        world.add(unread, mode="off")
    found = doctor(world)
    assert {each["check"] for each in found} == {"policy"}
    assert sorted(each["message"].split()[0] for each in found) == [
        *("Sandbox", "SandboxClaim", "SandboxTemplate", "SandboxWarmPool", "ScheduledSparkApplication")
    ]
