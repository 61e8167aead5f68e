"""Whatever JSON a resource holds, the decision gives it a verdict that can be stored and shown."""

import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from podmend.cluster.decode import decode
from podmend.decide.policy import NAMES
from podmend.local import connect_operator, samples
from podmend.model.objects import annotations
from podmend.model.questions import AskObject, AskPatched
from podmend.model.stored import WRITTEN
from podmend.podspec.schema import TYPES
from tests.support.observations import application, planned, sandbox, settled, started, stored

SECRET = "s3cr3t"
READ = """spec status podTemplate template metadata server executor driver service sparkConf hadoopConf enabled name
dynamicAllocation minExecutors instances image volumeClaimTemplates shutdownTime suspend conditions type state env
applicationState executorState submissionID submissionAttempts driverInfo podName executors running attemptInfo id
currentAttemptSummary currentState currentStateSummary labels annotations containers resources limits cpu volumes
ports sparkVersion memory"""
KEYS = st.sampled_from(READ.split()) | st.sampled_from([*TYPES["PodSpec"], *TYPES["Container"], "", "\x1b[2J"])
SCALARS = st.sampled_from([None, True, False, 0, -1, 2**63 - 1, 1.5, 1e99, "", "1e99", "²", "RUNNING", f"{SECRET}\x1b"])
JSON = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=6
)
EDGES = ("0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "9999-12-31T23:59:59-23:00")
TIMES = ("since", "until", "at", "waiting_since", "first_ready", "ready_since", "deaths_until")


def scenes():
    connect = stored(samples.spark_connect("etl", 0), state="Ready", executors={"running": 0})
    container = {
        "name": "a",
        "env": [{"name": "A"}],
        "resources": {"limits": {"cpu": 1}},
        "ports": [{"containerPort": 1}],
    }
    connect["spec"]["server"] = {"template": {"spec": {"containers": [container]}}, "service": {"spec": {"ports": []}}}
    server = started(connect_operator.server_pod(connect))
    server["metadata"]["uid"] = "uid-server"
    apache = stored(
        {"apiVersion": "spark.apache.org/v1", "kind": "SparkApplication", "metadata": {"name": "a"}, "spec": {}}
    )
    return [sandbox(), settled(connect, server), [connect, server], settled(*application(1))[:2], [apache]]


SCENES = scenes()


def places(value, path=()):
    """Each object and list, with the path to it."""
    if isinstance(value, dict | list):
        yield path
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


@st.composite
def records(draw):
    """One of podmend's own annotations, as a tenant could forge it."""
    fields = {"uid": draw(st.sampled_from(["uid-box", "uid-etl", "uid-app"]))}
    fields |= draw(st.dictionaries(st.sampled_from(TIMES), st.sampled_from(EDGES), max_size=3))
    fields |= draw(
        st.dictionaries(
            st.sampled_from(("count", "grace", "generation", "executor", "edits")), st.sampled_from([-1, 1, 10**30])
        )
    )
    fields |= draw(
        st.fixed_dictionaries(
            {"pod": st.just("gone"), "phase": st.sampled_from(["Replacing", "Verifying", "Done", "Failed"])}
        )
    )
    return json.dumps(fields | {"attempt": draw(st.sampled_from(["s1", "uid-box-pod"]))})


@st.composite
def inputs(draw):
    resource, *pods = copy.deepcopy(draw(st.sampled_from(SCENES)))
    resource.setdefault("status", {})
    resource["metadata"]["generation"] += draw(st.integers(0, 1))
    for _ in range(draw(st.integers(0, 2))):
        holder = resource
        for key in draw(st.sampled_from([each for each in places(resource) if each[:1] in (("spec",), ("status",))])):
            holder = holder[key]
        if isinstance(holder, list):
            holder.append(draw(JSON))
        else:
            holder[draw(st.sampled_from([*holder, "spec"]) | KEYS)] = draw(JSON)
    policy = st.dictionaries(
        st.sampled_from(sorted(NAMES)).map("podmend.dev/{}".format),
        st.text(max_size=9) | st.sampled_from(["requeue", "0", "9" * 30 + "h", "* * * * *"]),
        max_size=2,
    )
    forged = st.dictionaries(st.sampled_from(sorted(WRITTEN)), records() | st.text(max_size=3), max_size=2)
    resource["metadata"]["annotations"] = annotations(resource) | draw(policy) | draw(forged)
    return resource, *pods[: draw(st.integers(0, 2))]


@settings(max_examples=300)
@given(inputs())
def test_any_json_gets_a_verdict_with_no_value_and_no_control_character(scene):
    service = connect_operator.service(SCENES[1][0])
    service["metadata"] |= {"uid": "s", "resourceVersion": "1"}
    answers = {AskPatched: {"spec": {"suspend": True}}} | (
        {AskObject: service} if scene[0]["kind"] == "SparkConnect" else {}
    )
    plan = planned(*scene, answers=answers)
    assert plan.result.drift or plan.result.readiness
    written = [
        (annotations(each.body), [event.message for event in each.events])
        for each in plan.notes
        if "metadata" in each.body
    ]
    said = json.dumps([plan.result.as_json(), written])
    assert (SECRET in said, "u001b" in said) == (False, False)


def test_json_that_is_too_deep_for_python_is_cut_and_its_neighbours_are_whole():
    text = '{"items": [' + '{"a]": [' * 3000 + '"}\\""' + "]}" * 3000 + ', {"next": "[[["}]}'
    assert decode(text.encode())["items"][1] == {"next": "[[["}
