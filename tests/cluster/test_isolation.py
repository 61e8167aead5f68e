"""One odd resource, or one refused write, harms no other."""

import base64
import json
import zlib

import pytest

from podmend.cluster import metrics
from podmend.events.parse import Ping
from podmend.local import samples, stand_ins
from podmend.local.processes import until
from podmend.model.objects import annotations
from tests.support import scenarios, tools
from tests.support.admission import denial

NEW = scenarios.NEW


def others_are_served(world):
    box = world.edit(world.get(samples.sandbox("box")), NEW)
    for command in ("plan", "reconcile"):
        done = world.cli(command, "-n", world.ns)
        assert (done.returncode, "internal error" in done.stdout + done.stderr) == (0, False), done.stderr
    assert world.verdict(box)["drift"] == "Restarting"
    return world.cli("doctor", "-n", world.ns, admin=True).stdout


@pytest.mark.parametrize("zone", ["__init__/x", "zoneinfo", "\x00", "x" * 5000, "a/" * 200])
def test_a_time_zone_that_is_none_holds_that_one_resource(world, zone):
    world.running()
    odd = world.edit(world.running(samples.sandbox("odd"), window_timezone=zone), NEW)
    assert f"Sandbox {world.ns}/odd" in others_are_served(world)
    assert (world.verdict(odd)["drift"], "window-timezone must be" in world.verdict(odd)["message"]) == ("Held", True)


@pytest.mark.parametrize("depth", [150, 1200])
def test_a_template_that_is_nested_too_deep_is_stuck_and_the_relay_goes_on(world, depth):
    world.running()
    world.stand_ins, odd = scenarios.BOXES, world.running(samples.spark_connect("odd"))
    world.relay(world.serve().url, "--sweep-interval=0")
    until(lambda: len(world.proxy.watches) == 8, "the watches")
    patch = '{"spec": {"server": {"template": ' + '{"a": ' * depth + "1" + "}" * (depth + 3)
    words = ("kubectl", "patch", "sparkconnect/odd", "-n", world.ns, "--type=merge", "-p", patch)
    assert tools.run(*words, kubeconfig=world.plane.kubeconfig).returncode == 0
    until(lambda: world.verdict(odd)["drift"] == "Stuck", "its verdict")
    assert "nested deeper than 100" in world.verdict(odd)["message"]
    later = world.add(samples.spark_connect("later"))
    until(lambda: world.verdict(later), "the next event of that watch")
    assert "[malformed]" in others_are_served(world)


def test_an_enormous_quantity_gets_a_verdict(world):
    box = world.running()
    world.edit(box, containers=[{"name": "agent", "image": NEW, "resources": {"limits": {"cpu": "1e99"}}}])
    assert world.mend(box).drift.state == "UpToDate"


def refusals(world):
    return metrics.REGISTRY.get_sample_value("podmend_refused_writes_total", {"kind": "sandbox", "namespace": world.ns})


@pytest.mark.parametrize("full", ["resource", "pod"])
def test_full_annotations_are_one_warning_a_metric_and_a_finding(world, full):
    world.running()
    odd = world.add(samples.sandbox("odd"))
    world.settle()
    world.patch(odd if full == "resource" else world.pod("odd"), {"metadata": {"annotations": {"a": "x" * 262_100}}})
    for _ in range(2):
        assert "annotations are full" in world.sweep()["odd"].error
    assert ([each["involvedObject"]["name"] for each in world.events("Warning")], refusals(world)) == (["odd"], 2)
    assert f"[refused] Sandbox {world.ns}/odd" in others_are_served(world)
    world.patch(odd if full == "resource" else world.pod("odd"), {"metadata": {"annotations": {"a": None}}})
    world.sweep()
    assert "[refused]" not in world.cli("doctor", "-n", world.ns, admin=True).stdout


def test_a_resource_that_admission_keeps_podmend_from_writing_answers_204_and_is_verified(world, dry_runs):
    world.settings |= {"max_restarts": 1, "min_ready": "1m"}
    odd, box = world.running(samples.sandbox("odd")), world.running()
    with denial(world, odd):
        for each in (odd, box):
            assert world.serve().changed(world.edit(each, NEW)).status == 204
        world.settle()
        world.sweep()
        assert (world.image("odd"), world.evictions) == (NEW, 1)
        world.later(seconds=61)
        world.sweep()
        assert world.evictions == 2
    assert [each["reason"] for each in world.events("Warning")] == ["WriteRefused"]


def test_a_replacement_that_cannot_be_stamped_still_waits_for_min_ready(world):
    world.settings |= {"max_restarts": 1, "min_ready": "1m"}
    odd, box = world.running(samples.sandbox("odd")), world.running()
    for each in (odd, box):
        world.serve().changed(world.edit(each, NEW))
    world.settle()
    world.patch(world.pod("odd"), {"metadata": {"annotations": {"a": "x" * 262_100}}})
    for _ in range(2):
        assert "annotations are full" in world.sweep()["odd"].error
    assert (world.image("odd"), world.evictions) == (NEW, 1)


def all_that_is_stored(world, resource):
    pods = [{key: text for key, text in annotations(pod).items() if key.startswith("podmend")} for pod in world.pods()]
    fields = [zlib.decompress(base64.b64decode(each["podmend.dev/template-fields"])).decode() for each in pods if each]
    planned = world.cli("plan", "-n", world.ns, "-o", "json").stdout
    conditions = world.get(resource)["status"].get("conditions")
    return json.dumps([world.verdict(resource), conditions, world.events(), pods, planned]), "".join(fields)


@pytest.mark.parametrize(
    "pod_spec",
    [
        {"containers": [{"name": "a", "env": [{"name": {"value": "S3CRET"}}]}]},
        {"containers": [{"name": "a", "ports": [{"containerPort": "S3CRET"}]}]},
        {"hostAliases": [{"ip": "10.83.67.82", "hostnames": ["a"]}]},
        {"hostAliases": [{"ip": "10.83.67.82", "hostnames": "S3CRET"}]},
        {"nodeSelector": {"a\x1b[2J\x9b": "S3CRET"}},
    ],
)
def test_no_value_and_no_control_character_is_stored_or_printed(world, pod_spec):
    connect = world.running(samples.spark_connect("etl", 0))
    assert world.event(world.patch(connect, {"spec": {"server": {"template": {"spec": pod_spec}}}})).drift.fields
    world.end_terminations()
    if world.pod("etl-server") is None:
        world.mend(connect)
    text, fields = all_that_is_stored(world, connect)
    assert [each for each in ("S3CRET", "10.83.67.82", "u001b", "u009b") if each in text] == []
    assert "10.83.67.82" not in fields


def test_an_edit_of_one_host_alias_restarts_the_pod_once(world):
    box = samples.sandbox("box")
    box["spec"]["podTemplate"]["spec"]["hostAliases"] = [{"ip": f"10.0.0.{n}", "hostnames": ["a"]} for n in (1, 2)]
    assert world.event(world.edit(world.running(box), dnsPolicy="ClusterFirst")).drift.state == "UpToDate"
    world.edit(box, hostAliases=[{"ip": f"10.0.0.{n}", "hostnames": ["a"]} for n in (1, 3)])
    assert (world.event(box).drift.fields, world.mend(box).drift.state) == (
        ("spec.podTemplate.spec.hostAliases",),
        "UpToDate",
    )


def test_what_is_stored_for_a_huge_edit_is_bounded(world):
    connect = world.running(samples.spark_connect("etl", 0), mode="report")
    world.patch(connect, {"spec": {"sparkConf": {f"spark.{number}.{'k' * 2000}": "v" for number in range(200)}}})
    result = world.event(connect)
    assert (result.error, result.drift.state) == (None, "Drifted")
    assert len(json.dumps([world.verdict(connect), annotations(world.pod("etl-server"))])) < 64 * 1024


def test_a_sweep_that_could_not_read_everything_is_not_counted(world):
    world.running()
    metrics.LAST_SWEEP.set(0)
    for failing in ("/pods?", "/leases"):
        world.proxy.fault = lambda call, failing=failing: 500 if failing in call.path else None
        assert (
            bool(world.send(Ping()).errors),
            metrics.REGISTRY.get_sample_value("podmend_last_sweep_timestamp_seconds"),
        ) == (True, 0)
    world.proxy.fault = lambda call: None
    world.sweep()
    assert metrics.REGISTRY.get_sample_value("podmend_last_sweep_timestamp_seconds")


def test_a_sweep_whose_listing_outlasts_its_time_still_makes_headway(world):
    boxes = [world.add(samples.sandbox(f"box-{number}")) for number in range(8)]
    world.settle()
    world.proxy.delay = lambda call: 2.5 * ("/sandboxes?" in call.path)
    world.send(Ping(), sweep_timeout="2s")
    assert sum("drift" in world.verdict(box) for box in boxes) > 1


def test_a_hook_reports_an_error_with_another_applications_slot(world):
    world.settings["max_restarts"] = 1
    ours = samples.sandbox("ours")
    ours["metadata"]["labels"] = {"app.kubernetes.io/instance": "data"}
    for box in (world.running(), world.running(ours)):
        world.event(world.edit(box, NEW))
    world.proxy.fault = lambda call: 500 if call.path.endswith("/sandboxes/box") else None
    with stand_ins.running(world.api, world.ns, scenarios.BOXES):
        done = world.cli("hook", "postsync", "--app", "data", "--timeout", "1s")
    assert (done.returncode, "the sync fails: the API server answered 500" in done.stderr) == (1, True)
