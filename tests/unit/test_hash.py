"""The template hash is stored on users' pods. A change to a golden value needs a new scheme."""

import copy
import json

import pytest
from hypothesis import given, settings

from podmend.kinds.registry import KINDS, kind_of
from podmend.kinds.spark import flags
from podmend.local import connect_operator, samples, sandbox_operator
from podmend.manifests.diff import effect
from podmend.model import earlier_formats
from podmend.model.budget import Budget
from podmend.model.objects import annotations, with_annotations
from podmend.model.stored import Cursor, Supplement
from podmend.podspec.leaves import template_hash
from tests.support import pod_specs
from tests.support.observations import planned, stored
from tests.support.tools import DRIFT_CASES, ROOT, SHARED, needs_shared, recording

CONNECT = KINDS["sparkconnect"]


def hash_of(resource):
    return template_hash(kind_of(resource["apiVersion"], resource["kind"]).desired(resource).leaves, "salt")


def holding(spec):
    templates = {"server": {"template": {"spec": spec}}, "executor": {"template": {"spec": spec}}}
    return samples.sandbox("a") | {"spec": {"podTemplate": {"spec": spec}}}, samples.spark_connect("a") | {
        "spec": templates
    }


@settings(max_examples=200)
@given(pod_specs.respellings())
def test_a_respelling_never_changes_the_hash(pair):
    assert list(map(hash_of, holding(pair[0]))) == list(map(hash_of, holding(pair[1])))


@pytest.mark.parametrize(
    ("name", "golden"), [("sandbox-running", "v1:aee7203072f0cceb"), ("connect-running", "v1:d1c6a4f827244fd4")]
)
def test_golden_hashes_pin_scheme_v1(name, golden):
    assert hash_of(recording(name)[0]) == golden


def test_what_the_first_release_stored_is_read_whole_and_restarts_nothing():
    kept = json.loads((ROOT / "tests/fixtures/stored-v1.json").read_text())
    plan = planned(kept["sandbox"], kept["pod"])
    *_, stamp = plan.notes
    gained = annotations(with_annotations(kept["pod"], annotations(stamp.body)))
    assert (plan.steps, gained.items() - annotations(kept["pod"]).items()) == (
        (),
        {(Supplement.key, gained[Supplement.key])},
    )
    respelled = copy.deepcopy(kept["sandbox"])
    respelled["metadata"]["generation"] += 1
    respelled["spec"]["podTemplate"]["spec"]["restartPolicy"] = "Always"
    assert planned(respelled, kept["pod"]).result.drift.state == "UpToDate"
    holder = kept["holder"]
    for format_ in (Budget, Cursor):
        assert json.loads(format_.read(holder).dump()) == json.loads(annotations(holder)[format_.key])
    marker = json.loads(annotations(holder)["podmend.dev/requeue"])
    holder["metadata"]["uid"] = marker["uid"]
    assert json.loads(earlier_formats.stop_of(holder).dump()) == marker


@pytest.mark.parametrize(
    ("before", "after", "fields"),
    [
        ({"executor": {"instances": 2}}, {"sparkConf": {"spark.executor.instances": "2"}}, []),
        ({"executor": {"cores": 2}}, {"executor": {"cores": 2}, "sparkConf": {"spark.executor.cores": "9"}}, []),
        ({"hadoopConf": {"fs.a": "1"}}, {"hadoopConf": {"spark.hadoop.fs.a": "1"}}, []),
        ({}, {"sparkConf": {"spark.driver.port": "1", "spark.kubernetes.driver.pod.name": "x"}}, []),
        ({}, {"dynamicAllocation": {"enabled": False, "maxExecutors": 9}}, []),
        (
            {"dynamicAllocation": {"enabled": True}},
            {"dynamicAllocation": {"enabled": True, "shuffleTrackingEnabled": True}},
            [],
        ),
        ({}, {"server": {"service": {"spec": {"type": "NodePort"}}}, "sparkVersion": "4.1.0"}, []),
        ({}, {"server": {"template": {"metadata": {"name": "x", "labels": {"spark-role": "x"}}}}}, []),
        (
            {},
            {
                "server": {
                    "template": {
                        "spec": {
                            "containers": [
                                {"name": "spark-kubernetes-driver", "image": "spark:4.0.0", "command": ["x"]}
                            ]
                        }
                    }
                }
            },
            [],
        ),
        ({}, {"sparkConf": {"a": None}, "hadoopConf": {"b": None}}, []),
        ({}, {"server": {"cores": 2}}, ["spec.server.cores"]),
        ({}, {"image": "spark:4.0.1"}, ["spec.image"]),
        ({"hadoopConf": {"fs.a": "1"}}, {}, ["spec.hadoopConf[fs.a]"]),
        (
            {},
            {"sparkConf": {"spark.kubernetes.driver.label.a": "b"}},
            ["spec.sparkConf[spark.kubernetes.driver.label.a]"],
        ),
        (
            {"dynamicAllocation": {"enabled": True}},
            {"dynamicAllocation": {"enabled": True, "minExecutors": 0}},
            ["spec.dynamicAllocation.minExecutors"],
        ),
    ],
)
def test_a_spark_connect_changes_when_its_effective_flags_do(before, after, fields):
    old, new = (
        stored(samples.spark_connect("a") | {"spec": samples.SPARK | {"server": {}, "executor": {}} | spec})
        for spec in (before, after)
    )
    assert list(effect(CONNECT, old, new)[1]) == fields


@needs_shared
def test_every_field_of_the_spark_connect_crd_is_accounted_for():
    crd = json.loads((SHARED / "crds/sparkconnects.json").read_text())
    fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
    values = {"integer": 7, "string": "7", "boolean": False, "object": {"metadata": {"labels": {"a": "b"}}}}
    base = stored(samples.spark_connect("a"))
    base["spec"]["dynamicAllocation"], inert = {"enabled": True}, set()
    for name, field in fields.items():
        for child, inner in field.get("properties", {None: field}).items():
            edited, value = copy.deepcopy(base), {"a": "b"} if name.endswith("Conf") else values[inner["type"]]
            edited["spec"][name] = edited["spec"][name] | {child: value} if child else value
            assert CONNECT.warnings(edited) == {}
            inert |= {(name, child)} if hash_of(edited) == hash_of(base) else set()
    assert inert == {("sparkVersion", None), ("server", "service")}


@pytest.mark.parametrize("value", ["a b", "it's", "x --conf y=z", "'", "a=b", "", " pad ", "two\nlines", '$(x) "q"'])
@pytest.mark.parametrize("quoted", [True, False])
def test_flags_are_read_back_from_either_operators_command_line(value, quoted):
    connect = stored(samples.spark_connect("a"))
    connect["spec"]["sparkConf"] = {"spark.x": value if quoted else "PLACE"}
    (line,) = connect_operator.server_pod(connect)["spec"]["containers"][0]["args"]
    connect["spec"]["sparkConf"] = {"spark.x": value}
    line = line.replace("'spark.x=PLACE'", f"spark.x={value}")
    assert flags.passed(line, connect) == flags.wanted(connect, "spark:4.0.0")


def test_a_flag_after_the_operators_is_not_the_specs_and_a_template_file_can_be():
    connect = stored(samples.spark_connect("a"))
    connect["spec"] |= {"executor": {}, "sparkConf": {"spark.kubernetes.executor.podTemplateFile": "/mine.yaml"}}
    (line,) = connect_operator.server_pod(connect)["spec"]["containers"][0]["args"]
    assert flags.passed(f"{line} --conf a=b", connect) == flags.wanted(connect, "spark:4.0.0")


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"env": [{"name": "A"}, {"name": "TOKEN", "value": "new"}]}, "env[TOKEN]"),
        ({"env": [{"name": "TOKEN", "value": "old"}]}, "env[A]"),
        ({"env": [{"name": "TOKEN", "value": "old"}, {"name": "A"}]}, "env"),
        ({"ports": [{"containerPort": 80, "name": "web"}]}, "ports[80/TCP]"),
    ],
)
def test_a_change_is_named_by_its_outermost_path(change, field):
    old, new = (samples.sandbox("a") for _ in range(2))
    for box, extra in ((old, {}), (new, change)):
        box["spec"]["podTemplate"]["spec"]["containers"][0] |= {
            "env": [{"name": "A"}, {"name": "TOKEN", "value": "old"}]
        } | extra
    assert effect(KINDS["sandbox"], old, new)[1] == (f"spec.podTemplate.spec.containers[agent].{field}",)


def test_an_unknown_field_counts_once_a_schema_has_let_it_in():
    old, new = samples.sandbox("a"), samples.sandbox("a")
    new["spec"]["podTemplate"]["spec"]["newInKubernetes99"] = {"a": 0}
    assert (hash_of(old) != hash_of(new), effect(KINDS["sandbox"], old, new)[0]) == (True, "none")


def test_a_claim_template_counts_by_its_name_alone():
    plain, claimed, resized = samples.sandbox("a"), samples.sandbox("a"), samples.sandbox("a")
    for box, size in ((claimed, "1Gi"), (resized, "2Gi")):
        box["spec"]["volumeClaimTemplates"] = [
            {"metadata": {"name": "home"}, "spec": {"resources": {"requests": {"storage": size}}}}
        ]
    assert [effect(KINDS["sandbox"], claimed, other)[0] for other in (plain, resized)] == ["restart", "none"]
    assert sandbox_operator.pod(stored(claimed))["spec"] == sandbox_operator.pod(stored(resized))["spec"]


def test_the_offline_diff_agrees_with_every_recorded_case():
    judged = {}
    for case in DRIFT_CASES:
        old = case["resource"]
        if not case["podChanges"] and case["expect"] != "either":
            new = old | {
                "spec": case["edits"][-1]["spec"],
                "metadata": old["metadata"] | {"labels": case["edits"][-1]["metadata/labels"]},
            }
            judged[case["name"]] = (
                effect(kind_of(old["apiVersion"], old["kind"]), old, new)[0].replace("none", "keep") == case["expect"]
            )
    assert ([name for name, right in judged.items() if not right], len(judged)) == ([], 155)
