"""What holds a restart, and that it proceeds once the hold ends."""

import json
from datetime import timedelta

import pytest

from podmend.local import samples
from podmend.model.objects import annotations
from podmend.model.reference import LEASE

NEW = "example/agent:2.0"


def config_map(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "podmend"}, "data": data}


@pytest.mark.parametrize(
    ("policy", "state", "words"),
    [
        ({"mode": " Report "}, "Drifted", "report mode"),
        ({"busy": "TRUE"}, "Held", "marked busy"),
        ({"window": "0 0 29 2 *"}, "Held", "outside the window"),
        ({"mode": "enforced"}, "Held", "podmend.dev/mode must be enforce, report or off"),
        ({"ready_timeout": "soon"}, "Held", "podmend.dev/ready-timeout must be a duration"),
    ],
)
def test_a_held_resource_says_why_and_proceeds_on_the_first_sweep_after(world, policy, state, words):
    box = world.running(**policy)
    world.edit(box, NEW)
    world.event(box)
    assert (world.verdict(box)["drift"], world.evictions) == (state, 0)
    assert words in world.verdict(box)["message"]
    assert [call for call in world.calls_of(world.sweep) if call.method != "GET"] == []
    world.annotate(box, **dict.fromkeys(policy))
    world.sweep()
    assert world.evictions == 1


def test_a_busy_pod_holds_its_restart(world):
    box = world.running()
    world.annotate(world.pod("box"), busy="true")
    world.edit(box, NEW)
    assert (world.event(box).drift.reason, world.evictions) == ("busy", 0)


def test_a_window_opens_by_the_api_servers_clock(world):
    opening = world.api.now + timedelta(hours=5)
    box = world.running(window=f"{opening.minute} {opening.hour} * * *", window_duration="30m")
    world.edit(box, NEW)
    assert world.sweep()["box"].drift.reason == "window"
    world.later(hours=5, minutes=10)
    assert world.sweep()["box"].drift.state == "Restarting"


def test_an_annotation_overrides_a_variable_which_overrides_the_config_map(world):
    world.use_defaults()
    world.add(config_map(mode="off"))
    box = world.running(mode="report")
    world.annotate(box, mode=None)
    world.edit(box, NEW)
    assert world.writes_of(lambda: world.event(box)) == []
    world.annotate(box, mode="report")
    assert world.event(box, mode="enforce").drift.state == "Drifted"
    world.annotate(box, mode=None)
    assert world.event(box, mode="enforce").drift.state == "Restarting"


@pytest.mark.parametrize(
    "settings", [{"mode": "off"}, {"dry_run": "true"}, {"namespaces": "elsewhere"}, {"kinds": "sparkconnect"}]
)
def test_nothing_is_written_when_podmend_is_told_not_to(world, settings):
    box = world.running()
    world.edit(box, NEW)
    world.add(samples.sandbox("unseen"))
    world.settle()
    assert world.writes_of(lambda: (world.event(box, **settings), world.sweep(**settings))) == []


def test_report_mode_writes_no_lease(world):
    box = world.running(mode="report")
    world.edit(box, NEW)
    world.event(box)
    assert world.api.find(LEASE, world.ns) == []


@pytest.mark.parametrize("policy", [{"mode": "report"}, {"window": "0 0 29 2 *"}])
def test_approve_lets_one_revision_through(world, policy):
    box = world.running(**policy)
    world.edit(box, NEW)
    assert world.cli("approve", "sandbox/box", "-n", world.ns).returncode == 0
    assert (world.mend(box).drift.state, world.image()) == ("UpToDate", NEW)
    world.edit(box, "example/agent:3.0")
    world.event(box)
    assert world.evictions == 1


@pytest.mark.parametrize("home", [None, "not-installed"])
def test_pause_stops_a_running_replica_at_once(world, home):
    world.settings["home"] = home or world.ns
    box, app = world.running(mode="enforce"), world.running(samples.spark_application("app"))
    assert world.cli("pause").stdout.startswith("Paused in")
    world.edit(box, NEW)
    world.patch(app, {"status": {"executorState": samples.gone_executors("app", 10, 300)}}, "status")
    results = world.sweep()
    assert (results["box"].drift.reason, results["box"].actions, results["app"].actions) == ("paused", (), ())
    assert world.cli("resume").stdout.startswith("Resumed")
    assert [action.verb for result in world.sweep().values() for action in result.actions] == ["evict", "prune"]


def test_plan_judges_a_manifest_before_it_is_applied_and_writes_nothing(world):
    world.add(samples.sandbox("box"))
    world.settle()

    def plan(manifest, **settings):
        done = world.cli("plan", "-f", "-", "-n", world.ns, "-o", "json", input=json.dumps(manifest), **settings)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["results"][0]

    changed, respelled = samples.sandbox("box", NEW), samples.sandbox("box")
    respelled["spec"]["podTemplate"]["spec"]["restartPolicy"] = "Always"
    result = plan(changed)
    assert result["drift"]["fields"] == ["spec.podTemplate.spec.containers[agent].image"]
    assert (result["drift"]["state"], result["actions"]) == (
        "Drifted",
        [{"verb": "evict", "target": "Pod/box", "done": False}],
    )
    assert (plan(respelled)["drift"]["state"], plan(samples.sandbox("other"))["change"]) == ("UpToDate", "created")
    held = plan(changed, mode="report")
    assert (held["change"], held["actions"], plan(respelled)["change"]) == ("restart", [], "none")
    assert [call for call in world.proxy.calls if call.writes] == []
    assert annotations(world.pod("box")) == {}


def test_a_command_warns_of_settings_that_it_ignores(world):
    assert f"there is no ConfigMap {world.ns}/podmend" in world.cli("plan", "-n", world.ns).stderr
    world.add({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "podmend"}, "data": {"Mode": "report"}})
    said = world.cli("plan", "-n", world.ns, moed="off", port="tcp://10.0.0.1:80", service_host="10.0.0.1").stderr
    assert [line for line in said.splitlines() if "Warning" in line or "no ConfigMap" in line] == [
        "Warning: the ConfigMap's key Mode is ignored: write mode",
        "Warning: the variable PODMEND_MOED is ignored: write PODMEND_MODE",
    ]


def test_plan_does_not_take_the_spark_webhooks_defaults_for_an_edit(world):
    manifest = samples.spark_application("app")
    world.patch(world.add(manifest), {"spec": {"restartPolicy": {"type": "Never"}, "driver": {"cores": 1}}})
    text = json.dumps(manifest) + json.dumps(samples.spark_application("other"))
    world.add(samples.spark_application("other", 5))
    results = json.loads(world.cli("plan", "-f", "-", "-n", world.ns, "-o", "json", input=text).stdout)["results"]
    assert [result["change"] for result in results] == ["none", "resubmit"]


def test_plan_needs_only_get_and_list_and_says_what_it_skipped(world):
    stamped, unseen = world.running(), world.add(samples.sandbox("unseen"))
    world.settle()
    for box in (stamped, unseen):
        world.edit(box, NEW)
    world.account(
        [{"apiGroups": ["", "agents.x-k8s.io"], "resources": ["pods", "sandboxes"], "verbs": ["get", "list"]}]
    )
    done = world.cli("plan", "sandbox", "-n", world.ns)
    assert done.returncode == 0, done.stderr
    assert [line.split()[1:3] for line in done.stdout.splitlines()[1:]] == [
        ["sandbox/box", "Drifted"],
        ["sandbox/unseen", "Unknown"],
    ]
    for check in (
        "the installed policy",
        "the dry run of the replacement",
        "the dry run of the eviction",
        "the check of the budget",
    ):
        assert f"Skipped {check}" in done.stderr
