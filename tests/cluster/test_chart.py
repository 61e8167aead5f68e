"""The chart and the GitOps manifests, on the real API server. The rest of the suite runs as the chart's account."""

import json

import jsonschema
import pytest
import yaml

from podmend.cli.main import app as commands
from podmend.cluster.api import Call
from podmend.decide import policy as policies
from podmend.events import wakes
from podmend.events.parse import KNOWN_TYPES, WAKE
from podmend.kinds import rights
from podmend.kinds.registry import KINDS
from podmend.local import samples
from podmend.model.errors import Refused
from podmend.model.objects import dig, labels, selects
from podmend.model.reference import EVENT, LEASE, NAMESPACE, POD, SERVICE
from tests.support import install
from tests.support.tools import ROOT, chart, needs_shared, objects, packed, recording, run

RUNTIMES = ("knative", "deployment", "cronjob")
GITOPS = [
    yaml.safe_load(path.read_text())
    for path in (*sorted(ROOT.glob("gitops/hooks/*")), ROOT / "gitops/application.yaml")
]


def of_kind(rendered, *kinds):
    return [obj for obj in objects(rendered) if obj["kind"] in kinds]


def pod_spec(obj):
    return dig(obj, "spec", "template", "spec") or dig(obj, "spec", "jobTemplate", "spec", "template", "spec")


@needs_shared
@pytest.mark.parametrize("scope", ["kueue=true", "namespaces={a,b},hooks.namespaces={a},tokenSecret=t"])
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_every_manifest_is_accepted_strictly_and_every_pod_is_restricted(world, runtime, scope):
    world.api.patch(
        NAMESPACE, "", world.ns, {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    )
    for account in ("podmend", "podmend-hook"):
        world.add({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}})
    replicas = f"replicas={1 + (runtime == 'deployment')}"
    for obj in objects(chart(f"runtime={runtime}", scope, replicas, version=world.plane.version)) + GITOPS:
        namespace = "" if obj["kind"].startswith(install.CLUSTER_WIDE) else world.ns
        body = obj | {"metadata": obj["metadata"] | {"name": obj["metadata"]["name"] + "-2", "namespace": namespace}}
        world.api.call(
            Call(
                "create",
                install.type_of(obj),
                namespace,
                query={"dryRun": "All", "fieldValidation": "Strict"},
                body=body,
            )
        )
        if spec := pod_spec(obj):
            spec = {key: value for key, value in spec.items() if key not in ("containerConcurrency", "timeoutSeconds")}
            for container in spec["containers"]:
                container.pop("readinessProbe", None)  # Knative fills in its port.
                assert container["securityContext"]["readOnlyRootFilesystem"]
                assert container["args"][0] in {
                    "hook",
                    *(each.callback.__name__ for each in commands.registered_commands),
                }
            query = {"dryRun": "All", "fieldValidation": "Strict"}
            world.api.call(Call("create", POD, world.ns, query=query, body={"metadata": {"name": "p"}, "spec": spec}))


def undeclared(value, schema, path=""):
    """Knative's schemas keep unknown fields, so a typo would pass the API server."""
    if isinstance(value, list):
        return [each for item in value for each in undeclared(item, schema["items"], path)]
    known = schema.get("properties")
    if not isinstance(value, dict) or not known:
        return []
    return [
        each
        for key, item in value.items()
        for each in (undeclared(item, known[key], f"{path}.{key}") if key in known else [f"{path}.{key}"])
    ]


@needs_shared
def test_knatives_objects_use_only_fields_that_its_schemas_declare():
    schemas = {
        (crd["spec"]["group"], crd["spec"]["names"]["kind"]): crd["spec"]["versions"] for crd in install.upstream_crds()
    }
    checked = [obj for obj in objects(chart("namespaces={a}")) if "knative" in obj["apiVersion"] and "spec" in obj]
    for obj in checked:
        group, _, version = obj["apiVersion"].partition("/")
        (schema,) = (
            each["schema"]["openAPIV3Schema"] for each in schemas[group, obj["kind"]] if each["name"] == version
        )
        assert undeclared(obj["spec"], schema["properties"]["spec"]) == []
    assert {obj["kind"] for obj in checked} == {"Service", "Trigger", "ApiServerSource", "PingSource"}


def test_the_sources_select_each_recorded_pod_once_and_guess_the_right_plurals():
    sources = [source["spec"] for source in of_kind(chart(), "ApiServerSource")]
    watched = [(source["mode"], *source["resources"]) for source in sources]
    pods = [
        item
        for name in ("sandbox-running", "connect-running", "app-running")
        for item in recording(name)
        if item["kind"] == "Pod"
    ]
    selectors = [each["selector"] for mode, each in watched if mode == "Resource"]
    assert [sum(selects(each, found) for each in selectors) for found in (*map(labels, pods), {"app": "x"})] == [
        1
    ] * len(pods) + [0]
    guessed = {(each["apiVersion"], each["kind"].lower() + "s") for mode, each in watched if mode == "Reference"}
    assert guessed == {(kind.type.api_version(), kind.type.plural) for kind in KINDS.values()}


def test_one_trigger_with_retries_takes_each_type_of_event():
    triggers = [trigger["spec"] for trigger in of_kind(chart(), "Trigger")]
    assert sorted(trigger["filter"]["attributes"]["type"] for trigger in triggers) == sorted(KNOWN_TYPES)
    assert {event["headers"]["Ce-Type"] for event in packed("knative-events")} <= KNOWN_TYPES
    (broker,) = of_kind(chart(), "Broker")
    assert broker["metadata"]["annotations"] == {"messaging.knative.dev/async-handler": "true"}
    assert all(trigger["delivery"]["retry"] and trigger["delivery"]["deadLetterSink"] for trigger in triggers)
    (timer,) = (trigger["delivery"] for trigger in triggers if trigger["filter"]["attributes"]["type"] == WAKE)
    assert timer["backoffDelay"] == f"PT{wakes.RETRY_SECONDS}S"


def test_one_value_grants_the_right_to_read_secrets():
    (role,) = (
        each for each in of_kind(chart("readSecrets=true"), "ClusterRole") if each["metadata"]["name"] == "podmend"
    )
    assert [rule["verbs"] for rule in role["rules"] if "secrets" in rule["resources"]] == [["get"]]


def test_one_value_grants_the_right_to_follow_templates():
    assert '"follow"' in chart("followTemplates=true", "policy.on-template-change=restart")


@pytest.mark.parametrize("kinds", [list(KINDS), *([kind] for kind in KINDS)])
@pytest.mark.parametrize(("version", "check"), [("1.34.3", "pod"), ("1.29.4", "template")])
def test_the_roles_grant_exactly_what_podmend_needs(kinds, version, check):
    rendered = chart("runtime=cronjob", f"kinds={{{','.join(kinds)}}}", "namespaces={a}", version=version)
    (role,) = (each for each in of_kind(rendered, "Role", "ClusterRole") if each["metadata"]["name"] == "podmend")
    granted = {(*rule["apiGroups"], *rule["resources"], verb) for rule in role["rules"] for verb in rule["verbs"]}
    assert granted == {
        (right.type.group, right.resource, verb)
        for right in rights.needed(map(KINDS.get, kinds), check)
        for verb in right.verbs
        if right.when not in ("readSecrets", "followTemplates")
    }
    assert (role["kind"], ("", "pods", "create") in granted and check == "template") == ("Role", False)
    assert len(of_kind(rendered, "ValidatingAdmissionPolicy")) == (check == "pod")
    policy, faults = policies.resolve(policies.from_config_map(of_kind(rendered, "ConfigMap")[0]["data"]))
    assert (faults, policy.mode, policy.kinds, policy.replacement_check) == ((), "report", tuple(kinds), check)


@pytest.mark.parametrize(
    "setting",
    [
        *("runtime=lambda", "namespaces={A}", "kinds={pod}", "schedule=daily"),
        *("policy=null", "policy.mode=on", "policy.windw=x", "policy.window=nightly"),
        *("replicas=0", "image.digest=latest", "extraEnv[0].value=a", "readSecrets=yes", "serviceMonitor.interval=1"),
    ],
)
def test_the_values_schema_refuses_nonsense(setting):
    assert "schema" in run("helm", "template", ROOT / "infra/chart", "--set", setting).stderr


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_values_reach_the_policy_and_the_pod(runtime):
    placement = ("podAnnotations.a=b", "nodeSelector.pool=system", "tolerations[0].operator=Exists")
    policy = ("policy.mode=false", "policy.dry-run=false", "policy.window=0 2 * * *")  # YAML's off is false.
    rendered = chart(f"runtime={runtime}", "networkPolicy.from=null", *placement, *policy)
    (stored,), (workload,) = of_kind(rendered, "ConfigMap"), filter(pod_spec, objects(rendered))
    read, faults = policies.resolve(policies.from_config_map(stored["data"]))
    assert (read.mode, read.dry_run, read.window, faults) == ("off", False, "0 2 * * *", ())
    pod = (dig(workload, "spec", "jobTemplate") or workload)["spec"]["template"]
    assert (pod["metadata"]["annotations"]["a"], pod["spec"]["nodeSelector"], pod["spec"]["tolerations"]) == (
        "b",
        {"pool": "system"},
        [{"operator": "Exists"}],
    )


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_values_for_production_reach_every_container(runtime):
    digest, term = f"sha256:{'0' * 64}", "affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution"
    settings = (f"image.digest={digest}", "priorityClassName=high", f"{term}[0].weight=1", "podLabels.team=a: b")
    rendered = chart(f"runtime={runtime}", *settings, "extraEnv[0].name=PODMEND_MODE", "extraEnv[0].value=off")
    (workload,) = filter(pod_spec, objects(rendered))
    pod = (dig(workload, "spec", "jobTemplate") or workload)["spec"]["template"]
    assert (labels(pod)["team"], labels(pod)["app.kubernetes.io/name"]) == ("a: b", "podmend")
    assert (pod["spec"]["priorityClassName"], dig(pod["spec"], *term.split("."))) == ("high", [{"weight": 1}])
    for container in pod["spec"]["containers"]:
        assert container["image"] == f"podmend@{digest}"
        assert {"name": "PODMEND_MODE", "value": "off"} in container["env"]


def test_only_several_replicas_get_a_disruption_budget_and_it_leaves_out_the_hooks():
    assert of_kind(chart("runtime=deployment"), "PodDisruptionBudget") == []
    deployment, budget = of_kind(chart("runtime=deployment", "replicas=3"), "Deployment", "PodDisruptionBudget")[::-1]
    pods = [each["spec"]["template"] for each in (deployment, *GITOPS[:2])]
    assert (deployment["spec"]["replicas"], budget["spec"]["maxUnavailable"]) == (3, 1)
    assert [selects(budget["spec"]["selector"], labels(pod)) for pod in pods] == [True, False, False]


@pytest.mark.parametrize("runtime", ["knative", "deployment"])
def test_the_service_monitor_selects_one_service_and_keeps_the_metrics_namespace(runtime):
    rendered = chart(
        f"runtime={runtime}", "serviceMonitor.enabled=true", "serviceMonitor.labels.release=a", "tokenSecret=t"
    )
    (monitor,) = of_kind(rendered, "ServiceMonitor")
    (service,) = (each for each in of_kind(rendered, "Service") if selects(monitor["spec"]["selector"], labels(each)))
    (endpoint,), (port,) = monitor["spec"]["endpoints"], service["spec"]["ports"]
    assert (endpoint["port"], endpoint["honorLabels"], labels(monitor)["release"]) == (port["name"], True, "a")
    assert endpoint["authorization"] == {"credentials": {"name": "t", "key": "token"}}
    assert of_kind(chart(f"runtime={runtime}"), "ServiceMonitor") == []


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("replicas=2", "replicas needs runtime=deployment"),
        ("serviceMonitor.enabled=true", "serviceMonitor needs tokenSecret"),
        ("hooks.namespaces={default}", "can't list podmend's own namespace"),
        ("hooks.namespaces={a},namespaces={b}", "lists a, which namespaces leaves out"),
        ("runtime=cronjob,serviceMonitor.enabled=true", "A CronJob serves no metrics"),
        (r"podLabels.app\.kubernetes\.io/name=a", "podLabels can't set app.kubernetes.io/name"),
    ],
)
def test_values_that_cannot_work_are_refused_with_the_cause(settings, cause):
    assert cause in run("helm", "template", ROOT / "infra/chart", "--set", settings).stderr


def test_the_kustomize_folder_builds():
    assert len(objects(run("kustomize", "build", ROOT / "infra/kustomize").stdout)) == len(objects(chart())) + 1


def test_a_real_report_fits_its_schema(world):
    world.edit(world.running(), "example/agent:2.0")
    report = json.loads(world.cli("plan", "-n", world.ns, "-o", "json").stdout)
    validator = jsonschema.Draft202012Validator(json.loads((ROOT / "schemas/report.json").read_text()))
    assert validator.is_valid(report)
    report["results"][0]["drift"]["state"] = "Fine"
    assert not validator.is_valid(report)


def test_the_guard_refuses_what_podmend_never_writes(world, dry_runs):
    box, connect, app = (
        world.running(each)
        for each in (samples.sandbox("box"), samples.spark_connect("etl"), samples.spark_application("app"))
    )
    api, pod, notes = world.cluster().api, world.pod("box"), {"metadata": {"annotations": {"example.com/a": "b"}}}
    service, executor = api.get(SERVICE, world.ns, "etl-server"), next(iter(app["status"]["executorState"]))
    patches = [
        (pod, notes),
        (pod, {"metadata": {"labels": {"a": "b"}}}),
        (pod, {"metadata": {"ownerReferences": None}}),
        (pod, {"spec": {"activeDeadlineSeconds": 1}}),
        (box, notes),
        (box, {"metadata": {"finalizers": ["podmend.dev/a"]}}),
        (box, {"metadata": {"annotations": {"agents.x-k8s.io/pod-name": "other"}}}),
        (box, {"spec": {"operatingMode": "Suspended"}}),
        (connect, {"spec": {"image": "other"}}),
        (connect, {"status": {"state": "Failed"}}),
        (connect, {"status": {"conditions": [connect["status"]["conditions"][0] | {"type": "ServerPodReady"}]}}),
        (app, {"spec": {"suspend": True, "image": "other"}}),
        (app, {"status": {"executorState": {executor: "FAILED"}}}),
        (app, {"status": {"applicationState": {"state": "FAILED"}}}),
        (service, {"spec": {"selector": {"spark-role": "executor"}}}),
        (service, {"metadata": {"annotations": {"podmend.dev/a": "b"}}}),
        (service, {"spec": {"externalIPs": ["192.0.2.1"]}}),
    ]
    writes = [
        lambda: api.create(POD, world.ns, {"metadata": {"name": "real"}, "spec": pod["spec"]}),
        lambda: api.delete(POD, world.ns, "box", pod["metadata"]["uid"]),
        lambda: api.create(EVENT, world.ns, {"metadata": {"name": "a"}, "involvedObject": {"namespace": world.ns}}),
        lambda: api.create(LEASE, world.ns, {"metadata": {"name": "kube-scheduler"}}),
        *(
            lambda obj=obj, body=body: api.patch(
                install.type_of(obj), world.ns, obj["metadata"]["name"], body, "status" * ("status" in body)
            )
            for obj, body in patches
        ),
    ]
    for write in writes:
        with pytest.raises(Refused) as refused:
            write()
        assert "denied request: podmend " in refused.value.status["message"]
