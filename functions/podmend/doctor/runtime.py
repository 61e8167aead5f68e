"""Where the chart is installed: whether what it runs is alive. A dead podmend leaves its last verdicts standing."""

from collections.abc import Iterator
from datetime import timedelta

from podmend.cluster import lease
from podmend.cluster.installation import CRON_JOB, DEPLOYMENT, KNATIVE_SERVICE, LABEL
from podmend.kinds.registry import KINDS
from podmend.model.finding import Finding
from podmend.model.objects import Obj, condition, created, dig, name, owned_by
from podmend.model.reference import CONFIG_MAP, LEASE, ResourceType
from podmend.reconcile.run import Run

JOB = ResourceType("batch", ("v1",), "Job", "jobs")
SOURCE = ResourceType("sources.knative.dev", ("v1",), "ApiServerSource", "apiserversources", custom=True)
EVENTING = (
    ResourceType("eventing.knative.dev", ("v1",), "Broker", "brokers", custom=True),
    ResourceType("eventing.knative.dev", ("v1",), "Trigger", "triggers", custom=True),
    ResourceType("sources.knative.dev", ("v1",), "PingSource", "pingsources", custom=True),
    SOURCE,
)
RELAY_LEASE = "podmend-relay-chart"
_TIME_TO_START = timedelta(minutes=2)


def has_chart(run: Run) -> bool:
    """An installation with no ConfigMap was found by the chart's runtime."""
    config_map = run.api.get(CONFIG_MAP, run.cluster.home, "podmend")
    return dig(config_map, "metadata", "labels", LABEL) == "podmend" if config_map else run.cluster.installed


def findings(run: Run, notes: list[str]) -> Iterator[Finding]:
    """`notes` gets a line that says what was checked."""
    home = run.cluster.home
    if not has_chart(run):
        notes.append(f"runtime: the chart isn't installed in the namespace {home}")
        return
    for type_, check in ((DEPLOYMENT, _deployment), (CRON_JOB, _cron_job), (KNATIVE_SERVICE, _knative)):
        if found := run.api.get(type_, home, "podmend"):
            notes.append(f"runtime: {type_.qualified} {home}/podmend")
            yield from check(run, found)
            return
    yield _finding(f"the chart is installed in {home}, but its runtime is gone", "run helm upgrade")


def _finding(message: str, fix: str) -> Finding:
    return Finding(check="runtime", message=message, fix=fix)


def _look_at_pods(run: Run) -> str:
    return f"look for the cause with kubectl -n {run.cluster.home} describe pods -l {LABEL}=podmend, and in their logs"


def _deployment(run: Run, deployment: Obj) -> Iterator[Finding]:
    ready, wanted = dig(deployment, "status", "readyReplicas") or 0, deployment["spec"]["replicas"]
    if not wanted:
        yield _finding("podmend's Deployment is scaled to 0", "scale it up")
    elif ready < wanted:
        yield _finding(f"podmend's Deployment has {ready} of {wanted} replicas ready", _look_at_pods(run))
    else:
        # A ready pod only answers /healthz. The Lease shows that a relay also reaches the API server.
        held = run.api.get(LEASE, run.cluster.home, RELAY_LEASE)
        age = lease.held_for(held, run.api.now) if held else None
        if age is None or age.total_seconds() > lease.SECONDS:
            message = f"no relay renews the Lease {RELAY_LEASE}, so events may not reach podmend"
            yield _finding(message, f"a new leader takes up to {lease.SECONDS} s; after that, {_look_at_pods(run)}")


def _cron_job(run: Run, cron_job: Obj) -> Iterator[Finding]:
    if cron_job["spec"].get("suspend"):
        yield _finding("podmend's CronJob is suspended", "set its spec.suspend to false")
    jobs = [job for job in run.api.find(JOB, run.cluster.home) if owned_by(job, cron_job)]
    if not jobs:
        yield _finding("podmend's CronJob hasn't swept yet", f"wait for its schedule, {cron_job['spec']['schedule']}")
    for job in sorted(jobs, key=created, reverse=True):
        if dig(job, "status", "succeeded"):
            return
        if condition(job, "Failed").get("status") == "True":
            yield _finding(f"podmend's latest sweep, the Job {name(job)}, has failed", _look_at_pods(run))
            return
        if not dig(job, "status", "ready") and run.api.now - created(job) > _TIME_TO_START:
            yield _finding(f"podmend's latest sweep, the Job {name(job)}, doesn't start", _look_at_pods(run))
            return


def _knative(run: Run, service: Obj) -> Iterator[Finding]:
    home = run.cluster.home
    parts = {type_: run.api.find(type_, home, f"{LABEL}=podmend") for type_ in EVENTING}
    for type_, found in {KNATIVE_SERVICE: [service], **parts}.items():
        if not found and type_ != SOURCE:
            yield _finding(f"podmend has no {type_.kind}", "run helm upgrade")
        if unready := [name(each) for each in found if condition(each, "Ready").get("status") != "True"]:
            message = f"Knative's {type_.kind} {', '.join(unready)} isn't ready"
            yield _finding(message, f"look for the cause with kubectl -n {home} describe {type_.qualified}")
    for kind in run.policy.kinds:
        served = run.api.served(KINDS[kind].type)
        if served and f"podmend-{kind}" not in map(name, parts[SOURCE]):
            yield _finding(
                f"the kind {kind} has no ApiServerSource, so only the sweep notices its changes",
                f"run helm upgrade; the chart's version for this kind must be {' or '.join(served)}",
            )
