"""Besides an edit, a request, a checksum, changed configuration and a failed pod each restart a pod, exactly once."""

import base64
import hashlib
import json

import pytest

from podmend.local import kubelet, samples
from podmend.model.objects import annotations, dig, uid
from podmend.model.reference import LEASE
from tests.support import roles, scenarios
from tests.support.scenarios import config_map, reading, secret


def rounds(world, count=2, **later):
    for _ in range(count):
        world.later(**later)
        world.sweep()
        world.settle()
    return world.sweep()


def test_a_request_passes_report_mode_and_the_window_but_not_busy_and_restarts_once(world):
    box = world.running(mode="report", window="0 0 29 2 *", busy="true")
    for _ in range(2):
        assert world.cli("restart", "sandbox", "box", "-n", world.ns, admin=True).returncode == 0
    assert (world.event(box).drift.reason, world.evictions) == ("busy", 0)
    request = world.verdict(world.annotate(box, busy=None))["restart"]
    assert (rounds(world)["box"].drift.state, world.evictions, "restart" in world.verdict(box)) == (
        "UpToDate",
        1,
        False,
    )
    world.annotate(box, restart=request)  # As a backup or a GitOps controller might.
    assert (rounds(world)["box"].drift.state, world.evictions) == ("UpToDate", 1)


def test_a_request_says_what_it_cannot_restart(world):
    world.running(mode="off")
    done = world.cli("restart", "sandbox/box", "-n", world.ns, admin=True)
    assert (done.returncode, "not restarted: the mode is off" in done.stdout) == (1, True)


def test_a_new_checksum_restarts_but_adding_or_removing_one_does_not(world):
    box, evictions = world.running(), []
    for checksum in ("sum-1", "sum-2", None, "sum-3"):
        world.mend(world.annotate(box, restart_on=checksum))
        evictions.append(world.evictions)
    assert evictions == [0, 1, 1, 1]


def test_only_data_that_the_pod_uses_restarts_it(world):
    settings = world.add(config_map(level="info", other="1"))
    world.running(reading("configMap"), on_config_change="restart")
    world.patch(settings, {"metadata": {"labels": {"a": "b"}}, "data": {"other": "2"}})
    assert (rounds(world)["box"].drift.state, world.evictions) == ("UpToDate", 0)
    world.patch(settings, {"data": {"level": "debug"}})
    assert (rounds(world)["box"].drift.state, world.evictions) == ("UpToDate", 1)
    assert "ConfigMap/settings changed" in " ".join(each["message"] for each in world.events())


def test_an_approval_of_one_rotation_does_not_pass_the_next(world):
    settings = world.add(config_map(level="info"))
    world.running(reading("configMap"), on_config_change="report")
    world.patch(settings, {"data": {"level": "debug"}})
    assert (rounds(world)["box"].drift.reason, world.evictions) == ("mode", 0)
    assert "approved: ConfigMap/settings changed" in world.cli("approve", "-n", world.ns, admin=True).stdout
    assert (rounds(world)["box"].drift.state, world.evictions) == ("UpToDate", 1)
    world.patch(settings, {"data": {"level": "trace"}})
    assert (rounds(world)["box"].drift.reason, world.evictions) == ("mode", 1)


def test_a_missing_object_holds_the_restart_until_it_is_back(world):
    settings = world.add(config_map(level="info"))
    box = world.running(reading("configMap"), on_config_change="restart")
    world.delete(settings)
    world.edit(box, scenarios.NEW)
    assert (rounds(world)["box"].drift.reason, world.evictions) == ("missing-config", 0)
    world.add(config_map(level="info"))
    assert (rounds(world)["box"].drift.state, world.evictions) == ("UpToDate", 1)


def test_each_sweep_reads_a_shared_config_map_once(world):
    world.stand_ins, settings = scenarios.BOXES, world.add(config_map(level="info"))
    for number in range(8):
        world.add(reading("configMap", f"box-{number}"), on_config_change="restart")
    world.settle()

    def reads(**options):
        return sum("configmaps/settings" in call.path for call in world.calls_of(lambda: world.sweep(**options)))

    assert [reads(), reads()] == [1, 1]
    world.patch(settings, {"data": {"level": "debug"}})
    assert [reads(mode="report"), reads(mode="report")] == [1, 1]
    assert {each.drift.causes for each in world.sweep(mode="report").values()} == {("config",)}


def test_features_that_are_off_cost_no_call(world):
    world.add(config_map(level="info"))
    box = world.running(reading("configMap"))
    assert [call.path.split("/")[-2] for call in world.calls_of(lambda: world.event(box))] == ["sandboxes", "pods"]


def test_without_the_right_to_read_secrets_they_are_said_to_be_unchecked(world):
    token = world.add(secret(level="one"))
    box = world.running(reading("secret"), on_config_change="restart")
    world.patch(token, {"stringData": {"level": "two"}})
    assert rounds(world)["box"].drift.state == "Unknown"
    assert world.evictions == 0
    assert "its Secrets weren't checked" in world.verdict(box)["message"]
    seen = world.cli("status", "--exit-code", "-n", world.ns, admin=True)
    assert seen.returncode == 1
    assert "its Secrets weren't checked" in seen.stdout


def test_a_rotated_secret_restarts_its_pod_and_a_lost_key_is_first_sight(world):
    world.account(roles.rules_without())
    token = world.add(secret(level="hunter2"))
    box = world.running(reading("secret"), on_config_change="restart")
    world.patch(token, {"stringData": {"level": "hunter3"}})
    assert (rounds(world)["box"].drift.state, world.evictions) == ("UpToDate", 1)

    stored = json.dumps([world.get(box), world.pod("box"), world.events(), world.api.find(LEASE, world.ns)])
    for value in (b"hunter2", b"hunter3"):
        spellings = (value.decode(), base64.b64encode(value).decode(), hashlib.sha256(value).hexdigest()[:8])
        assert not any(each in stored for each in spellings)

    # The same value has another digest under another key, so the pod alone can't confirm a guess.
    def digests():
        return set(json.loads(annotations(world.pod("box"))["podmend.dev/baseline"])["digests"].values())

    before, key = digests(), world.api.get(LEASE, world.ns, "podmend-key")
    world.delete(key)
    assert (rounds(world)["box"].drift.state, world.evictions, digests() & before) == ("UpToDate", 1, set())
    world.patch(token, {"stringData": {"level": "hunter4"}})
    rounds(world)
    assert world.evictions == 2


def test_a_server_restarts_for_its_executors_configuration_and_not_for_the_operators(world):
    settings, connect = world.add(config_map(level="info")), samples.spark_connect("etl")
    connect["spec"]["executor"]["template"]["spec"]["containers"][0]["envFrom"] = [
        {"configMapRef": {"name": "settings"}},
        {"configMapRef": {"name": "etl-conf"}},
    ]
    world.running(connect, on_config_change="restart")
    world.patch(config_map("etl-conf"), {"data": {"added": "1"}})
    assert (rounds(world)["etl"].drift.state, world.evictions) == ("UpToDate", 0)
    world.patch(settings, {"data": {"level": "debug"}})
    assert (rounds(world)["etl"].drift.state, world.evictions) == ("UpToDate", 1)


@pytest.mark.parametrize(("kind", "pod_name"), [("Sandbox", "box"), ("SparkConnect", "etl-server")])
def test_a_failed_pod_is_recreated_only_where_that_is_asked_for(world, kind, pod_name):
    resource = world.running(scenarios.manifest(kind, scenarios.OLD))
    failed = uid(world.pod(pod_name))
    kubelet.fail(world.api, world.pod(pod_name))
    assert (world.mend(resource).readiness.reason, uid(world.pod(pod_name))) == ("failed", failed)
    assert world.mend(world.annotate(resource, on_failure="recreate")).readiness.state == "Ready"
    assert (uid(world.pod(pod_name)) != failed, world.evictions) == (True, 1)


def test_a_pod_that_keeps_failing_waits_ever_longer_and_is_given_up_after_five(world):
    world.stand_ins = scenarios.BOXES
    box = world.running(on_failure="recreate")
    for count, minutes in enumerate((0, 1, 2, 4, 8), 1):
        kubelet.fail(world.api, world.pod("box"))
        if minutes:
            world.event(box)
            world.later(minutes=minutes, seconds=-10)
            assert (world.event(box).drift.reason, world.evictions) == ("backoff", count - 1)
            world.later(seconds=11)
        world.mend(box)
        assert world.evictions == count
    kubelet.fail(world.api, world.pod("box"))
    drift = rounds(world, minutes=30)["box"].drift
    assert (drift.state, world.evictions, world.budget().slots) == ("Stuck", 5, ())
    assert "release" in world.cli("release", "-n", world.ns).stdout
    assert (rounds(world)["box"].readiness.state, world.evictions) == ("Ready", 6)


def test_an_application_is_submitted_again_once_and_within_the_budget(world):
    world.stand_ins = scenarios.APPLICATIONS
    world.settings |= {"max_restarts": 1, "min_ready": "1m", "mode": "report"}
    apps = [world.running(samples.spark_application(name, 1)) for name in ("one", "two")]
    first = [dig(app, "status", "submissionID") for app in apps]

    def resubmitted():
        return sum(dig(world.get(app), "status", "submissionID") not in first for app in apps)

    assert world.cli("restart", "sparkapp", "one", "two", "-n", world.ns, admin=True).returncode == 0
    reasons = {each.drift.reason for each in rounds(world, 3).values()}
    assert (reasons, resubmitted()) == ({"verifying", "budget"}, 1)
    rounds(world, 5, seconds=61)
    last = [dig(world.get(app), "status", "submissionID") for app in apps]
    assert ({each.readiness.state for each in rounds(world, minutes=11).values()}, resubmitted()) == ({"Ready"}, 2)
    assert [dig(world.get(app), "status", "submissionID") for app in apps] == last
    assert len(world.pods("spark-role=executor")) == 2
    assert ([world.get(app)["spec"] for app in apps], world.budget().slots) == ([app["spec"] for app in apps], ())
    told = json.loads(world.cli("explain", "sparkapp/one", "-n", world.ns, "-o", "json").stdout)
    assert [(each["remedy"], each["outcome"]) for each in told["restarts"]] == [("resubmit", "succeeded")]


def test_restart_says_which_edit_it_brings_and_what_holds_it(world):
    world.edit(world.running(mode="report", busy="true"), scenarios.NEW)
    said = " ".join(world.cli("restart", "sandbox/box", "-n", world.ns, "--dry-run").stdout.split())
    assert "a pending change: spec.podTemplate.spec.containers[agent].image; it is held: the resource is marked" in said
