"""Observations for the pure tests, built by the stand-ins' own pod builders."""

import copy
from datetime import UTC, datetime

from podmend.decide import policy as policies
from podmend.decide.plan import decide
from podmend.kinds.registry import KINDS, kind_of
from podmend.local import application_operator, connect_operator, kubelet, samples, sandbox_operator, spark_driver
from podmend.model.leases import AskBudget, AskLease, BudgetView
from podmend.model.objects import annotations, name, with_annotations
from podmend.model.observation import Observation
from podmend.model.purpose import ALL_JOBS, Work
from podmend.model.questions import AskDryRun, AskList, AskObject, DryRun, Need
from podmend.model.record import Phase, Record
from podmend.model.reference import SERVICE, Ref

NOW = datetime(2026, 6, 1, 12, tzinfo=UTC)
AT_ONCE = {"mode": "enforce", "min_ready": "0s", "max_restarts_per_namespace": "unlimited", "canary": "false"}
"""Most tests are about something else than the mode or the pace."""


_LEASE = "itsLease"
"""A test's resource carries its Lease along under this key."""


def stored(obj, **status):
    obj = copy.deepcopy(obj)
    fixed = {"namespace": "ns", "uid": f"uid-{name(obj)}", "resourceVersion": "1", "generation": 1}
    obj["metadata"] = fixed | {"creationTimestamp": "2026-06-01T00:00:00Z"} | obj["metadata"]
    return obj | ({"status": status} if status else {})


def started(pod):
    pod = stored(pod)
    for container in pod["spec"]["containers"]:
        container.setdefault("resources", {})
    return pod | {"status": kubelet.status(pod)}


def application(executors=3, state="RUNNING"):
    """The application, its driver and its executors, all ready."""
    app = stored(samples.spark_application("app", executors), applicationState={"state": state}, submissionID="s1")
    driver = started(application_operator.driver_pod(app, "s1"))
    return [app, driver, *(started(spark_driver.executor_pod(app, driver, number + 1)) for number in range(executors))]


def observe(resource, *pods, now=NOW, settings=(), jobs=ALL_JOBS, **fields):
    installed = tuple((key.replace("_", "-"), text, key) for key, text in (AT_ONCE | dict(settings)).items())
    policy, faults = policies.resolve(policies.with_resource(installed, annotations(resource)))
    ref = Ref(kind_of(resource["apiVersion"], resource["kind"]).name, "ns", name(resource))
    inherited, work = policies.resolve(installed), Work.of(jobs, KINDS[ref.kind].jobs)
    return Observation(ref, resource, now, policy, faults, pods, inherited, work=work, installed=inherited[0], **fields)


def sandbox(**policy):
    """A Sandbox and its pod, both settled."""
    box = stored(samples.sandbox("box"))
    box["metadata"]["annotations"] = {f"podmend.dev/{key.replace('_', '-')}": text for key, text in policy.items()}
    return settled(box, built(box))


def built(box, uid="uid-box-pod"):
    """The pod that the operator builds, ready. It has no `managedFields`."""
    pod = started(sandbox_operator.pod(box))
    pod["metadata"]["uid"] = uid
    return pod


def edited(box, image="example/agent:2.0", **pod_spec):
    box = copy.deepcopy(box)
    box["metadata"]["generation"] += 1
    box["spec"]["podTemplate"]["spec"]["containers"][0]["image"] = image
    box["spec"]["podTemplate"]["spec"] |= pod_spec
    return box


def _quiet_cluster(question, resource):
    """The answer of a cluster with no admission, no budget in use, and only what operators make."""
    if isinstance(question, AskObject) and question.type == SERVICE:
        return stored(connect_operator.service(resource))
    if isinstance(question, AskDryRun):
        return DryRun(pod=question.pod)
    return {AskBudget: BudgetView(), AskList: []}.get(type(question))


def planned(resource, *pods, answers=None, **fields):
    """`answers` overrides the quiet cluster's, by question or by its type."""
    answers, evidence = {AskLease: resource.get(_LEASE)} | (answers or {}), {}
    while True:
        try:
            return decide(observe(resource, *pods, evidence=evidence, **fields))
        except Need as need:
            for each in need.questions:
                evidence[each] = answers.get(each, answers.get(type(each), _quiet_cluster(each, resource)))


def settled(resource, *pods, **options):
    """The resource and its pods, after the plan's record and notes."""
    plan = planned(resource, *pods, **options)
    resource = resource if plan.record is None else recorded(resource, *plan.record.restarts)
    notes = {each.uid: annotations(each.body) for each in plan.notes if "metadata" in each.body}
    return [with_annotations(each, notes.get(each["metadata"]["uid"], {})) for each in (resource, *pods)]


def recorded(resource, *restarts):
    return resource | {_LEASE: {"metadata": {"annotations": {Record.key: Record(restarts=restarts).dump()}}}}


def record_of(resource):
    return Record.read(resource.get(_LEASE))


def begun(resource, step):
    """The resource once that restart's remedy has been applied, and before any verdict on it."""
    return recorded(resource, *step.earlier.restarts, step.restart.but(phase=Phase.REPLACING))
