"""Whether a pod matches its spec, with admission's part given as the answers of dry runs."""

import copy

import pytest

from podmend.local import connect_operator, samples
from podmend.model.objects import with_annotations
from podmend.model.questions import AskDryRun, DryRun
from tests.support.observations import built, edited, planned, sandbox, settled, started, stored

IMAGE = "spec.podTemplate.spec.containers[agent].image"
NO_DRY_RUN = {AskDryRun: DryRun()}


def sent_by_the_operator(pod, **fields):
    own = {'k:{"name":"agent"}': {".": {}, "f:name": {}, "f:image": {}}}
    spec = {"f:containers": own} | {f"f:{key}": {} for key in fields}
    pod["metadata"]["managedFields"] = [{"manager": "operator", "operation": "Update", "fieldsV1": {"f:spec": spec}}]
    pod["spec"] |= fields
    return pod


def unstamped(**fields):
    box = stored(samples.sandbox("box"))
    return box, sent_by_the_operator(built(box), **fields)


def admitted(pod, image):
    pod = copy.deepcopy(pod)
    pod["spec"]["containers"][0]["image"] = image
    return DryRun(pod=pod)


def drift(*scene, **options):
    found = planned(*scene, settings={"mode": "report"}, **options).result.drift
    return found.state, found.fields


def test_a_stamped_pod_is_stale_by_what_was_edited_unless_it_agrees_already():
    box, pod = sandbox()
    assert drift(edited(box), pod) == ("Drifted", (IMAGE,))
    assert drift(edited(box, "example/agent:1.0", restartPolicy="Always"), pod) == ("UpToDate", ())
    assert drift(edited(box), admitted(pod, "example/agent:2.0").pod) == ("UpToDate", ())
    assert drift(edited(box), pod, answers={AskDryRun: admitted(pod, "example/agent:1.0")}) == ("UpToDate", ())


@pytest.mark.parametrize(("others", "state"), [([], "UpToDate"), ([{"name": "b"}], "Drifted")])
def test_an_edit_that_turns_off_a_default_of_admission_counts_by_its_effect(others, state):
    box, pod = sandbox()
    pod["spec"]["imagePullSecrets"] = [{"name": "a"}, *others]
    assert drift(edited(box, "example/agent:1.0", imagePullSecrets=[{"name": "a"}]), pod)[0] == state


def test_an_unstamped_pod_is_compared_field_by_field():
    box, pod = unstamped()
    assert drift(box, pod) == drift(edited(box, "example/agent:1.0"), pod) == ("UpToDate", ())
    assert drift(edited(box), pod) == ("Drifted", (IMAGE,))
    assert drift(edited(box), pod, answers=NO_DRY_RUN) == ("Unknown", (IMAGE,))
    assert drift(edited(box), pod, answers={AskDryRun: admitted(pod, "example/agent:1.0")}) == ("UpToDate", ())


def test_a_removed_field_is_proof_without_a_dry_run():
    box, pod = unstamped(hostname="a")
    assert drift(edited(box, "example/agent:1.0"), pod, answers=NO_DRY_RUN) == (
        "Drifted",
        ("spec.podTemplate.spec.hostname",),
    )


@pytest.mark.parametrize(("again", "state"), [("mirror/a:1", "Drifted"), ("mirror/a:2", "Unknown")])
def test_a_value_that_admission_makes_anew_each_time_is_no_proof(again, state):
    box, pod = unstamped()
    answers = {AskDryRun: admitted(pod, "mirror/a:1"), AskDryRun(("again", "uid-box", 2), {}): admitted(pod, again)}
    assert drift(edited(box), pod, answers=answers)[0] == state


def test_without_managed_fields_an_extra_field_is_unknown():
    box = stored(samples.sandbox("box"))
    pod = built(box)
    pod["spec"]["hostname"] = "a"
    assert drift(edited(box, "example/agent:1.0"), pod)[0] == "Unknown"


def test_an_adopted_pod_that_differs_is_unknown():
    box, pod = unstamped(hostname="a")
    pod["metadata"]["creationTimestamp"] = "2020-01-01T00:00:00Z"
    assert drift(box, pod)[0] == "Unknown"


def test_a_remembered_difference_holds_but_is_checked_again_before_an_eviction():
    box, pod = sandbox()
    box, pod = settled(edited(box), pod, settings={"mode": "report"})
    agrees = {AskDryRun: admitted(pod, "example/agent:1.0")}
    assert (drift(box, pod, answers=agrees)[0], planned(box, pod, answers=agrees).result.drift.state) == (
        "Drifted",
        "UpToDate",
    )


def test_a_damaged_list_of_fields_leads_to_a_fresh_comparison():
    box, pod = sandbox()
    assert drift(edited(box), with_annotations(pod, {"podmend.dev/template-fields": "x"})) == ("Drifted", (IMAGE,))


def test_a_newer_field_of_a_sandbox_is_unknown_if_it_was_edited_or_may_have_been():
    box, pod = sandbox()
    newer = edited(box, "example/agent:1.0")
    newer["spec"]["isolation"] = "vm"
    assert drift(newer, pod) == ("Unknown", ("spec.isolation",))
    assert drift(newer, with_annotations(pod, {"podmend.dev/supplement": None}))[0] == "UpToDate"
    for time, state in (("2026-05-01T00:00:00Z", "UpToDate"), ("2026-06-01T01:00:00Z", "Unknown")):
        newer["metadata"]["managedFields"] = [{"time": time, "fieldsV1": {"f:spec": {"f:isolation": {}}}}]
        assert drift(newer, unstamped()[1])[0] == state


def server(**spec):
    connect = stored(samples.spark_connect("etl", 0))
    pod = started(connect_operator.server_pod(connect))
    pod["metadata"]["uid"] = "uid-server"
    own = {'k:{"name":"spark-kubernetes-driver"}': {"f:name": {}, "f:resources": {"f:requests": {"f:cpu": {}}}}}
    pod["metadata"]["managedFields"] = [{"fieldsV1": {"f:spec": {"f:containers": own, "f:serviceAccountName": {}}}}]
    pod["spec"] |= spec
    return connect, pod


def later(connect, **spec):
    return connect | {"metadata": connect["metadata"] | {"generation": 2}, "spec": connect["spec"] | spec}


def test_what_a_newer_operator_may_add_to_a_server_is_no_proof_at_first_sight():
    connect, pod = server(serviceAccountName="spark")
    assert drift(later(connect), pod) == ("Unknown", ("spec.server.template.spec.serviceAccountName",))
    connect, pod = server()
    connect["spec"]["server"]["coreRequest"] = "500m"
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "0.5"}}
    assert drift(later(connect), pod) == ("Unknown", ("spec.executor.template",))
    pod["spec"]["containers"][0]["args"] = []
    assert drift(later(connect), pod) == ("Unknown", ("spec",))


@pytest.mark.parametrize(("memory", "state"), [("524288k", "UpToDate"), ("512", "UpToDate"), ("1g", "Drifted")])
def test_sparks_sizes_count_by_value(memory, state):
    connect, pod = settled(*server())
    assert drift(later(connect, executor=connect["spec"]["executor"] | {"memory": memory}), pod)[0] == state
