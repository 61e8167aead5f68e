"""CloudEvents in, over HTTP, to `functions-framework --source functions/main.py`."""

import base64
import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from podmend.events.parse import PING, SWEEP_NAMESPACE, SYNC_SUCCEEDED
from podmend.local import samples
from podmend.local.types import VOLUME_CLAIM
from podmend.model.objects import annotations, uid
from tests.support.tools import ROOT, packed, recording, run
from tests.support.world import World

UPDATE = "dev.knative.apiserver.ref.update"
BINARY = {
    "ce-specversion": "1.0",
    "ce-id": "1",
    "ce-type": UPDATE,
    "ce-source": "test",
    "Content-Type": "application/json",
}
STRUCTURED = {"Content-Type": "application/cloudevents+json"}
BOX = {"apiVersion": "agents.x-k8s.io/v1beta1", "kind": "Sandbox", "namespace": "default", "name": "box"}


@pytest.fixture(scope="module")
def podmend(plane):
    with World(plane) as world:
        # It covers the whole cluster, so it also counts the restarts that other tests have left open.
        yield world.serve(namespaces="", max_restarts="unlimited")


def test_a_spark_connect_is_restarted_after_an_edit_and_only_then(world, podmend):
    connect = world.replay(recording("connect-running"))
    server = uid(world.pod("spark-connect-server"))
    answer = podmend.changed(connect)
    assert (answer.status, answer.data, uid(world.pod("spark-connect-server"))) == (204, b"", server)
    world.patch(connect, {"spec": {"executor": {"instances": 3}}})
    (result,) = podmend.changed(connect, report=True).json()["results"]
    assert result["actions"] == [{"verb": "evict", "target": "Pod/spark-connect-server", "done": True}]
    assert result["drift"]["fields"] == ["spec.executor.instances"]
    assert world.leaving("spark-connect-server")
    world.settle()
    replacement = uid(world.pod("spark-connect-server"))
    assert [podmend.changed(connect).status for _ in range(2)] == [204, 204]
    assert uid(world.pod("spark-connect-server")) == replacement
    assert annotations(world.pod("spark-connect-server"))["podmend.dev/template-hash"] == result["drift"]["hash"]


def test_a_new_image_evicts_a_sandbox_pod_and_keeps_its_claim(world, podmend):
    sandbox = world.replay(recording("sandbox-running"))
    claim = uid(world.api.get(VOLUME_CLAIM, world.ns, "home-notebook"))
    world.edit(sandbox, "example/agent:2.0")
    if world.plane.replacement_check != "pod":
        world.annotate(sandbox, approve=podmend.changed(sandbox, report=True).json()["results"][0]["drift"]["hash"])
    assert podmend.changed(sandbox).status == 204
    assert world.leaving("notebook")
    world.settle()
    assert (world.image("notebook"), uid(world.api.get(VOLUME_CLAIM, world.ns, "home-notebook"))) == (
        "example/agent:2.0",
        claim,
    )


@pytest.mark.parametrize(
    ("moment", "state", "ready"),
    [
        ("app-driver-pending", "Waiting", 0),
        ("app-executors-pending", "Waiting", 0),
        ("app-running", "Ready", 3),
        ("app-executor-replaced", "Waiting", 2),
    ],
)
def test_readiness_is_counted_from_the_recorded_pods(world, podmend, moment, state, ready):
    app = world.replay(recording(moment))
    (result,) = podmend.changed(app, report=True).json()["results"]
    assert bool(result["readiness"].pop("since", None)) == (state == "Waiting")
    assert result["readiness"] == {"state": state, "required": 3, "ready": ready}
    assert world.verdict(app)["readiness"] == state


def test_one_event_prunes_25000_entries_to_the_newest_100_and_the_live_ones(world, podmend):
    app = world.replay(recording("app-running"))
    world.patch(app, {"status": {"executorState": samples.gone_executors("stream", 4, 25_000)}}, "status")
    assert podmend.changed(app).status == 204
    expected = app["status"]["executorState"] | samples.gone_executors("stream", 24_904, 100)
    assert world.get(app)["status"]["executorState"] == expected


def test_every_recorded_knative_event_gets_an_empty_204(plane, podmend):
    events = packed("knative-events")

    def answers():
        sent = (podmend.post(json.dumps(event["body"]).encode(), event["headers"]) for event in events)
        return [(answer.status, answer.data) for answer in sent]

    assert answers() == [(204, b"")] * 48
    with World(plane, "spark") as world:
        made = [world.replay(recording(name)) for name in ("sandbox-running", "connect-running", "app-running")]
        assert answers() == [(204, b"")] * 48
        assert [world.verdict(each)["readiness"] for each in made] == ["Ready"] * 3


def test_a_structured_event_about_a_pod_reaches_its_owner(world, podmend):
    box = world.add(samples.sandbox("box"))
    world.settle()
    event = {"specversion": "1.0", "id": "7", "source": "t", "type": "dev.knative.apiserver.resource.add"}
    body = json.dumps(event | {"data": world.pod("box")}).encode()
    assert podmend.post(body, STRUCTURED).status == 204
    assert world.verdict(box)["drift"] == "UpToDate"
    encoded = base64.b64encode(json.dumps(world.edit(box, "example/agent:2.0")).encode()).decode()
    assert podmend.post(json.dumps(event | {"data_base64": encoded}).encode(), STRUCTURED).status == 204
    assert world.leaving("box")


@pytest.mark.parametrize(
    ("headers", "body", "cause"),
    [
        ({}, b"", "not a CloudEvent"),
        ({}, b"[1]", "not a CloudEvent"),
        ({}, b"\xff\xfe", "not a CloudEvent"),
        ({}, b'{"specversion": "1.0"}', "Missing required"),
        ({}, b'{"specversion": ["1.0"]}', "not a CloudEvent"),
        ({}, b'{"specversion": "1.0", "id": 1, "type": {}, "source": "s"}', "must be strings"),
        ({}, b"[" * 100_000, "not a CloudEvent"),
        (
            {"Content-Type": "text/plain"},
            {"specversion": "1.0", "id": "1", "type": PING, "source": "s"},
            "Content-Type",
        ),
        ({}, {"specversion": "1.0", "id": "1", "type": PING, "source": "s"}, "Content-Type"),
        (BINARY | {"ce-specversion": "9"}, b"{}", "specversion 1.0"),
        ({key: text for key, text in BINARY.items() if key != "ce-id"}, b"{}", "id"),
        (BINARY, b"{broken", "must be a JSON object"),
        (BINARY, b"\xff\xfe\xfd", "must be a JSON object"),
        (BINARY, b"{}", "lacks apiVersion or kind"),
        (BINARY, BOX | {"name": "../../secrets/x"}, "not a valid name"),
        (BINARY, BOX | {"name": "a,spark-role=driver"}, "not a valid name"),
        (BINARY, BOX | {"name": "box\n"}, "not a valid name"),
        (BINARY, BOX | {"namespace": "a?watch=1"}, "not a valid namespace"),
        (BINARY, BOX | {"namespace": None}, "not a valid namespace"),
        (
            BINARY,
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "b", "labels": 3}},
            "malformed",
        ),
        (BINARY | {"ce-type": SYNC_SUCCEEDED}, {"app": 3}, "application's name"),
        (BINARY | {"ce-type": SWEEP_NAMESPACE}, {}, "not a valid namespace"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_event_gets_a_400_that_says_why(podmend, headers, body, cause):
    answer = podmend.post(body if isinstance(body, bytes) else json.dumps(body).encode(), headers)
    assert answer.status == 400
    assert cause in answer.json()["errors"][0]


def test_an_event_that_is_not_ours_gets_a_204(podmend):
    assert podmend.send("com.example.other", {}).status == 204
    assert podmend.send(UPDATE, BOX | {"apiVersion": "apps/v1", "kind": "Deployment", "name": "A:b"}).status == 204


def test_a_body_over_8_mib_is_refused_without_being_awaited(podmend):
    assert podmend.post(b" " * (8 * 2**20 + 1), BINARY).status == 413
    assert podmend.post(iter([b" " * 2**20] * 9), BINARY).status == 413
    with socket.create_connection(("127.0.0.1", int(podmend.url.rpartition(":")[2])), timeout=20) as raw:
        raw.sendall(b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000000\r\n\r\n")
        assert raw.recv(12) == b"HTTP/1.1 413"


def test_twenty_copies_of_an_event_to_two_processes_evict_once(world):
    box, replicas = world.running(), [world.serve(), world.serve()]
    world.edit(box, "example/agent:2.0")
    with ThreadPoolExecutor(20) as pool:
        statuses = list(pool.map(lambda index: replicas[index % 2].changed(box).status, range(20)))
    assert statuses == [204] * 20
    assert len([call for call in world.proxy.calls if call.evicts]) == 1


def test_each_target_does_only_its_own_job_and_they_do_not_fight(world):
    box, app = world.running(), world.add(samples.spark_application("app"))
    world.settle()
    world.edit(box, "example/agent:2.0")
    world.patch(app, {"status": {"executorState": samples.gone_executors("app", 10, 300)}}, "status")
    targets = [
        world.serve(target)
        for target in ("on_commit", "prune_executor_state", "evaluate_readiness", "recreate_drifted")
    ]
    seen = []
    for target in targets:
        assert target.send(PING, {}).status == 204
        seen.append(
            (len(world.get(app)["status"]["executorState"]), world.verdict(app).get("readiness"), world.evictions)
        )
    assert seen == [(303, None, 0), (103, None, 0), (103, "Ready", 0), (103, "Ready", 1)]
    world.settle()
    for target in targets:
        target.send(PING, {})
    assert world.writes_of(lambda: [target.send(PING, {}) for target in targets]) == []


def test_a_decision_is_one_json_line_and_shows_in_the_metrics(world):
    box, podmend = world.running(busy="true"), world.serve()
    world.edit(box, "example/s3cr3t:2.0")
    podmend.send(UPDATE, BOX | {"namespace": world.ns}, id_="held-1")
    world.annotate(box, busy=None)
    podmend.send(PING, {}, id_="ping-2")
    log = world.plane.processes.log(podmend.name)
    decisions = [line for line in map(json.loads, log.splitlines()) if line.get("name") == "box"]
    assert [(line["event"], line["drift"]["state"]) for line in decisions] == [
        ("held-1", "Held"),
        ("ping-2", "Restarting"),
    ]
    metrics = podmend.get("/metrics").data.decode()
    for sample in (
        'podmend_holds_total{reason="busy",state="Held"} 1.0',
        'podmend_actions_total{kind="sandbox",verb="evict"} 1.0',
        f'podmend_events_total{{code="204",type="{PING}"}} 1.0',
        "podmend_lease_contention_total 0.0",
        "podmend_event_duration_seconds_count",
        "podmend_last_sweep_timestamp_seconds 1.",
    ):
        assert sample in metrics
    assert '"box"' not in metrics
    assert "s3cr3t" not in log + metrics + json.dumps(world.events())


def test_healthz_stays_200_through_an_outage(world):
    podmend = world.serve()
    world.proxy.fault = lambda call: "kill"
    answer = podmend.send(UPDATE, BOX | {"namespace": world.ns})
    assert (answer.status, "can't reach the API server" in answer.data.decode()) == (503, True)
    assert world.calls_of(lambda: podmend.get("/healthz")) == []
    assert podmend.healthy()
    assert 'podmend_api_errors_total{code="unreachable",verb="get"}' in podmend.get("/metrics").data.decode()


def test_with_k_sink_a_sweep_becomes_one_event_for_each_namespace(plane, world):
    with World(plane) as other:
        boxes = [each.add(samples.sandbox("box")) for each in (world, other)]
        namespaces = f"{world.ns},{other.ns}"
        worker = world.serve(namespaces=namespaces)
        assert world.serve(env={"K_SINK": worker.url}, namespaces=namespaces).send(PING, {}).status == 204
        assert (
            f'podmend_events_total{{code="204",type="{SWEEP_NAMESPACE}"}} 2.0' in worker.get("/metrics").data.decode()
        )
        assert [each.verdict(box)["readiness"] for each, box in zip((world, other), boxes, strict=True)] == [
            "Waiting"
        ] * 2


def test_the_manuals_curl_gets_the_answer_that_it_shows(world):
    page = (ROOT / "docs/functions.md").read_text()
    curl, shown = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[1:]
    world.edit(world.running(samples.sandbox("notebook-1")), "example/agent:2.0")
    curl = curl.replace("http://127.0.0.1:8080", world.serve(mode="").url).replace('"research"', f'"{world.ns}"')
    (result,), (expected,) = (json.loads(each)["results"] for each in (run("sh", "-c", curl).stdout, shown))
    result["drift"] |= {key: expected["drift"][key] for key in ("hash", "since")}
    assert result | {"namespace": "research"} == expected
