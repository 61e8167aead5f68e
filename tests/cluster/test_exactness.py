"""Drift beyond the recorded cases: admission that changes, executors as evidence, the Service and the conditions."""

import json

import pytest

from podmend.local import connect_operator, kubelet, samples, sandbox_operator
from podmend.local.processes import until
from podmend.model.objects import created, dig, labels
from podmend.model.reference import CONFIG_MAP, POD, SERVICE
from tests.support import tools
from tests.support.admission import admission
from tests.support.tools import recording

pytestmark = pytest.mark.usefixtures("dry_runs")
ADMISSION = {
    "mirror": ("/spec/containers/0/image", '"mirror.example/" + object.spec.containers[0].image'),
    "always-pull": ("/spec/containers/0/imagePullPolicy", '"Always"'),
    "toleration": ("/spec/tolerations/-", 'Object.spec.tolerations{key: "spot", operator: "Exists"}'),
    "node-pool": ("/spec/nodeSelector", '{"disk": "ssd", "pool": "a"}'),
    "sidecar": ("/spec/containers/-", 'Object.spec.containers{name: "proxy", image: "proxy:1"}'),
    "security": ("/spec/securityContext/fsGroup", "2000"),
}


def unseen(world, name="box", **pod_spec):
    """A running Sandbox past its first generation, which podmend hasn't stamped."""
    box = samples.sandbox(name)
    box["spec"]["podTemplate"]["spec"] |= {
        "tolerations": [{"key": "a", "operator": "Exists"}],
        "nodeSelector": {"disk": "ssd"},
    } | pod_spec
    box = world.add(box)
    world.settle()
    return world.patch(box, {"spec": {"shutdownTime": "2099-01-01T00:00:00Z"}})


@pytest.mark.parametrize("webhook", ADMISSION)
def test_a_webhook_is_not_drift_whether_it_is_older_or_newer_than_the_pod(world, webhook):
    older, edited = unseen(world, "older"), unseen(world, "edited")
    with admission(world, *ADMISSION[webhook]):
        newer = unseen(world, "newer")
        assert [world.event(each).drift.state for each in (older, newer)] == ["UpToDate"] * 2
        world.edit(edited, tolerations=None)
        assert world.event(edited).drift.fields == ("spec.podTemplate.spec.tolerations",)
        assert (world.mend(edited).drift.state, world.evictions) == ("UpToDate", 1)


@pytest.mark.parametrize(
    ("path", "older", "both", "state"),
    [
        (
            "/spec/containers/0/env",
            *(f'[{{"name": "OPTS", "value": "-a {more}"}}]' for more in ("-b", "-b -c")),
            "UpToDate",
        ),
        ("/spec/nodeSelector", *(f'{{"disk": "ssd", "pool": "{pool}"}}' for pool in "ab"), "Unknown"),
    ],
)
def test_admission_that_has_changed_what_it_adds_to_a_value_restarts_nothing(world, path, older, both, state):
    container = {"name": "agent", "image": "a:1", "env": [{"name": "OPTS", "value": "-a"}]}
    with admission(world, path, older):
        box = unseen(world, containers=[container])
    with admission(world, path, both):
        assert (world.event(box).drift.state, world.evictions) == (state, 0)


@pytest.mark.parametrize(("accounts", "state"), [("a", "UpToDate"), ("ab", "Restarting")])
@pytest.mark.parametrize("edit", [(None, [{"name": "a"}]), ([{"name": "a"}], None)], ids=["added", "removed"])
def test_an_edit_that_turns_a_default_of_admission_on_or_off_counts_by_its_effect(world, accounts, state, edit):
    account = {"metadata": {"name": "puller"}, "imagePullSecrets": [{"name": each} for each in accounts]}
    world.add({"apiVersion": "v1", "kind": "ServiceAccount"} | account)
    box = unseen(world, serviceAccountName="puller", imagePullSecrets=edit[0])
    assert world.event(box).drift.state == "UpToDate"
    assert world.event(world.edit(box, imagePullSecrets=edit[1])).drift.state == state


def test_a_value_that_admission_makes_anew_for_each_pod_is_unknown_and_judged_once(world):
    with admission(world, "/spec/hostname", "object.metadata.name"):
        box = unseen(world, hostname="mine")
        assert world.event(box).drift.state == "Unknown"
        assert [call for call in world.calls_of(world.sweep) if call.method != "GET"] == []
        world.edit(box, "example/agent:2.0")
        assert (world.mend(box).drift.state, world.evictions) == ("UpToDate", 1)


def test_requests_that_an_autoscaler_chose_at_admission_are_not_drift(world):
    path = "/spec/containers/0/resources"
    with admission(world, path, 'Object.spec.containers.resources{requests: {"cpu": "300m"}}'):
        box = unseen(world, containers=[{"name": "agent", "image": "a:1", "resources": {"requests": {"cpu": 1}}}])
    with admission(world, path, 'Object.spec.containers.resources{requests: {"cpu": "350m"}}'):
        assert (world.event(box).drift.state, world.evictions) == ("Unknown", 0)


def test_limit_ranges_lifted_gates_repeated_variables_and_label_keys_are_not_drift(world):
    limits = [{"type": "Container", "default": {"cpu": "1"}}]
    world.add({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "defaults"}, "spec": {"limits": limits}})
    term = {"topologyKey": "zone", "labelSelector": {}, "matchLabelKeys": ["agents.x-k8s.io/sandbox-name-hash"]}
    env = [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]
    box = unseen(
        world,
        schedulingGates=[{"name": "example.com/queue"}],
        affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    )
    world.remove(world.pod("box"))  # A lifted gate could hide an edit that is newer than the pod.
    world.settle()
    world.patch(world.pod("box"), {"spec": {"schedulingGates": None, "nodeSelector": {"flavor": "spot"}}})
    connect = samples.spark_connect("etl")
    connect["spec"]["server"]["template"] = {
        "spec": {"containers": [{"name": "main", "env": [*env, {"name": "POD_IP"}]}]}
    }
    connect = world.add(connect)
    world.settle()
    world.patch(connect, {"spec": {"sparkVersion": "4.0.1"}})
    assert [world.mend(each).drift.state for each in (box, connect)] == ["UpToDate"] * 2


def test_a_tag_that_admission_pins_to_a_digest_may_move(world):
    def pinned(digit):
        return admission(world, "/spec/containers/0/image", f'object.spec.containers[0].image + "@sha256:{digit * 64}"')

    with pinned("1"):
        same, edited = unseen(world, "same"), world.edit(unseen(world, "edited"), "example/agent:2.0")
    with pinned("2"):
        assert [world.event(each).drift.state for each in (same, edited)] == ["UpToDate", "Restarting"]


def test_an_injected_flag_and_a_null_annotation_are_not_drift(world):
    flagged = 'has(object.spec.containers[0].args) ? [object.spec.containers[0].args[0] + " --conf a=b"] : ["x"]'
    with admission(world, "/spec/containers/0/args", flagged):
        connect = samples.spark_connect("etl", 0)
        connect["spec"]["server"]["template"] = {"metadata": {"annotations": {"team": None}}}
        connect = world.add(connect)
        world.settle()
        assert world.pod("etl-server")["metadata"]["annotations"] == {"team": ""}
        world.patch(connect, {"spec": {"sparkVersion": "4.0.1"}})
        assert world.mend(connect).drift.state == "UpToDate"


def test_a_hot_fix_by_server_side_apply_is_unknown_and_a_removed_gate_is_no_drift(world):
    fixed, gated = unseen(world), unseen(world, "gated", schedulingGates=[{"name": "example.com/queue"}])
    fix = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "box"}}
    fix["spec"] = {"containers": [{"name": "agent", "image": "example/agent:hotfix"}]}
    apply = ("apply", "--server-side", "--force-conflicts", "-n", world.ns, "-f", "-")
    assert tools.run("kubectl", *apply, kubeconfig=world.plane.kubeconfig, input=json.dumps(fix)).returncode == 0
    world.patch(world.pod("gated"), {"spec": {"schedulingGates": None}})
    world.event(gated)
    world.edit(gated, schedulingGates=None)
    assert [world.event(each).drift.state for each in (fixed, gated)] == ["Unknown", "UpToDate"]


def test_a_stale_replacement_is_not_trusted_where_no_dry_run_can_be_had(world):
    box = world.running()
    world.event(world.edit(box, "example/agent:2.0"))
    world.end_terminations()
    world.api.create(POD, world.ns, sandbox_operator.pod(box))
    hard = {"spec": {"hard": {"pods": 1}}, "metadata": {"name": "full"}}
    quota = world.add({"apiVersion": "v1", "kind": "ResourceQuota"} | hard)
    until(lambda: dig(world.get(quota), "status", "used"), "the quota")
    until(lambda: world.event(box, dry_run="true").drift.state == "Unknown", "admission to see the quota", 10)
    assert world.event(box).drift.state == "Unknown"


def test_a_pod_restored_from_a_backup_with_all_that_admission_had_added_is_not_drift(world):
    box, pod = unseen(world), world.pod("box")
    world.remove(pod)
    metadata = {key: pod["metadata"][key] for key in ("name", "labels", "ownerReferences")}
    del pod["spec"]["nodeName"]
    world.api.acting_as("restore").create(POD, world.ns, {"metadata": metadata, "spec": pod["spec"]})
    assert world.event(box).drift.state == "UpToDate"


def test_without_managed_fields_a_removal_is_unknown_and_a_match_is_current(world):
    same, edited = unseen(world, "same"), world.edit(unseen(world, "edited"), tolerations=None)
    for pod in world.pods():
        world.patch(pod, {"metadata": {"managedFields": [{}]}})
    assert [world.event(each).drift.state for each in (same, edited)] == ["UpToDate", "Unknown"]


def rewritten(world, change):
    """The recorded SparkConnect, with its real executor, first seen after an edit and the operator's answer."""
    connect = world.replay(recording("connect-running"))
    started = created(world.pod("spark-connect-server"))
    until(lambda: world.api.send("GET", "/readyz") and world.api.now > started, "the next second")
    template = connect["spec"]["executor"]["template"]
    change(template)
    world.patch(connect, {"spec": {"sparkVersion": "4.0.1", "executor": {"template": template}}})
    connect_operator.step(world.api, world.ns)
    return world.event(connect).drift


@pytest.mark.parametrize(
    ("change", "state", "field"),
    [
        (lambda template: None, "Unknown", ""),
        (lambda template: template["metadata"]["labels"].update(key1="new"), "Restarting", ".metadata.labels[key1]"),
        (
            lambda template: template["spec"]["securityContext"].update(runAsGroup=None),
            "Restarting",
            ".spec.securityContext.runAsGroup",
        ),
        (
            lambda template: template["spec"]["containers"][0].update(env=[{"name": "A"}]),
            "Restarting",
            ".spec.containers[spark-kubernetes-executor].env[A]",
        ),
    ],
)
def test_a_rewritten_config_map_restarts_only_if_an_executor_shows_the_edit(world, change, state, field):
    drift = rewritten(world, change)
    assert (drift.state, drift.fields) == (state, (f"spec.executor.template{field}",))


def test_an_operator_upgrade_that_rewrites_the_config_map_restarts_no_stamped_pod(world):
    connect = world.running(samples.spark_connect("etl"))
    world.api.patch(CONFIG_MAP, world.ns, "etl-conf", {"data": {connect_operator.FILE: "metadata: {}\nspec: {}"}})
    world.patch(connect, {"spec": {"sparkVersion": "4.0.1"}})
    assert (world.mend(connect).drift.state, world.evictions) == ("UpToDate", 0)


def test_a_selector_that_a_new_version_left_behind_is_repaired_with_no_restart(world):
    connect = world.running(samples.spark_connect("etl"))
    world.patch(connect, {"spec": {"sparkVersion": "4.0.1"}})
    world.settle()

    def selects():
        return (
            world.api.get(SERVICE, world.ns, "etl-server")["spec"]["selector"].items()
            <= labels(world.pod("etl-server")).items()
        )

    assert "selects no pod" in world.event(connect, mode="report").message
    assert not selects()
    assert [action.verb for action in world.sweep()["etl"].actions] == ["repair"]
    assert (selects(), world.evictions) == (True, 0)


def test_other_edits_of_the_service_are_reported(world):
    connect = world.running(samples.spark_connect("etl"))
    world.patch(
        connect, {"spec": {"server": {"service": {"metadata": {"name": "etl-server"}, "spec": {"type": "NodePort"}}}}}
    )
    result = world.event(connect)
    assert (result.drift.state, "ignores spec.server.service.spec.type" in result.message) == ("UpToDate", True)


def test_kubectl_wait_is_true_to_the_current_generation(world):
    connect = world.running(samples.spark_connect("etl"))

    def met(condition):
        wait = ("wait", f"--for=condition=podmend.dev/{condition}", "sparkconnect/etl", "-n", world.ns, "--timeout=0")
        return tools.run("kubectl", *wait, kubeconfig=world.plane.kubeconfig).returncode == 0

    seen = [met("UpToDate")]
    world.patch(connect, {"spec": {"image": f"{kubelet.BAD_IMAGE}:1"}})
    seen.append(met("UpToDate"))
    world.event(connect)
    seen.append(met("UpToDate"))
    world.settle()
    world.event(connect)
    assert [*seen, met("UpToDate"), met("PodsReady")] == [True, False, False, True, False]
    assert dig(world.get(connect), "status", "state") == "NotReady"
    assert "image pull" in json.dumps(world.get(connect)["status"])
