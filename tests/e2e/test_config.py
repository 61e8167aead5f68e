"""`on-config-change`: a rotated value reaches the container, by one restart. Only a sweep notices a rotation."""

from podmend.model.reference import CONFIG_MAP, SECRET
from tests.e2e.cluster import HOME, wait

DATA = {CONFIG_MAP: "data", SECRET: "stringData"}


def store(team, type_):
    data = {"rotated": "first-value", "kept": "first-value"}
    team.api.create(type_, team.ns, {"metadata": {"name": "settings"}, DATA[type_]: data})


def rotate(team, type_):
    team.api.patch(type_, team.ns, "settings", {DATA[type_]: {"rotated": "second-value"}})


def reader(team, type_, key, drift="UpToDate"):
    """A Sandbox with this key in its variable VALUE."""
    source = {"secretKeyRef" if type_ == SECRET else "configMapKeyRef": {"name": "settings", "key": key}}
    box = f"{type_.kind.lower()}-{key}"
    team.add(team.sandbox(box, env=[{"name": "VALUE", "valueFrom": source}]), on_config_change="restart")
    wait(lambda: {"drift": drift, "readiness": "Ready"}.items() <= team.verdict(box).items(), f"{box} to be {drift}")
    return box


def values_after_restart(team, restarted, *others):
    wait(lambda: team.pods_of(restarted) == [2], "a sweep to notice")
    team.await_current(restarted)
    team.cluster.await_sweep()
    return [team.inside(box, "printenv", "VALUE").strip() for box in (restarted, *others)]


def test_a_rotated_config_map_restarts_its_reader_once_and_secrets_are_not_checked(cluster, team):
    cluster.install("runtime=deployment", "policy.min-ready=2s")
    store(team, CONFIG_MAP)
    store(team, SECRET)
    boxes = (
        reader(team, CONFIG_MAP, "rotated"),
        reader(team, CONFIG_MAP, "kept"),
        reader(team, SECRET, "rotated", "Unknown"),
    )
    rotate(team, SECRET)
    rotate(team, CONFIG_MAP)
    assert values_after_restart(team, *boxes) == ["second-value", "first-value", "first-value"]
    assert team.pods_of(*boxes) == [2, 1, 1]
    assert "its Secrets weren't checked" in team.verdict(boxes[2])["message"]


def test_with_read_secrets_a_rotated_secret_restarts_its_reader_once(cluster, team):
    cluster.install("runtime=deployment", "policy.min-ready=2s", "readSecrets=true")
    store(team, SECRET)
    boxes = reader(team, SECRET, "rotated"), reader(team, SECRET, "kept")
    rotate(team, SECRET)
    assert values_after_restart(team, *boxes) == ["second-value", "first-value"]
    assert team.pods_of(*boxes) == [2, 1]
    written = cluster.run("kubectl", "-n", team.ns, "get", "sandboxes,pods,leases,events", "-o", "json")
    log = cluster.run("kubectl", "-n", HOME, "logs", "deployment/podmend", "--all-containers")
    assert "Secret/settings changed" in written
    assert [value for value in ("first-value", "second-value") if value in written + log] == []
