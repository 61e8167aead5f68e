"""Operators that are newer than podmend, and edits that change no pod."""

import re
import shlex

import pytest

from podmend.local import connect_operator, samples, sandbox_operator
from podmend.local.control_plane import CRD
from podmend.local.processes import until
from podmend.local.types import SANDBOX, SPARK_CONNECT
from podmend.model.objects import annotations, dig
from podmend.model.reference import POD
from tests.support.install import installed
from tests.support.world import World


@pytest.fixture(scope="module")
def plane():
    """Its CRDs have fields that podmend doesn't know."""
    with installed() as plane:
        for type_, parent, field in ((SPARK_CONNECT, "executor", "coreRequest"), (SANDBOX, "", "isolation")):
            crd = plane.api.get(CRD, "", type_.qualified)
            spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
            if fields := dig(spec, "properties", *([parent, "properties"] if parent else [])):
                fields[field] = {"type": "string"}
                plane.api.replace(CRD, crd)
        with World(plane) as world:
            connect, box = world.add(samples.spark_connect("a")), world.add(samples.sandbox("a"))
            until(lambda: "coreRequest" in core_request(world, connect, "1")["spec"]["executor"], "the new field")
            until(lambda: "isolation" in world.patch(box, {"spec": {"isolation": "a"}})["spec"], "the new field")
        yield plane


def core_request(world, connect, value):
    return world.patch(connect, {"spec": {"executor": {"coreRequest": value}}})


def separate_items(pod):
    server = pod["spec"]["containers"][0]
    line = re.sub(r"=\$\(host=.*?fi\)", "=$(POD_IP)", server["args"][0])
    server["args"] = ['exec "$@"', "--", *shlex.split(line)]


def flags_elsewhere(pod):
    pod["spec"]["containers"][0] |= {"command": ["/opt/start"], "args": ["--properties-file", "/etc/spark.conf"]}


def with_a_scheduler_of_its_own(pod):
    pod["spec"]["schedulerName"] = "the-operators-choice"


@pytest.fixture
def newer(monkeypatch):
    def install(change):
        def server_pod(connect, build=connect_operator.server_pod):
            change(pod := build(connect))
            return pod

        monkeypatch.setattr(connect_operator, "server_pod", server_pod)

    return install


def connect_with(**spec):
    connect = samples.spark_connect("etl", 0)
    return connect | {"spec": connect["spec"] | {"sparkConf": {"spark.a": "it's --conf b=c"}} | spec}


def unstamped(world, connect):
    world.add(connect)
    world.settle()
    return world.patch(connect, {"spec": {"sparkVersion": "4.0.1"}})


@pytest.mark.parametrize(("change", "state"), [(separate_items, "UpToDate"), (flags_elsewhere, "Unknown")])
def test_an_unstamped_server_is_not_restarted_for_how_its_flags_are_passed(world, dry_runs, newer, change, state):
    newer(change)
    assert (world.mend(unstamped(world, connect_with())).drift.state, world.evictions) == (state, 0)


@pytest.mark.parametrize("change", [separate_items, flags_elsewhere, with_a_scheduler_of_its_own])
def test_a_stamped_server_restarts_once_for_a_removed_flag_whatever_its_operator_adds(world, newer, change):
    newer(change)
    connect = world.running(connect_with())
    world.patch(connect, {"spec": {"sparkConf": None}})
    assert world.event(connect).drift.fields == ("spec.sparkConf[spark.a]",)
    for _ in range(2):
        result = world.mend(connect)
    assert (result.drift.state, world.evictions) == ("UpToDate", 1)


def test_a_pod_that_someone_else_replaced_is_not_restarted_for_what_its_operator_adds(world, newer):
    newer(with_a_scheduler_of_its_own)
    connect = world.running(connect_with())
    world.event(world.patch(connect, {"spec": {"sparkVersion": "4.0.1"}}))
    world.delete(world.pod("etl-server"))
    world.settle()
    assert (world.event(connect).drift.state, world.evictions) == ("UpToDate", 0)


def test_each_edit_of_a_field_that_only_the_crd_knows_restarts_a_server_once(world):
    connect = world.running(connect_with())
    for count, value in enumerate(("500m", "1", None), 1):
        assert world.event(core_request(world, connect, value)).drift.fields == ("spec.executor.coreRequest",)
        assert (world.mend(connect).drift.state, world.evictions) == ("UpToDate", count)


def test_an_approval_does_not_pass_a_later_edit_of_such_a_field(world):
    connect = world.running(connect_with(), mode="report")
    world.annotate(connect, approve=world.event(core_request(world, connect, "1")).drift.hash)
    assert (world.event(core_request(world, connect, "2")).drift.reason, world.evictions) == ("mode", 0)


def test_such_a_field_in_a_sandbox_is_unknown_until_approved_and_hides_no_other_edit(world):
    box = world.running()
    drift = world.event(world.patch(box, {"spec": {"isolation": "vm"}})).drift
    assert (drift.state, drift.fields, world.evictions) == ("Unknown", ("spec.isolation",), 0)
    world.annotate(box, approve=drift.hash)
    assert (world.mend(box).drift.state, world.evictions) == ("UpToDate", 1)
    world.patch(box, {"spec": {"isolation": "none"}})
    assert (world.mend(world.edit(box, "example/agent:2.0")).drift.state, world.evictions) == ("UpToDate", 2)


def test_an_older_stamp_gains_the_new_evidence_with_no_restart(world):
    connect = world.running(connect_with(executor={"coreRequest": "1", "instances": 0}))
    released = {f"podmend.dev/{key}" for key in ("template-hash", "template-fields", "stamp")}
    newer_keys = annotations(world.pod("etl-server")).keys() - released
    world.patch(world.pod("etl-server"), {"metadata": {"annotations": dict.fromkeys(newer_keys)}})
    assert (world.sweep()["etl"].drift.state, world.evictions) == ("UpToDate", 0)
    assert world.event(core_request(world, connect, "2")).drift.state == "Restarting"


def executor_template(container=None, **pod):
    containers = [{"name": "spark-kubernetes-executor", **(container or {})}]
    return {"executor": {"template": {"spec": {"containers": containers, **pod}}}}


@pytest.mark.parametrize(
    ("edit", "word"),
    [
        ({"executor": {"memory": "524288K"}}, "same size"),
        ({"sparkConf": {"spark.executor.memoryOverhead": "1g"}}, "same size"),
        ({"sparkConf": {"spark.kubernetes.executor.label.team": "b"}}, "operator overrides"),
        (executor_template({"resources": {"limits": {"memory": "4Gi"}, "requests": {"cpu": 2}}}), "Spark overwrites"),
        (executor_template({"imagePullPolicy": "Always"}, hostname="a", restartPolicy="Never"), "Spark overwrites"),
    ],
)
@pytest.mark.parametrize("operator", [lambda pod: None, flags_elsewhere], ids=["today's", "newer"])
def test_an_edit_that_changes_no_pod_restarts_nothing_and_says_why(world, newer, operator, edit, word):
    newer(operator)
    connect = connect_with(sparkConf={"spark.executor.memoryOverhead": "1024"})
    connect["metadata"]["labels"] = {"team": "a"}
    world.patch(world.running(connect), {"spec": edit})
    for result in (world.mend(connect), world.sweep()["etl"]):
        assert (result.drift.state, word in result.message, world.evictions) == ("UpToDate", True, 0)


@pytest.mark.parametrize(
    "edit", [{"executor": {"memory": "513m"}}, executor_template({"resources": {"limits": {"cpu": 2}}})]
)
def test_an_edit_next_to_those_does_restart(world, edit):
    connect = world.running(connect_with())
    assert world.event(world.patch(connect, {"spec": edit})).drift.state == "Restarting"


def test_sizes_count_by_value_at_first_sight_too(world, dry_runs):
    connect = unstamped(world, connect_with(executor={"memory": "1g", "instances": 0}))
    assert world.event(world.patch(connect, {"spec": {"executor": {"memory": "1024m"}}})).drift.fields in (
        (),
        ("spec.executor.template",),
    )
    assert world.evictions == 0


def test_a_gate_that_is_removed_from_the_template_of_a_gated_pod_restarts_it(world, dry_runs):
    box = samples.sandbox("box")
    box["spec"]["podTemplate"]["spec"]["schedulingGates"] = [{"name": "example.com/queue"}]
    world.api.acting_as("sandbox-controller").create(POD, world.ns, sandbox_operator.pod(world.add(box)))
    assert world.event(world.edit(box, schedulingGates=None)).drift.state == "Restarting"
