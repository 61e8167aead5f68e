"""What `status` and the gauges say of a change."""

from datetime import timedelta

import pytest

from podmend.decide.progress import changes
from podmend.model.budget import Budget
from podmend.model.leases import BudgetView
from podmend.model.report import Drift, Result
from tests.support.observations import NOW
from tests.support.stories import played


def waiter(reason, *fields, change="x"):
    drift = Drift(state="Held", hash="v1:next", reason=reason, change=change, fields=fields or ("image",))
    return Result(api_version="agents.x-k8s.io/v1beta1", kind="Sandbox", namespace="a", name="box", drift=drift)


def summary(results, budget, namespaces=(), minutes=0):
    return changes.summary(results, [BudgetView(budget)], namespaces, NOW + timedelta(minutes=minutes))


@pytest.mark.parametrize(
    ("story", "reason", "expected"),
    [
        ("", "window", {"state": "Waiting"}),
        ("", "budget", {"state": "Progressing"}),
        ("a+ a~", "window", {"state": "Progressing", "verified": 1, "under_way": 1}),
        ("a-", "window", {"state": "Stopped", "failed": 1}),
        ("", "change-failed", {"state": "Stopped"}),
    ],
)
def test_the_state_and_the_counts(story, reason, expected):
    (found,) = summary([waiter(reason)], played(story))
    counts = {"waiting": 1, "under_way": 0, "verified": 0, "failed": 0}
    assert found.model_dump(include={"state", *counts}, by_alias=False) == counts | expected
    assert found.reason == reason


@pytest.mark.parametrize(
    ("story", "namespaces", "minutes", "shown"),
    [
        ("a-", (), 0, ["x"]),
        ("a-", ("a",), 0, ["x"]),
        ("a-", ("b",), 0, []),
        ("a-", (), 61, []),
        ("a+", (), 0, []),
    ],
)
def test_a_change_that_no_pod_waits_for_shows_only_where_it_was_stopped_lately(story, namespaces, minutes, shown):
    assert [each.id for each in summary([], played(story), namespaces, minutes)] == shown


def test_a_change_is_described_by_the_fields_that_all_its_pods_share():
    (found,) = summary([waiter("budget", "image", "env"), waiter("budget", "image", "args")], Budget())
    assert found.fields == ("image",)


def test_the_worst_change_comes_first_and_a_resource_with_none_is_left_out():
    reasons = {"slow": "window", "going": "budget", "bad": "change-failed", None: "window"}
    found = summary([waiter(reason, change=change) for change, reason in reasons.items()], Budget())
    assert [each.id for each in found] == ["bad", "going", "slow"]
