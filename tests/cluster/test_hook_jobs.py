"""The Jobs in gitops/hooks: rendered by Helm as the manual says, and run as the hooks' account."""

import json
import re
import shutil
from contextlib import contextmanager

import pytest

from podmend.argocd.tracking import INSTANCE_LABEL
from podmend.cluster import budget
from podmend.cluster.access import denied
from podmend.cluster.settings import Cluster
from podmend.kinds import rights
from podmend.kinds.registry import KINDS
from podmend.local import kubelet, samples, stand_ins
from podmend.model.errors import Refused
from podmend.model.objects import annotations, name, uid
from podmend.model.reference import LEASE, POD
from tests.support import scenarios
from tests.support.tools import ROOT, chart, objects, run
from tests.support.world import World


def rendered(folder, hook, commit):
    (folder / "templates").mkdir(exist_ok=True)
    shutil.copy(ROOT / "infra/chart/Chart.yaml", folder)
    (line,) = re.findall(r"`(podmend-revision: .*?)`", (ROOT / "docs/gitops.md").read_text())
    text = (ROOT / f"gitops/hooks/{hook}.yaml").read_text()
    (folder / "templates/hook.yaml").write_text(text.replace('podmend-revision: ""', line))
    (job,) = objects(run("helm", "template", folder, f"--set-string=revision={commit}").stdout)
    return job


def process(world, job):
    """Its arguments and settings, as the kubelet expands them."""
    pod = job["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    fields = {f"metadata.annotations['{key}']": text for key, text in annotations(pod).items()}
    fields["metadata.namespace"] = world.ns
    env = {
        each["name"]: each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
        for each in container["env"]
    }
    assert "namespace" not in job["metadata"]
    assert pod["spec"]["serviceAccountName"] == "podmend-hook"
    revision = env.pop("REVISION", "")
    settings = {name.removeprefix("PODMEND_").lower(): text for name, text in env.items() if name != "PODMEND_HOME"}
    return [word.replace("$(REVISION)", revision) for word in container["args"]], settings


@pytest.fixture
def home(world):
    """An installation with a budget, whose chart lists the test's namespace for hooks."""
    with World(world.plane) as home:
        home.add(scenarios.config_map("podmend", mode="report"))
        world.settings["home"] = home.ns
        for obj in objects(chart(f"hooks.namespaces={{{world.ns}}}", version=world.plane.version)):
            if name(obj).startswith("podmend-hook"):
                place = home if obj["metadata"].pop("namespace") == "podmend" else world
                place.add(obj)
        for paused in (True, False):
            budget.set_paused(world.api, home.ns, "", paused)
        yield home


@contextmanager
def as_hook(world):
    controller, token = world.kubeconfig, world.plane.token_of(world.ns, "podmend-hook")
    world.kubeconfig = world.plane.write_kubeconfig(f"hook-{world.ns}", token, world.proxy.url)
    try:
        yield Cluster({}, str(world.kubeconfig)).api
    finally:
        world.kubeconfig = controller


def run_hook(world, job, **settings):
    words, own = process(world, job)
    with as_hook(world), stand_ins.running(world.api, world.ns, world.stand_ins):
        return world.cli(*words, **own, **settings)


def test_a_sync_stops_at_its_canary_and_the_revert_mends_that(world, home, tmp_path):
    world.stand_ins, world.settings["mode"] = scenarios.BOXES, "report"
    boxes = [
        world.running(samples.sandbox(name) | {"metadata": {"name": name, "labels": {INSTANCE_LABEL: app}}})
        for name, app in (("canary", "data"), ("next", "data"), ("another", "other"))
    ]
    before = [uid(world.pod(name)) for name in ("next", "another")]

    def sync(hook, image, commit, edited=boxes, **settings):
        for box in edited:
            world.edit(box, image)
        return run_hook(world, rendered(tmp_path, hook, commit), **settings)

    assert sync("presync", None, "", ()).returncode == 0
    for commit in ("aaaaaaa", ""):  # The second is a retry, and shows that the annotation may stay empty.
        done = sync("rollout", f"example/{kubelet.CRASHING_IMAGE}", commit, min_ready="1m")
        assert (done.returncode, "failed at step 1" in done.stdout + done.stderr, world.evictions) == (1, True, 1)
    done = sync("rollout", "example/agent:1.0", "bbbbbbb", boxes[:2])
    assert (done.returncode, world.image("canary")) == (0, "example/agent:1.0"), done.stderr
    world.annotate(boxes[0], mode="enforce")
    assert sync("postsync", scenarios.NEW, "1234567", boxes[:1]).returncode == 0
    story = json.loads(world.cli("explain", "sandbox/canary", "-n", world.ns, "-o", "json").stdout)
    assert [each.get("commit") for each in story["restarts"]] == ["1234567", "bbbbbbb", "aaaaaaa"]
    assert [uid(world.pod(name)) for name in ("next", "another")] == before


def test_the_hooks_account_has_its_own_namespace_and_no_other(world, home):
    with as_hook(world) as api:
        for right in rights.needed(KINDS.values(), "pod"):
            assert denied(api, right, "default") == right.verbs
            assert denied(api, right, home.ns) == right.verbs
    done = world.cli("doctor", "-n", world.ns, "--as", f"{world.ns}/podmend-hook", admin=True)
    assert done.returncode == 0, done.stdout


def test_the_guard_keeps_a_hook_from_the_pauses_and_from_real_pods(world, home, dry_runs):
    box = world.running()
    budget.set_paused(world.api, home.ns, "", True)
    lease = budget.set_paused(world.api, home.ns, "", True, "other").lease
    owned = {"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "b"}]}
    with as_hook(world) as api:
        api.get(LEASE, home.ns, budget.NAME)
        writes = (
            lambda: budget.set_paused(api, home.ns, "", False),
            lambda: budget.set_paused(api, home.ns, "", False, "other"),
            lambda: budget.set_paused(api, home.ns, "", True, "third"),
            lambda: api.replace(LEASE, lease | {"metadata": lease["metadata"] | owned}),
            lambda: api.create(LEASE, world.ns, {"metadata": {"name": budget.NAME}}),
            lambda: api.create(POD, world.ns, {"metadata": {"name": "a"}, "spec": box["spec"]["podTemplate"]["spec"]}),
        )
        for write in writes:
            with pytest.raises(Refused) as refused:
                write()
            assert "denied request: podmend" in refused.value.status["message"]


def test_a_hook_waits_for_a_slot_that_another_team_holds(world, home, tmp_path):
    home.settings |= {"max_restarts": 1}
    home.event(home.edit(home.running(), scenarios.NEW))
    box = samples.sandbox("box") | {"metadata": {"name": "box", "labels": {INSTANCE_LABEL: "data"}}}
    world.edit(world.running(box), scenarios.NEW)
    words, own = process(world, rendered(tmp_path, "postsync", ""))
    with as_hook(world):
        done = world.cli(*words, "--timeout=1s", **own, max_restarts=1)
    assert "waiting for the restart budget" in done.stderr
    assert "no right" not in done.stderr
    assert world.evictions == 0
