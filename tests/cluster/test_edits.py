"""The Spark operator answers an edit with one write that it never retries. podmend must not get in its way."""

import pytest

from podmend.argocd.tracking import INSTANCE_LABEL
from podmend.local import kubelet, samples, spark_driver, stand_ins
from podmend.local.application_operator import ApplicationOperator
from podmend.model.objects import name
from tests.support.tools import SOAK

OLD, NEW, NEWER = "spark:4.0.0", "spark:4.0.1", "spark:4.0.2"


@pytest.fixture
def behind(world):
    """An operator that answers each edit 30 s late."""
    operator = ApplicationOperator(30, lambda: world.proxy.shift.total_seconds())
    world.stand_ins = (operator, spark_driver.step, kubelet.step)
    return operator


def tracked(app_name="app", **executor):
    app = samples.spark_application(app_name, 1, **executor)
    app["metadata"]["labels"] = {INSTANCE_LABEL: "data"}
    return app


def edit(world, app, image=NEW):
    return world.patch(app, {"spec": {"image": image}})


def writes_to_applications(world):
    return [call for call in world.writes_of(world.sweep) if "/sparkapplications/" in call.path]


def catch_up(world):
    world.settle()
    world.later(seconds=30)
    world.settle()


def postsync(world, timeout="2s"):
    return world.cli("hook", "postsync", "--app", "data", "--timeout", timeout)


def test_the_stand_in_loses_an_edit_to_any_write_before_its_answer(world):
    app = edit(world, world.running(tracked()))
    world.annotate(app, note="x")
    world.settle()
    assert world.image("app-driver") == OLD


def test_an_operator_that_is_30_s_behind_loses_no_edit(world, behind):
    count = 100 if SOAK else 10
    world.stand_ins, local = (behind, kubelet.step), {"sparkConf": {"spark.kubernetes.driver.master": "local"}}
    manifests = (tracked(f"app-{number}") for number in range(count))
    apps = [world.add(each | {"spec": each["spec"] | local}, mode="report") for each in manifests]
    world.settle()
    world.sweep()
    for app in apps:
        edit(world, app)
    world.settle()
    for _ in range(3):
        world.sweep()
        world.later(seconds=10)
    world.settle()
    assert [pod["spec"]["containers"][0]["image"] for pod in world.pods()] == [NEW] * count
    assert {(each.drift, each.message) for each in world.sweep().values()} == {(None, "ready")}
    assert {world.verdict(app)["observed-generation"] for app in apps} == {"2"}


@pytest.mark.parametrize("second", [{"image": NEWER}, {"image": OLD}, {"mainClass": None}], ids=str)
@pytest.mark.parametrize("looks_between", [True, False])
def test_a_submission_for_an_earlier_edit_does_not_end_the_wait(world, behind, second, looks_between):
    app = edit(world, world.running(tracked()))
    if looks_between:
        world.sweep()
    catch_up(world)
    world.patch(app, {"spec": second})
    assert writes_to_applications(world) == []
    catch_up(world)
    assert world.sweep()["app"].message == "ready"
    assert world.verdict(app)["observed-generation"] == "3"


def test_an_application_first_seen_after_an_edit_is_left_alone_too(world, behind):
    app = world.add(tracked())
    world.settle()
    edit(world, app)
    assert writes_to_applications(world) == []
    catch_up(world)
    assert (world.image("app-driver"), len(writes_to_applications(world))) == (NEW, 1)


def test_an_edit_that_calls_for_no_submission_is_caught_up_with_at_once(world, behind):
    app = world.patch(world.running(tracked()), {"spec": {"timeToLiveSeconds": 60}})
    assert (world.event(app).message, world.verdict(app)["observed-generation"]) == ("ready", "2")


def test_with_the_operator_down_the_wait_ends_after_ten_minutes_and_the_old_spec_is_reported(world):
    app = edit(world, world.running(tracked()))
    for _ in range(2):
        assert writes_to_applications(world) == []
        assert world.sweep()["app"].drift.fields == ("spec.image",)
        world.later(minutes=5)
    result = world.sweep()["app"]
    assert (result.drift.state, "still runs an earlier spec" in world.verdict(app)["message"]) == ("Stuck", True)
    assert (len(world.events("Warning")), world.writes_of(world.sweep)) == (1, [])
    edit(world, app, NEWER)
    world.settle()
    assert (world.sweep()["app"].drift, "drift" in world.verdict(app)) == (None, False)


def test_a_failure_that_the_operator_reports_ends_the_wait_for_that_edit_alone(world, behind):
    app = edit(world, world.running(tracked()))
    world.annotate(app, note="in the operator's way")
    catch_up(world)
    assert (world.sweep()["app"].drift.state, world.verdict(app)["drift"]) == ("Stuck", "Stuck")
    done = postsync(world, "1m")
    assert (done.returncode, "still runs an earlier spec" in done.stderr) == (1, True)
    edit(world, app, NEWER)
    assert writes_to_applications(world) == []


def test_a_restart_mends_an_edit_that_the_operator_lost(world):
    app = edit(world, world.running(tracked()))
    world.annotate(app, note="in the operator's way")
    world.settle()
    assert (world.sweep()["app"].drift.state, world.image("app-driver")) == ("Stuck", OLD)
    assert world.cli("restart", "sparkapp/app", "-n", world.ns, admin=True).returncode == 0
    result = [world.mend(app) for _ in range(3)][-1]
    assert (result.drift, result.readiness.state, world.image("app-driver")) == (None, "Ready", NEW)


def test_postsync_does_not_pass_on_the_old_pods_and_passes_on_the_new(world):
    app = edit(world, world.running(tracked()))
    done = postsync(world)
    assert (done.returncode, "still runs an earlier spec" in done.stderr) == (1, True)
    with stand_ins.running(world.api, world.ns):
        assert (postsync(world, "1m").returncode, world.image(f"{name(app)}-driver")) == (0, NEW)


def test_postsync_fails_where_it_has_no_record_to_tell_by(world):
    app = world.add(tracked())
    world.settle()
    edit(world, app)
    done = postsync(world)
    assert done.returncode == 1
    assert "didn't check" in done.stderr


def test_postsync_does_not_take_a_requeue_or_a_failure_for_success(world):
    world.running(tracked(nodeSelector=kubelet.NO_SUCH_NODE), on_timeout="requeue")
    world.later(minutes=31)
    with stand_ins.running(world.api, world.ns):
        done = postsync(world, "3s")
    assert (done.returncode, "requeue 1" in done.stderr) == (1, True)
    world.delete(world.get(tracked()))
    world.running(tracked("failing"))
    kubelet.fail(world.api, world.pod("failing-driver"))
    world.settle()
    assert postsync(world).returncode == 1
