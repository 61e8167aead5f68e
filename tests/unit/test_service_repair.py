"""A SparkConnect whose Service selects no pod: the verdict, and what lets the repair through."""

import copy

import pytest

from podmend.local import connect_operator, samples
from podmend.model.errors import MissingRight
from podmend.model.leases import AskBudget, BudgetView
from podmend.model.objects import labels, with_annotations
from podmend.model.questions import AskObject
from tests.support.observations import planned, settled, started, stored

REPORT = {"mode": "report"}


def scene(version="4.1.0", relabelled=True, **spec):
    """A settled server and its Service, after an edit."""
    connect = stored(samples.spark_connect("etl", 0))
    connect, server = settled(connect, started(connect_operator.server_pod(connect)))
    service = stored(connect_operator.service(connect))
    connect = copy.deepcopy(connect)
    connect["metadata"]["generation"] += 1
    connect["spec"] |= {"sparkVersion": version} | spec
    if relabelled:
        labels(server)["spark-version"] = version
    return connect, server, service


def plan_for(connect, server, service, paused=False, **settings):
    answers = {AskObject: service, AskBudget: BudgetView(paused=paused)}
    return planned(connect, server, answers=answers, settings=settings)


def verbs(plan):
    return [step.action.verb for step in plan.steps]


@pytest.mark.parametrize(
    ("edit", "settings", "state", "reason", "actions", "words"),
    [
        ({}, {}, "Drifted", None, ["repair"], "selects no pod"),
        ({"relabelled": False}, {}, "Drifted", None, [], "once the operator has relabelled the pod"),
        ({}, REPORT, "Stuck", "service", [], "podmend rollout or approve lets it through"),
        ({}, REPORT | {"locked": "approve"}, "Stuck", "service", [], "approve is locked"),
        ({}, {"paused": True}, "Stuck", "service", [], "a pause holds the repair"),
    ],
)
def test_what_holds_the_repair_after_a_new_version(edit, settings, state, reason, actions, words):
    plan = plan_for(*scene(**edit), **settings)
    assert plan.result.drift.state == state
    assert plan.result.drift.reason == reason
    assert verbs(plan) == actions
    assert words in plan.result.message


@pytest.mark.parametrize(("spec", "actions"), [({}, ["repair"]), ({"image": "spark:4.1.0"}, ["evict", "repair"])])
def test_one_approval_covers_the_repair_and_the_restart_that_was_pending_with_it(spec, actions):
    connect, server, service = scene(**spec)
    revision = plan_for(connect, server, service, **REPORT).result.drift.hash
    approved = with_annotations(connect, {"podmend.dev/approve": revision})
    assert verbs(plan_for(approved, server, service, **REPORT)) == actions


@pytest.mark.parametrize(
    ("service", "state", "reason"),
    [
        (None, "Stuck", "no-service"),
        ({"metadata": {"name": "etl-server"}, "spec": {"selector": {"app": "another"}}}, "Stuck", "no-service"),
        (MissingRight("get", "services", "ns"), "Unknown", "unchecked"),
    ],
)
def test_a_service_that_podmend_cannot_repair_is_never_called_up_to_date(service, state, reason):
    connect, server, _ = scene("4.0.0")
    plan = plan_for(connect, server, service)
    assert plan.result.drift.state == state
    assert plan.result.drift.reason == reason
    assert verbs(plan) == []


def test_a_selector_that_is_ahead_of_the_pod_is_left_to_the_operator():
    connect, server, _ = scene(relabelled=False)
    plan = plan_for(connect, server, stored(connect_operator.service(connect)))
    assert plan.result.drift.state == "Drifted"
    assert verbs(plan) == []
