"""`plan -f` asks the API server what it would store."""

import json

import pytest

from podmend.local import samples
from podmend.manifests import reading
from podmend.manifests.preview import preview
from podmend.reconcile.run import Run
from tests.support.layouts import chart, write
from tests.support.tools import needs_shared, run


def apply(world, manifest, *flags):
    words = ("apply", "-n", world.ns, "--validate=false", *flags, "-f", "-")
    done = run("kubectl", *words, kubeconfig=world.plane.kubeconfig, input=json.dumps(manifest))
    assert done.returncode == 0, done.stderr


def plan(world, manifest):
    found = reading.parse(json.dumps(manifest).encode(), "file", world.ns)
    outcome = preview(Run.start(world.cluster(), 60), found)
    assert (outcome.errors, [call for call in world.proxy.calls if call.writes]) == ([], [])
    (result,) = outcome.results.values()
    return result


def application():
    """With a port, whose protocol upstream's CRD fills in."""
    return samples.spark_application("app", sidecars=[{"name": "a", "image": "a:1", "ports": [{"containerPort": 80}]}])


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_a_file_that_was_just_applied_changes_nothing_whatever_others_added(world, flags):
    manifest = application()
    apply(world, manifest, *flags)
    world.patch(manifest, {"spec": {"executor": {"nodeSelector": {"flavor": "spot"}}}})
    assert plan(world, manifest).change == "none"
    del manifest["spec"]["mainClass"]
    result = plan(world, manifest)
    assert (result.change, result.fields) == ("resubmit", ("spec.mainClass",))


@needs_shared
def test_a_misspelled_field_is_a_warning_and_no_resubmission(world):
    manifest = application()
    manifest["spec"]["executor"]["instnaces"] = 9
    manifest["spec"]["executor"]["sidecars"][0]["comand"] = ["s3cr3t"]
    apply(world, application())
    result = plan(world, manifest)
    assert result.change == "none"
    assert sorted(result.warnings) == [
        "spec.executor.instnaces is not in the CRD, so the API server drops it",
        "spec.executor.sidecars[a].comand is not in the CRD, so the API server drops it",
    ]


@needs_shared
def test_an_edit_that_would_be_refused_is_said_to_be(world):
    box, app = samples.sandbox("box", claim=True), application()
    for manifest in (box, app):
        world.add(manifest)
    world.settle()
    box = json.loads(json.dumps(box).replace("1Gi", "2Gi").replace("agent:1.0", "agent:2.0"))
    app["spec"]["mode"] = "s3cr3t"
    for manifest, cause in (
        (box, "spec.volumeClaimTemplates is immutable"),
        (app, "spec.mode has an unsupported value"),
    ):
        result = plan(world, manifest)
        assert (result.change, result.drift.state, result.drift.reason, result.actions) == (
            "none",
            "Stuck",
            "refused",
            (),
        )
        assert (cause in result.message, "s3cr3t" in result.model_dump_json()) == (True, False)


def test_without_the_right_to_patch_it_judges_offline_and_says_so(world):
    manifest = samples.spark_application("app")
    apply(world, manifest)
    groups, resources = ["", "sparkoperator.k8s.io"], ["pods", "sparkapplications"]
    world.account([{"apiGroups": groups, "resources": resources, "verbs": ["get", "list"]}])
    manifest["spec"]["imgae"] = "spark:5"
    found = reading.parse(json.dumps(manifest).encode(), "file", world.ns)
    (result,) = preview(Run(world.cluster(), world.cluster().api, ()), found).results.values()
    assert (result.change, [each.split()[0] for each in result.warnings]) == ("none", ["spec.imgae"])
    assert any(each.startswith("the dry run of the manifest: no right to patch") for each in result.skipped)


def test_plan_reads_a_repository_as_diff_does(world, tmp_path):
    world.add(samples.sandbox("box", "agent:1"))
    world.settle()
    write(tmp_path, chart("deep/chart") | {"ci/job.yaml": "name: {{ name }}"})
    done = world.cli("plan", "-f", tmp_path, "-n", world.ns, "--helm-arg=--set=tag=1", "-o", "json")
    assert ([each["change"] for each in json.loads(done.stdout)["results"]], done.returncode) == (["none"], 0)
    assert f"Skipped {tmp_path}/ci/job.yaml:1" in done.stderr


@pytest.mark.parametrize("manifest", [samples.sandbox("box"), samples.spark_connect("etl")], ids=["sandbox", "connect"])
def test_a_file_is_created_then_unchanged_and_restarts_for_a_new_checksum(world, manifest):
    def with_checksum(text):
        return manifest | {"metadata": manifest["metadata"] | {"annotations": {"podmend.dev/restart-on": text}}}

    assert plan(world, with_checksum("1")).change == "created"
    apply(world, with_checksum("1"))
    world.settle()
    world.event(manifest)
    world.proxy.calls.clear()
    assert [plan(world, with_checksum(text)).change for text in "12"] == ["none", "restart"]


@needs_shared
def test_a_misspelled_field_of_a_sandbox_is_a_warning_and_no_restart(world):
    manifest = samples.sandbox("box")
    apply(world, manifest)
    world.settle()
    manifest["spec"]["podTemplate"]["spec"]["nodeSelectr"] = {"a": "b"}
    result = plan(world, manifest)
    assert (result.change, ["nodeSelectr" in each for each in result.warnings]) == ("none", [True])
