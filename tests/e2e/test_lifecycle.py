"""An upgrade from an earlier release, and an uninstall."""

import json
import os

import pytest

from podmend.model.objects import dig, name
from tests.e2e.cluster import NEW, wait
from tests.support import released

pytestmark = pytest.mark.parametrize("runtime", ["runtime=deployment", "runtime=knative"])


def test_an_upgrade_restarts_nothing_and_finishes_the_rollout_that_it_meets(cluster, team, tmp_path, runtime):
    if not (old_image := os.environ.get("E2E_OLD_IMAGE")):
        pytest.skip(f"set E2E_OLD_IMAGE to an image built from the commit {released.COMMITS[-1]}")
    cluster.uninstall()
    cluster.install(runtime, chart=released.extract(released.COMMITS[-1], "infra/chart", tmp_path), image=old_image)
    settled, *rolling = team.fleet(4)
    # Their new pods are ready only once the test says so, so the first keeps the one slot through the upgrade.
    probe = {"exec": {"command": ["test", "-e", "/tmp/ready"]}, "periodSeconds": 1}
    team.edit(*rolling, env=NEW, readinessProbe=probe)
    wait(lambda: sorted(team.pods_of(*rolling)) == [1, 1, 2], "the old release to restart one")
    cluster.install(values="--reuse-values")
    wait(lambda: {pod["spec"]["containers"][0]["image"] for pod in cluster.replicas()} == {cluster.image}, "new pods")
    assert sorted(team.pods_of(*rolling)) == [1, 1, 2]

    def finished():
        for box in rolling:
            cluster.attempt("kubectl", "-n", team.ns, "exec", box, "--", "touch", "/tmp/ready")
        return all(team.runs(box, env=NEW) for box in rolling)

    wait(finished, "the rollout", 300)
    team.await_current(settled, *rolling)
    assert (team.pods_of(settled, *rolling), team.most_down) == ([1, 2, 2, 2], 1)


def traces(cluster):
    """The kinds of all objects whose metadata or conditions name podmend. Kubernetes' own Events expire."""
    types = cluster.run("kubectl", "api-resources", "--verbs=list,delete", "-o", "name").split()
    listed = ",".join(set(types) - {"events.events.k8s.io", "namespaces"})
    found = set()
    for obj in json.loads(cluster.run("kubectl", "get", listed, "-A", "-o", "json"))["items"]:
        marks = [name(obj), obj["metadata"].get("labels"), obj["metadata"].get("annotations")]
        marks = obj["source"] if obj["kind"] == "Event" else [*marks, dig(obj, "status", "conditions")]
        if "podmend" in json.dumps(marks):
            found.add(obj["kind"])
    return found


def test_an_uninstall_leaves_nothing_and_restarts_nothing(cluster, team, runtime):
    cluster.install(runtime, "policy.min-ready=0s")
    (box,) = team.fleet(1)
    team.edit(box, env=NEW)
    team.await_current(box, env=NEW)
    assert {"ClusterRole", "Deployment", "Event", "Lease", "Pod", "Sandbox"} <= traces(cluster)
    cluster.uninstall()
    assert (traces(cluster), team.pods_of(box), team.runs(box)) == (set(), [2], True)
