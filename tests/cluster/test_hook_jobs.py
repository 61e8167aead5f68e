"""The PostSync Jobs in gitops/hooks: rendered by Helm as the manual says, and run as the chart's account."""

import json
import re
import shutil

from podmend.argocd.tracking import INSTANCE_LABEL
from podmend.local import kubelet, samples, stand_ins
from podmend.model.objects import annotations, uid
from tests.support import scenarios
from tests.support.tools import ROOT, objects, run


def rendered(folder, hook, commit):
    (folder / "templates").mkdir(exist_ok=True)
    shutil.copy(ROOT / "infra/chart/Chart.yaml", folder)
    (line,) = re.findall(r"`(podmend-revision: .*?)`", (ROOT / "docs/gitops.md").read_text())
    text = (ROOT / f"gitops/hooks/{hook}.yaml").read_text()
    (folder / "templates/hook.yaml").write_text(text.replace('podmend-revision: ""', line))
    (job,) = objects(run("helm", "template", folder, f"--set-string=revision={commit}").stdout)
    return job


def arguments(job):
    """As the kubelet expands them."""
    pod = job["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    (variable,) = (each for each in container["env"] if each["name"] == "REVISION")
    key = re.fullmatch(r"metadata.annotations\['(.*)'\]", variable["valueFrom"]["fieldRef"]["fieldPath"])[1]
    assert (job["metadata"]["namespace"], pod["spec"]["serviceAccountName"]) == ("podmend", "podmend")
    return [word.replace("$(REVISION)", annotations(pod)[key]) for word in container["args"]]


def test_a_sync_stops_at_its_canary_and_the_revert_mends_that(world, tmp_path):
    world.stand_ins, world.settings["mode"] = scenarios.BOXES, "report"
    boxes = [
        world.running(samples.sandbox(name) | {"metadata": {"name": name, "labels": {INSTANCE_LABEL: app}}})
        for name, app in (("canary", "data"), ("next", "data"), ("another", "other"))
    ]
    before = [uid(world.pod(name)) for name in ("next", "another")]

    def sync(hook, image, commit, edited=boxes, **settings):
        for box in edited:
            world.edit(box, image)
        with stand_ins.running(world.api, world.ns, world.stand_ins):
            return world.cli(*arguments(rendered(tmp_path, hook, commit)), **settings)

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
