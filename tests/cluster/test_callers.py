"""An installed function tells a stranger nothing."""

import pytest

from podmend.argocd.tracking import INSTANCE_LABEL
from podmend.events import look_again
from podmend.events.parse import PING, SYNC_SUCCEEDED
from podmend.local import samples
from podmend.local.processes import until
from tests.support import roles, scenarios
from tests.support.tools import chart, objects

TOKEN = "s3cr3t"
STRANGERS = ("", "Bearer", "Bearer ", "Bearer wrong", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN, "Bearer é")


def ask(podmend, authorization, type_=PING, data=None):
    headers = {"ce-specversion": "1.0", "ce-id": "1", "ce-type": type_, "ce-source": "test"}
    return podmend.post(None, headers | {"Accept": "application/json", "Authorization": authorization}, data or {})


@pytest.fixture
def installed(world):
    world.add(scenarios.config_map("podmend", notice="1h"))
    world.settings["installed"] = "true"
    box = samples.sandbox("box") | {"metadata": {"name": "box", "labels": {INSTANCE_LABEL: "data"}}}
    return world.edit(world.running(box), scenarios.NEW)


@pytest.mark.parametrize("token", [TOKEN, ""])
def test_a_stranger_makes_it_look_and_learns_nothing(world, installed, token):
    podmend = world.serve(token=token)
    for authorization in STRANGERS:
        answer = ask(podmend, authorization)
        assert answer.status == 204
        assert look_again.HEADER not in answer.headers
    assert world.verdict(installed)["drift"] == "Held"
    assert podmend.get("/metrics").status == 401
    assert podmend.healthy()


def test_the_token_gets_the_report_and_the_metrics_and_the_relays_key_only_the_deadlines(world, installed):
    podmend = world.serve(token=TOKEN, relay_key="uid")
    assert [each["name"] for each in ask(podmend, f"Bearer {TOKEN}").json()["results"]] == ["box"]
    assert world.ns in podmend.get("/metrics", {"Authorization": f"Bearer {TOKEN}"}).data.decode()
    answer = ask(podmend, "Bearer uid")
    assert answer.data == b""
    assert list(look_again.parse_header(answer.headers[look_again.HEADER])) == [world.ref(installed)]
    assert podmend.get("/metrics", {"Authorization": "Bearer uid"}).status == 401
    assert TOKEN not in world.plane.processes.log(podmend.name)


def test_the_cause_of_an_error_goes_only_to_the_log(world, installed):
    world.account(roles.rules_without("pods", "list"))
    podmend = world.serve(token=TOKEN)
    answer = ask(podmend, "")
    assert (answer.status, answer.data) == (204, b"")
    assert "no right to list pods" in world.plane.processes.log(podmend.name)


def test_a_strangers_commit_is_not_stored(world, installed):
    world.annotate(installed, notice="0s")
    assert ask(world.serve(token=TOKEN), "", SYNC_SUCCEEDED, {"app": "data", "revision": "4f2a9c1"}).status == 204
    assert world.evictions == 1
    assert "4f2a9c1" not in str(world.events()) + world.cli("explain", "sandbox/box", "-n", world.ns).stdout


def test_the_charts_relay_is_told_of_deadlines_with_no_token(world, installed):
    (deployment,) = (each for each in objects(chart("runtime=deployment")) if each["kind"] == "Deployment")
    for container in deployment["spec"]["template"]["spec"]["containers"]:
        assert {"PODMEND_INSTALLED", "PODMEND_RELAY_KEY"} <= {each["name"] for each in container["env"]}
    world.settings["relay_key"] = "uid"
    world.annotate(installed, notice="3s")
    world.relay(world.serve().url, "--sweep-interval=1h")
    until(lambda: world.evictions, "the end of the notice")


@pytest.mark.parametrize("runtime", ["knative", "deployment"])
def test_the_function_gets_its_token_from_the_secret_that_the_chart_names(runtime):
    rendered = objects(chart(f"runtime={runtime}", "tokenSecret=mine"))
    (workload,) = (each for each in rendered if "template" in each.get("spec", ()))
    variables = {each["name"]: each for each in workload["spec"]["template"]["spec"]["containers"][0]["env"]}
    assert variables["PODMEND_TOKEN"]["valueFrom"]["secretKeyRef"] == {"name": "mine", "key": "token", "optional": True}
