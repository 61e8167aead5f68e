"""With no function running: Argo CD's hook Jobs as they are in gitops/, and the chart's CronJob."""

import yaml

from podmend.argocd.tracking import INSTANCE_LABEL
from podmend.doctor.runtime import JOB
from podmend.model.objects import annotations, dig, name
from tests.e2e.cluster import HOME, NEW, wait
from tests.support.tools import ROOT


def hook(cluster, namespace, phase):
    """Runs it as Argo CD would. Returns whether it succeeded, and its log."""
    job = yaml.safe_load((ROOT / f"gitops/hooks/{phase}.yaml").read_text())
    job["spec"]["template"]["spec"]["containers"][0]["image"] = cluster.image
    cluster.run("kubectl", "-n", namespace, "delete", "job", name(job), "--ignore-not-found", "--cascade=foreground")
    cluster.api.create(JOB, namespace, job)

    def ended():
        status = cluster.api.get(JOB, namespace, name(job))["status"]
        return status if status.get("succeeded") or status.get("failed") else None

    succeeded = bool(dig(wait(ended, f"the {phase} hook"), "succeeded"))
    return succeeded, cluster.run("kubectl", "-n", namespace, "logs", f"job/{name(job)}")


def test_the_hooks_carry_a_sync_through_and_fail_one_that_crashes(cluster, team):
    cluster.install("runtime=cronjob", "schedule=0 0 29 2 *", "policy.min-ready=10s", f"hooks.namespaces={{{team.ns}}}")
    # No sweep runs here, so a pause makes the budget.
    cluster.run("podmend", "pause")
    cluster.run("podmend", "resume")
    for box in ("ours", "theirs"):
        made = team.sandbox(box)
        team.add(made | {"metadata": {"name": box, "labels": {INSTANCE_LABEL: "data" if box == "ours" else "other"}}})
    wait(lambda: team.runs("ours") and team.runs("theirs"), "the pods")
    succeeded, log = hook(cluster, team.ns, "presync")
    assert succeeded, log
    assert ["podmend.dev/stamp" in annotations(team.pod(box)) for box in ("ours", "theirs")] == [True, False]
    team.edit("ours", "theirs", env=NEW)
    succeeded, log = hook(cluster, team.ns, "postsync")
    assert (succeeded, team.runs("ours", env=NEW), team.pods_of("ours", "theirs")) == (True, True, [2, 1]), log
    team.edit("ours", command=["sh", "-c", "sleep 3; exit 1"])
    succeeded, log = hook(cluster, team.ns, "postsync")
    assert (succeeded, f"the sync fails: Sandbox {team.ns}/ours" in log) == (False, True), log


def test_the_cron_job_restarts_a_stale_pod(cluster, team):
    cluster.install("runtime=cronjob")
    (box,) = team.fleet(1)
    team.edit(box, env=NEW)
    wait(lambda: team.runs(box, env=NEW), "the next sweep")
    assert (team.pods_of(box), cluster.findings("--as", f"{HOME}/podmend")) == ([2], [])
