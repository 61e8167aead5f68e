"""A Namespace's policy, `locked`, and the emergency stop."""

import json

import pytest

from podmend.model.reference import EVENT, NAMESPACE
from tests.support import roles, scenarios
from tests.support.world import World

NEW, NEVER = scenarios.NEW, "0 0 29 2 *"


def set_policy(world, **policy):
    notes = {f"podmend.dev/{key.replace('_', '-')}": text for key, text in policy.items()}
    world.api.patch(NAMESPACE, "", world.ns, {"metadata": {"annotations": notes}})
    world.forget_settings()


def test_a_namespace_overrides_the_installation_and_a_resource_overrides_both_unless_it_is_locked(world):
    world.settings["mode"] = "report"
    box = world.edit(world.running(window=NEVER, min_ready="soon"), NEW)
    set_policy(world, mode="enforce", locked="min-ready")
    assert world.event(box).drift.reason == "window"
    set_policy(world, locked="min-ready,window")
    settings = json.loads(world.cli("explain", "sandbox/box", "-n", world.ns, "-o", "json").stdout)["settings"]
    sources = {each["name"]: each["source"] for each in settings}
    assert sources["mode"] == "the Namespace's annotation podmend.dev/mode"
    assert sources["window"] == "the default; locked, so its annotation is ignored"
    assert (world.mend(box).drift.state, world.evictions) == ("UpToDate", 1)


def test_a_namespace_lowers_its_own_share(world):
    world.stand_ins = scenarios.BOXES
    boxes = world.fleet(3)
    set_policy(world, max_restarts="1")
    for box in boxes:
        world.event(world.edit(box, NEW))
    assert (world.evictions, len(world.budget().waiters)) == (1, 2)


def test_past_a_locked_max_stale_no_annotation_holds_a_restart(world):
    set_policy(world, max_stale="1h", locked="max-stale")
    box = world.running(mode="off", window=NEVER, busy="true", notice="100h", max_stale="never", on_timeout="?")
    assert world.event(world.edit(box, NEW)).drift.reason == "policy"
    world.later(minutes=61)
    world.sweep()
    assert world.evictions == 1


def test_a_namespace_that_cannot_be_read_holds_its_own_resources(world):
    box = world.edit(world.running(), NEW)
    set_policy(world, mode="off")
    world.account(roles.rules_without("namespaces"))
    drift = world.event(box).drift
    assert drift.state == "Held"
    assert drift.reason == "rights"
    assert "no right to get namespaces" in world.cli("reconcile", "-n", world.ns).stdout
    assert world.evictions == 0
    assert "namespaces" in world.cli("doctor", "-n", world.ns).stdout


def test_one_who_only_looks_is_told_that_the_namespaces_policy_was_skipped(world):
    world.edit(world.running(), NEW)
    world.account(roles.rules_without("namespaces"))
    (result,) = json.loads(world.cli("plan", "-n", world.ns, "-o", "json").stdout)["results"]
    assert result["drift"]["state"] == "Drifted"
    assert [action["verb"] for action in result["actions"]] == ["unknown"]
    assert "the Namespace's policy can't be read" in result["skipped"][0]


@pytest.fixture
def home(plane):
    with World(plane) as home:
        home.add(scenarios.config_map("podmend", mode="enforce"))
        yield home


def test_a_pause_with_the_wrong_home_finds_the_installation_and_leaves_events(world, home):
    box = world.edit(world.running(), NEW)
    paused = world.cli("pause", admin=True, home="nowhere")
    assert (paused.stdout, f"installed in {home.ns}" in paused.stderr) == ("Paused in the whole cluster.\n", True)
    assert world.event(box, home=home.ns).drift.reason == "paused"
    assert "PAUSED in the whole cluster" in world.cli("status", "-n", world.ns, admin=True, home=home.ns).stdout
    assert world.cli("resume", admin=True, home="nowhere").stdout == "Resumed in the whole cluster.\n"
    assert world.mend(box, home=home.ns).drift.state == "UpToDate"
    assert {"Paused", "Resumed"} <= {each["reason"] for each in world.api.find(EVENT, home.ns)}


def test_a_pause_is_refused_where_it_cannot_tell_which_installation_is_meant(world, home):
    with World(world.plane) as second:
        config_map = second.add(scenarios.config_map("podmend"))
        done = world.cli("pause", admin=True, home="nowhere")
        second.delete(config_map)
    assert (done.returncode, done.stdout, home.ns in done.stderr, second.ns in done.stderr) == (2, "", True, True)


def test_a_pause_is_refused_to_one_who_cannot_look_for_the_installation(world, home):
    world.account(roles.rules_without())
    done = world.cli("pause")
    assert (done.returncode, done.stdout, "check PODMEND_HOME" in done.stderr) == (2, "", True)


def test_one_namespace_is_paused_and_the_others_go_on(world, home):
    world.settings |= {"home": home.ns, "namespaces": f"{world.ns},{home.ns}"}
    home.settings = world.settings
    ours, theirs = (each.edit(each.running(), NEW) for each in (world, home))
    assert world.cli("pause", f"namespace/{world.ns}").stdout == f"Paused in namespace {world.ns}.\n"
    assert (world.event(ours).drift.reason, home.mend(theirs).drift.state) == ("paused", "UpToDate")
    assert f"PAUSED in namespace {world.ns}" in world.cli("status", "-A").stdout
    assert f"podmend resume -n {world.ns}" in world.cli("resume").stderr
    assert world.event(ours).drift.reason == "paused"
    world.cli("resume", "namespace", world.ns)
    assert world.mend(ours).drift.state == "UpToDate"


def test_a_namespace_flag_narrows_pause_and_resume(world, home):
    world.settings["home"] = home.ns
    box = world.edit(world.running(), NEW)
    assert world.cli("pause", "-n", world.ns).stdout == f"Paused in namespace {world.ns}.\n"
    world.cli("pause")
    done = world.cli("resume", "-n", world.ns)
    assert done.stdout == f"Resumed in namespace {world.ns}.\n"
    assert done.returncode == 1
    assert "Still paused in the whole cluster" in done.stderr
    assert world.event(box).drift.reason == "paused"


def test_without_a_home_resume_ends_the_flag_of_the_namespace_that_it_names(world):
    world.settings["home"] = "not-installed"
    box = world.edit(world.running(), NEW)
    world.cli("pause")
    assert world.cli("resume", "-n", world.ns).stdout == f"Resumed in namespace {world.ns}.\n"
    assert world.event(box).drift.state == "Restarting"


def test_approve_fails_where_it_is_locked(world):
    set_policy(world, mode="report", locked="approve")
    world.edit(world.running(), NEW)
    done = world.cli("approve", "-n", world.ns)
    assert (done.returncode, "approve is locked" in done.stdout) == (1, True)
