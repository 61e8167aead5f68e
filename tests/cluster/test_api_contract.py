"""The simulation's API server in memory answers as the real one does. Each case runs against both."""

import itertools

import pytest

from podmend.cluster.api import Call
from podmend.local import samples
from podmend.local.types import SANDBOX, SPARK_APP
from podmend.model.errors import Conflict, Gone, NotInstalled, Refused, by_disruption_budget
from podmend.model.objects import annotations, dig, generation, managers, name, terminating, uid
from podmend.model.reference import (
    CONFIG_MAP,
    DISRUPTION_BUDGET,
    LEASE,
    NAMESPACE,
    POD,
    ResourceType,
)
from tests.simulation import server
from tests.simulation.clock import Clock
from tests.simulation.store import Store

_NUMBERS = itertools.count()
OTHER_UID = "00000000-1111-4222-8333-444444444444"


@pytest.fixture
def ns():
    return f"contract-{next(_NUMBERS)}"


@pytest.fixture(params=["memory", "real"])
def api(request, ns):
    if request.param == "real":
        plane = request.getfixturevalue("plane")
        plane.add_namespace(ns)
        return plane.api
    client = server.client(Store(Clock()))
    client.create(NAMESPACE, "", {"metadata": {"name": ns}})
    return client


def lease(called="lock"):
    return {"metadata": {"name": called}, "spec": {"holderIdentity": "first"}}


def pod(called="pod", labels=None, **spec):
    containers = [{"name": "main", "image": "example/agent:1.0"}]
    return {"metadata": {"name": called, "labels": labels or {}}, "spec": {"containers": containers, **spec}}


def running_pod(api, ns):
    api.create(POD, ns, pod(labels={"app": "one"}, nodeName="node"))
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return api.patch(POD, ns, "pod", {"status": status}, "status")


def evict(api, ns, pod_uid, dry_run=False):
    options = {"preconditions": {"uid": pod_uid}} | ({"dryRun": ["All"]} if dry_run else {})
    body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "pod"}, "deleteOptions": options}
    api.call(Call("create", POD, ns, "pod", "eviction", {"dryRun": dry_run and "All"}, body))


def version(obj):
    return obj["metadata"]["resourceVersion"]


def note(**meta):
    return {"metadata": {"annotations": {"note": "new"}, **meta}}


def test_a_missing_object_is_told_from_a_missing_type(api, ns):
    with pytest.raises(Gone):
        api.call(Call("get", SANDBOX, ns, "absent"))
    with pytest.raises(NotInstalled):
        api.call(Call("get", ResourceType("absent.example", ("v1",), "Absent", "absents", custom=True), ns, "absent"))


def test_discovery_names_a_served_type(api):
    assert api.served(SPARK_APP) == ["v1beta2"]


def test_nothing_is_created_twice_or_outside_a_namespace(api, ns):
    api.create(LEASE, ns, lease())
    with pytest.raises(Conflict):
        api.create(LEASE, ns, lease())
    with pytest.raises(Gone):
        api.create(LEASE, f"{ns}-absent", lease())


def test_only_the_first_of_two_updates_of_one_version_is_taken(api, ns):
    read = api.create(LEASE, ns, lease())
    api.replace(LEASE, read | {"spec": {"holderIdentity": "second"}})
    with pytest.raises(Conflict):
        api.replace(LEASE, read | {"spec": {"holderIdentity": "third"}})
    assert api.get(LEASE, ns, "lock")["spec"]["holderIdentity"] == "second"


def test_an_update_revives_a_deleted_lease_only_without_its_uid(api, ns):
    read = api.create(LEASE, ns, lease())
    api.delete(LEASE, ns, "lock", uid(read))
    with pytest.raises(Conflict):
        api.replace(LEASE, read)
    revived = api.replace(LEASE, lease() | {"metadata": {"name": "lock", "namespace": ns}})
    assert uid(revived) != uid(read)


def test_a_write_that_changes_nothing_keeps_the_version(api, ns):
    api.create(LEASE, ns, lease())
    written = api.patch(LEASE, ns, "lock", note())
    assert version(api.patch(LEASE, ns, "lock", note())) == version(written)
    assert version(api.replace(LEASE, written)) == version(written)


def test_a_patch_holds_only_for_its_uid_and_version(api, ns):
    read = api.create(SANDBOX, ns, samples.sandbox("box"))
    with pytest.raises(Conflict):
        api.patch(SANDBOX, ns, "box", note(uid=OTHER_UID))
    api.patch(SANDBOX, ns, "box", note(uid=uid(read), resourceVersion=version(read)))
    with pytest.raises(Conflict):
        api.patch(SANDBOX, ns, "box", {"metadata": {"labels": {"a": "b"}, "resourceVersion": version(read)}})


def test_null_in_a_patch_removes_only_that_key(api, ns):
    api.create(CONFIG_MAP, ns, {"metadata": {"name": "data"}, "data": {"a": "1", "b": "2"}})
    assert api.patch(CONFIG_MAP, ns, "data", {"data": {"a": None}})["data"] == {"b": "2"}


def test_only_an_edit_of_the_spec_raises_the_generation(api, ns):
    assert generation(api.create(SANDBOX, ns, samples.sandbox("box"))) == 1
    assert generation(api.patch(SANDBOX, ns, "box", note())) == 1
    assert generation(api.patch(SANDBOX, ns, "box", {"status": {"service": "box"}}, "status")) == 1
    assert generation(api.patch(SANDBOX, ns, "box", {"spec": samples.sandbox("box", "other:2")["spec"]})) == 2


def test_replacing_a_resource_wipes_its_annotations_and_keeps_its_uid_and_status(api, ns):
    api.create(SANDBOX, ns, samples.sandbox("box"))
    api.patch(SANDBOX, ns, "box", note())
    read = api.patch(SANDBOX, ns, "box", {"status": {"service": "box"}}, "status")
    meta = {"name": "box", "namespace": ns, "resourceVersion": version(read)}
    replaced = api.replace(SANDBOX, samples.sandbox("box") | {"metadata": meta})
    assert annotations(replaced) == {}
    assert uid(replaced) == uid(read)
    assert replaced["status"] == read["status"]
    assert generation(replaced) == 1


def test_the_status_and_the_rest_are_written_apart(api, ns):
    api.create(SANDBOX, ns, samples.sandbox("box"))
    both = note() | {"status": {"service": "box"}}
    assert annotations(api.patch(SANDBOX, ns, "box", both, "status")) == {}
    assert api.patch(SANDBOX, ns, "box", note() | {"status": {"service": "other"}})["status"]["service"] == "box"


def test_whoever_changes_a_field_of_the_spec_becomes_its_manager(api, ns):
    api.create(SPARK_APP, ns, samples.spark_application("job"))
    stopped = api.acting_as("first").patch(SPARK_APP, ns, "job", {"spec": {"suspend": True}})
    assert [each["manager"] for each in managers(stopped, "spec", "suspend")] == ["first"]
    resumed = api.acting_as("second").patch(SPARK_APP, ns, "job", {"spec": {"suspend": False}})
    assert [each["manager"] for each in managers(resumed, "spec", "suspend")] == ["second"]


def test_a_dry_run_of_a_pod_gets_defaults_and_stores_nothing(api, ns):
    answer = api.create(POD, ns, pod(), dry_run=True)
    assert answer["spec"]["restartPolicy"] == "Always"
    assert answer["spec"]["terminationGracePeriodSeconds"] == 30
    assert api.get(POD, ns, "pod") is None


def test_a_pods_creator_manages_its_containers(api, ns):
    made = api.acting_as("operator").create(POD, ns, pod())
    (entry,) = managers(made, "spec", "containers")
    assert entry["manager"] == "operator"
    assert dig(entry, "fieldsV1", "f:spec", "f:containers", 'k:{"name":"main"}', "f:image") == {}


@pytest.mark.parametrize(
    ("labels", "fields", "expected"),
    [("role", "", ["a", "b"]), ("role=x", "", ["a"]), ("role!=x", "", ["b", "c"]), ("", "metadata.name=c", ["c"])],
)
def test_a_list_is_selected_and_in_the_order_of_names(api, ns, labels, fields, expected):
    for called, own in (("c", {}), ("b", {"role": "y"}), ("a", {"role": "x"})):
        api.create(POD, ns, pod(called, own))
    assert [name(each) for each in api.find(POD, ns, labels, fields=fields)] == expected


def test_a_list_goes_on_where_its_page_ended(api, ns):
    for called in "abc":
        api.create(LEASE, ns, lease(called))
    first = api.call(Call("list", LEASE, ns, query={"limit": 2}))
    second = api.call(Call("list", LEASE, ns, query={"limit": 2, "continue": first["metadata"]["continue"]}))
    assert [name(each) for each in first["items"]] == ["a", "b"]
    assert [name(each) for each in second["items"]] == ["c"]
    assert not second["metadata"].get("continue")


def test_an_evicted_pod_terminates_and_a_dry_run_leaves_it(api, ns):
    running = running_pod(api, ns)
    evict(api, ns, uid(running), dry_run=True)
    assert not terminating(api.get(POD, ns, "pod"))
    evict(api, ns, uid(running))
    assert api.get(POD, ns, "pod")["metadata"]["deletionGracePeriodSeconds"] == 30


def test_a_pod_with_no_node_goes_at_once(api, ns):
    evict(api, ns, uid(api.create(POD, ns, pod())))
    assert api.get(POD, ns, "pod") is None


def test_another_uid_neither_evicts_nor_deletes(api, ns):
    running_pod(api, ns)
    with pytest.raises(Conflict):
        evict(api, ns, OTHER_UID)
    with pytest.raises(Conflict):
        api.delete(POD, ns, "pod", OTHER_UID)
    assert not terminating(api.get(POD, ns, "pod"))


@pytest.mark.parametrize("dry_run", [True, False])
def test_a_disruption_budget_refuses_the_eviction_of_its_last_pod(api, ns, dry_run):
    running = running_pod(api, ns)
    spec = {"selector": {"matchLabels": {"app": "one"}}, "minAvailable": 1}
    api.create(DISRUPTION_BUDGET, ns, {"metadata": {"name": "budget"}, "spec": spec})
    with pytest.raises(Refused) as refusal:
        evict(api, ns, uid(running), dry_run)
    assert refusal.value.status["code"] == 429
    assert by_disruption_budget(refusal.value.status["message"])
