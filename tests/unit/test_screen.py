"""What fits on a screen, and the steps of a rollout."""

from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from podmend.cli.output import layout
from podmend.cli.output.screen import Screen, needs_attention
from podmend.commands import steps
from podmend.model.errors import BadInput
from podmend.model.reference import Ref
from podmend.model.report import BudgetUse, ChangeStatus, Drift, Readiness, Report, Result, Slot
from tests.support.observations import NOW, planned, sandbox

WORDS = st.text("abc-/.", min_size=1, max_size=70)


@given(st.lists(st.tuples(WORDS, WORDS, WORDS, st.lists(WORDS, max_size=5).map(" ".join)), min_size=1, max_size=4))
def test_a_table_fits_eighty_columns_and_splits_no_word(rows):
    lines = [line.plain for line in layout.lines(("A", "B", "C", "WHY"), rows, 80)]
    assert max(len(line.rstrip()) for line in lines) <= 80
    assert {word for row in rows for cell in row for word in cell.split()} <= set(" ".join(lines).split())


def result(number):
    state, reason = ("Stuck", "failed") if number == 4321 else ("Held", "budget") if number % 3 else ("UpToDate", None)
    since = NOW - timedelta(hours=3) if reason else None
    return Result(
        api_version="agents.x-k8s.io/v1beta1",
        kind="Sandbox",
        namespace=f"team-{number % 50}",
        name=f"notebook-{number}",
        drift=Drift(state=state, reason=reason, since=since),
        readiness=Readiness(state="Ready"),
        message="spec.podTemplate.spec.containers[agent].image changed: waiting for the restart budget (max-restarts)",
    )


def test_five_thousand_resources_fit_on_one_screen_with_the_worst_first():
    slots = tuple(Slot(kind="sandbox", namespace="team-21", name=f"notebook-{number}") for number in range(10))
    report = Report(results=tuple(map(result, range(5000))), budget=BudgetUse(limit=10, slots=slots, waiting=3332))
    lines = [line.plain for line in Screen(report, [*filter(needs_attention, report.results)], NOW, 80, 21).lines()]
    assert (len(lines) <= 21, max(len(line.rstrip()) for line in lines) <= 80) == (True, True)
    assert lines[0] == "3,333 of 5,000 resources need attention."
    first = next(line for line in lines if "sandbox/" in line)
    assert first.split() == ["team-21", "sandbox/notebook-4321", "Stuck", "Ready", "3h"]


def test_three_hundred_changes_fit_beside_them_with_the_stopped_and_the_largest_first():
    small = ChangeStatus(
        id="0" * 10, fields=("spec.podTemplate.spec.containers[agent].image",), state="Waiting", waiting=1
    )
    large = small.but(id="1" * 10, state="Progressing", waiting=1700, reason="canary", since=NOW)
    changes = (*[small] * 300, large, small.but(id="2" * 10, state="Stopped", failed=2, reason="change-failed"))
    report = Report(results=tuple(map(result, range(2000))), budget=BudgetUse(limit=10), changes=changes)
    lines = [line.plain for line in Screen(report, [*filter(needs_attention, report.results)], NOW, 80, 21).lines()]
    assert len(lines) <= 21
    assert max(len(line.rstrip()) for line in lines) <= 80
    rows = [line.split()[:3] for line in lines if line.startswith(("1111", "2222", "(300"))]
    assert rows == [["2" * 10, "Stopped", "1"], ["1" * 10, "Progressing", "1700"], ["(300", "more)", "-"]]


def test_a_setting_that_cannot_be_understood_needs_attention_and_is_counted():
    found = planned(*sandbox(window_duration="2d")).result
    assert needs_attention(found)
    lines = [line.plain.split() for line in Screen(Report(results=(found,)), [], NOW, 80, 21).lines()]
    assert ["ns", "1", "0", "1", "0", "0", "0", "-"] in lines


def test_an_incomplete_check_does_not_look_healthy():
    report = Report(results=(result(0),), errors=("a list failed",))
    head, budget, *_ = (line.plain for line in Screen(report, [], NOW, 80, 21).lines())
    assert ("incomplete" in head, "weren't checked" in budget) == (True, True)


@pytest.mark.parametrize(
    ("text", "total", "sizes"),
    [
        ("1,10%,100%", 150, [1, 15, 150]),
        ("1,10%,100%", 3, [1, 3]),
        (" 2, 50% ", 9, [2, 5]),
        ("5,50%", 3, [3]),
        ("1", 0, []),
    ],
)
def test_the_steps_of_a_rollout(text, total, sizes):
    assert steps.sizes(text, total) == sizes


@pytest.mark.parametrize("text", ["", "0", "1,,2", "101%", "half", "3,1", "50%,10%"])
def test_bad_steps_are_refused(text):
    with pytest.raises(BadInput, match="--steps"):
        steps.sizes(text, 9)


def test_namespaces_take_turns_within_a_rank():
    ranks = {Ref("sandbox", *name.split("/")): rank for name, rank in {"a/1": 1, "a/2": 1, "b/1": 1, "b/2": 0}.items()}
    assert [f"{ref.namespace}/{ref.name}" for ref in steps.in_order(ranks)] == ["b/2", "a/1", "b/1", "a/2"]
