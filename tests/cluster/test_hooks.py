"""On a commit: the function and the Argo CD hooks, with no Knative."""

import json
import shutil

import pytest
import yaml

from podmend.argocd.tracking import INSTANCE_LABEL, TRACKING_ID
from podmend.local import kubelet, samples, stand_ins
from podmend.model.objects import annotations
from tests.support import tools
from tests.support.roles import rules_without

NEW, BAD = "example/agent:2.0", f"example/{kubelet.BAD_IMAGE}:1"


def tracked(world, name, app="data", by_label=False, **policy):
    box = samples.sandbox(name)
    if by_label:
        box["metadata"]["labels"] = {INSTANCE_LABEL: app}
    else:
        box["metadata"]["annotations"] = {TRACKING_ID: f"{app}:agents.x-k8s.io/Sandbox:{world.ns}/{name}"}
    made = world.add(box, **policy)
    world.settle()
    return made


def synced(world, *boxes, image=NEW):
    assert world.cli("hook", "presync", "--app", "data").returncode == 0
    for box in boxes:
        world.edit(box, image)


def postsync(world, *flags, **settings):
    with stand_ins.running(world.api, world.ns):
        return world.cli("hook", "postsync", "--app", "data", *flags, **settings)


def notification(tmp_path, app):
    """Argo CD renders the template with Go's templates and Sprig, and so does Helm."""
    data = yaml.safe_load((tools.ROOT / "gitops/argocd/notifications.yaml").read_text())["data"]
    body = yaml.safe_load(data["template.podmend-sync-succeeded"])["webhook"]["podmend"]["body"]
    (tmp_path / "templates").mkdir()
    shutil.copy(tools.ROOT / "infra/chart/Chart.yaml", tmp_path)
    (tmp_path / "values.yaml").write_text(json.dumps({"body": body, "app": app}))
    (tmp_path / "templates/a.yaml").write_text('body: {{ tpl .Values.body (dict "app" .Values.app) | quote }}')
    done = tools.run("helm", "template", tmp_path)
    assert done.returncode == 0, done.stderr
    headers = {each["name"]: each["value"] for each in yaml.safe_load(data["service.webhook.podmend"])["headers"]}
    headers["Authorization"] = headers["Authorization"].replace("$podmend-token", "s3cr3t")
    return yaml.safe_load(done.stdout)["body"].encode(), headers


@pytest.mark.parametrize(
    ("namespace", "app", "result"),
    [("argocd", "data", {"revision": "4f2a9c1"}), ("team", "team_data", {"revisions": ["4f2a9c1", "1.2"]})],
)
def test_argo_cds_notification_mends_that_application_and_is_cited(world, tmp_path, namespace, app, result):
    ours, theirs = tracked(world, "ours", app), tracked(world, "theirs", "other")
    world.sweep()
    for box in (ours, theirs):
        world.edit(box, NEW)
    status = {"operationState": {"finishedAt": "2026-01-01T00:00:00Z", "syncResult": result}}
    event = notification(tmp_path, {"metadata": {"name": "data", "namespace": namespace}, "status": status})
    assert world.serve("on_commit", token="s3cr3t").post(*event).status == 204
    assert [world.leaving(name) for name in ("ours", "theirs")] == [True, False]
    assert ["(revision 4f2a9c1" in each["message"] for each in world.events() if each["reason"] == "Evicted"] == [True]


def test_presync_stamps_and_never_evicts(world):
    tracked(world, "fresh")
    tracked(world, "theirs", "other")
    world.edit(tracked(world, "stale"), NEW)
    synced(world)
    assert ["podmend.dev/stamp" in annotations(pod) for pod in world.pods()] == [True, False, False]


def test_presync_fails_early_on_a_missing_right_or_a_refused_replacement(world):
    tracked(world, "box", window="0 0 29 2 *")
    coming = samples.sandbox("box")
    coming["spec"]["podTemplate"]["spec"]["serviceAccountName"] = "absent"
    done = world.cli("hook", "presync", "--app", "data", "-n", world.ns, "-f", "-", input=json.dumps(coming))
    assert (done.returncode, "service account that doesn't exist" in done.stderr) == (1, True)
    world.account(rules_without("pods/eviction"))
    done = world.cli("hook", "presync", "--app", "data")
    assert (done.returncode, "no right to create pods/eviction" in done.stderr) == (1, True)


def test_postsync_finds_both_kinds_of_tracking_and_waits_for_the_budget(world):
    boxes = [tracked(world, "a"), tracked(world, "b", by_label=True), tracked(world, "c")]
    synced(world, *boxes)
    done = postsync(world, max_restarts=1)
    assert done.returncode == 0, done.stderr
    assert [world.image(name) for name in "abc"] == [NEW] * 3


def test_postsync_times_out_with_the_cause_whatever_the_last_verdict_said(world):
    box = tracked(world, "box")
    synced(world, box, image=BAD)
    world.mend(box)
    world.annotate(box, readiness="Ready", observed_generation="1")
    done = postsync(world, "--timeout", "2s")
    assert (
        done.returncode,
        "timed out" in done.stderr,
        "box: the pod matches the spec; waiting for the pod: image pull" in done.stderr,
    ) == (1, True, True)


def test_postsync_fails_on_stuck_and_on_a_hold_unless_told_not_to(world):
    box = tracked(world, "box", busy="true")
    synced(world, box)
    assert [postsync(world, *flags).returncode for flags in ((), ("--no-fail-on-held",))] == [1, 0]
    world.annotate(box, busy=None)
    world.edit(box, serviceAccountName="absent")
    done = postsync(world)
    assert (done.returncode, "would be refused" in done.stderr) == (1, True)


def test_a_pause_stops_the_hook(world):
    synced(world, tracked(world, "box"))
    assert world.cli("pause").returncode == 0
    done = postsync(world, "--fail-on-held")
    assert (done.returncode, "paused" in done.stderr, world.evictions) == (1, True, 0)
    assert world.cli("resume").returncode == 0
    assert (postsync(world, "--fail-on-held").returncode, world.image()) == (0, NEW)


@pytest.mark.parametrize(("hook", "code"), [("presync", 0), ("postsync", 1)])
def test_only_presync_passes_an_application_that_matches_nothing(world, hook, code):
    done = world.cli("hook", hook, "--app", "typo")
    assert done.returncode == code
    assert "belongs to the application typo" in done.stderr
