"""Safe with no setting, and losing one never lets more happen: the defaults, and finding the installation."""

import json

import pytest

from podmend.cli import cleanup
from podmend.cluster import settings
from podmend.cluster.installation import DEPLOYMENT
from podmend.events.parse import PING, Ping
from podmend.local import kubelet, stand_ins
from podmend.local.processes import until
from podmend.model.errors import Unavailable
from tests.support import install, roles, scenarios
from tests.support.tools import chart, objects
from tests.support.world import World

NEW = scenarios.NEW


def stale_fleet(world, size, image=NEW):
    world.use_defaults()
    world.stand_ins = scenarios.BOXES
    return [world.edit(box, image) for box in world.fleet(size)]


def from_chart(world, kind, *values):
    (obj,) = (each for each in objects(chart("runtime=deployment", *values)) if each["kind"] == kind)
    return world.add(obj | {"metadata": obj["metadata"] | {"namespace": world.ns}})


def test_with_no_setting_the_function_says_its_mode_and_a_sweep_evicts_nothing(world):
    stale_fleet(world, 3)
    podmend = world.serve()
    results = podmend.send(PING, {}, report=True).json()["results"]
    assert [each["drift"]["reason"] for each in results] == ["mode"] * 3
    assert world.evictions == 0
    first = json.loads(world.plane.processes.log(podmend.name).splitlines()[0])
    assert first["mode"] == "report"
    assert first["context"] == world.cluster().api.connection.context


def test_with_no_setting_a_rollout_rolls_out(world):
    boxes = stale_fleet(world, 2)
    with stand_ins.running(world.api, world.ns, world.stand_ins):
        done = world.cli("rollout", "-n", world.ns, "--min-ready=0s", "--yes")
    assert done.returncode == 0, done.stderr
    assert [world.image(box["metadata"]["name"]) for box in boxes] == [NEW, NEW]


def test_enforce_alone_keeps_the_share_and_waits_for_proof(world):
    stale_fleet(world, 7, f"example/{kubelet.CRASHING_IMAGE}")
    for _ in range(3):
        world.sweep(mode="enforce")
        world.settle()
    assert 1 <= world.evictions <= 5


@pytest.mark.parametrize("loss", ["missing", "empty"])
def test_an_installed_function_does_nothing_while_its_config_map_is_lost(world, loss):
    config_map = from_chart(world, "ConfigMap", "policy.locked=mode")
    world.annotate(*stale_fleet(world, 1), mode="enforce")
    if loss == "missing":
        world.delete(config_map)
    else:
        world.patch(config_map, {"data": None})
    podmend = world.serve(installed="true")
    assert world.writes_of(lambda: podmend.send(PING, {})) == []
    logged = [json.loads(line) for line in world.plane.processes.log(podmend.name).splitlines()]
    assert logged[-1]["level"] == "error"
    assert f"the ConfigMap {world.ns}/podmend is {loss}" in logged[-1]["error"]
    if loss == "empty":
        world.delete(config_map)
    from_chart(world, "ConfigMap", "policy.locked=mode")
    assert podmend.send(PING, {}).status == 204
    assert world.evictions == 0


def test_a_process_that_has_seen_a_config_map_holds_once_it_is_lost(world, monkeypatch):
    monkeypatch.setattr(settings, "_CACHE_SECONDS", 0)
    config_map = world.add(scenarios.config_map("podmend", locked="mode"))
    world.annotate(*stale_fleet(world, 1), mode="enforce")
    world.delete(config_map)
    with pytest.raises(settings.PolicyLost):
        world.send(Ping())
    assert world.evictions == 0


def test_the_commands_know_an_installation_that_has_lost_its_config_map(world):
    world.running()
    from_chart(world, "Deployment")
    for words, code in (("reconcile", 2), ("cleanup", 2), ("doctor", 1), ("status --exit-code", 1), ("pause", 0)):
        done = world.cli(*words.split(), "-n", world.ns, admin=True)
        assert done.returncode == code, words
        assert "podmend is missing" in done.stderr, words


@pytest.fixture
def ops(world):
    """A paused installation, whose home the commands aren't given."""
    with World(world.plane) as ops:
        ops.add(scenarios.config_map("podmend", mode="enforce"))
        stale_fleet(world, 1)
        assert ops.cli("pause").returncode == 0
        del world.settings["home"]
        yield ops


@pytest.mark.parametrize("admin", [True, False])
def test_a_command_keeps_to_the_installation_that_it_finds(world, ops, admin):
    done = world.cli("reconcile", "-n", world.ns, "-o", "json", admin=admin)
    assert [each["drift"]["reason"] for each in json.loads(done.stdout)["results"]] == ["paused"]
    assert f"installed in {ops.ns}" in done.stderr
    assert "PAUSED in the whole cluster" in world.cli("status", "-n", world.ns, admin=admin).stdout


def test_a_function_keeps_to_the_installation_that_it_finds(world, ops):
    (result,) = world.serve().send(PING, {}, report=True).json()["results"]
    assert result["drift"]["reason"] == "paused"


def test_a_command_that_may_not_search_acts_only_in_a_home_that_it_is_given(world, ops):
    account = world.account(roles.rules_without())
    head = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": account}}
    subjects = [{"kind": "ServiceAccount", "name": account, "namespace": world.ns}]
    role = {"kind": "Role", "name": "podmend-home"}
    install.create(world.api, head | {"kind": "RoleBinding", "roleRef": role, "subjects": subjects}, "podmend")
    until(lambda: "set PODMEND_HOME" in world.cli("reconcile", "-n", world.ns, mode="enforce").stderr, "the role")
    assert world.evictions == 0


def test_cleanup_is_refused_while_podmend_is_installed(world, ops):
    done = world.cli("cleanup", admin=True)
    assert done.returncode == 2
    assert "uninstall it first" in done.stderr
    assert world.sweep(home=ops.ns)["box-00"].drift.reason == "paused"
    assert world.cli("cleanup", "--dry-run", admin=True).returncode == 0


@pytest.fixture
def end_uninstall(world):
    """The chart's Deployment is terminating until this is called."""
    deployment = from_chart(world, "Deployment")
    world.patch(deployment, {"metadata": {"finalizers": ["example.com/pods-still-run"]}})
    world.api.delete(DEPLOYMENT, world.ns, "podmend", deployment["metadata"]["uid"])

    def end():
        if world.api.get(DEPLOYMENT, world.ns, "podmend"):
            world.api.patch(DEPLOYMENT, world.ns, "podmend", {"metadata": {"finalizers": None}})

    yield end
    end()


def test_cleanup_waits_for_an_uninstall_that_is_under_way(world, end_uninstall):
    def output():
        return world.plane.processes.log(f"cleanup-{world.ns}")

    world.start("cleanup", "-n", world.ns, "--kubeconfig", world.plane.kubeconfig)
    until(lambda: "Waiting for the uninstall to end" in output(), "the wait")
    end_uninstall()
    until(lambda: "Nothing to clean up" in output(), "the clean-up")


def test_cleanup_gives_up_on_an_uninstall_that_hangs(world, end_uninstall, monkeypatch):
    monkeypatch.setattr(cleanup, "_UNINSTALL_SECONDS", 0)
    with pytest.raises(Unavailable, match="still terminating"):
        cleanup.cleanup(namespace=[world.ns], kubeconfig=str(world.plane.kubeconfig))


def test_an_administrators_doctor_checks_the_rights_of_the_charts_account(world):
    from_chart(world, "ConfigMap")
    done = world.cli("doctor", "-n", world.ns, admin=True)
    assert f"system:serviceaccount:{world.ns}:podmend has no right to create pods/eviction" in done.stdout
