"""The budget's verbs."""

from functools import reduce

import pytest

from podmend.decide import policy as policies
from podmend.decide.progress import budget
from podmend.model.stored import Budget, BudgetEntry


def limits(total="4", share="2"):
    return policies.resolve((("max-restarts", total, ""), ("max-restarts-per-namespace", share, "")))[0]


def claim(text):
    """`a1` is a resource in the namespace a."""
    return BudgetEntry(ref=f"sandbox/{text[0]}/{text}", uid=text)


def lists(slots="", waiters=""):
    return Budget(slots=tuple(map(claim, slots.split())), waiters=tuple(map(claim, waiters.split())))


@pytest.mark.parametrize(
    ("before", "policy", "after"),
    [
        (lists("a1", "a2"), limits(), lists("a1 a2")),
        (lists("a1 a3"), limits(), lists("a1 a3", "a2")),
        (lists("b1 b2 c1 c2"), limits(), lists("b1 b2 c1 c2", "a2")),
        (lists("a2 a1 a3"), limits(), lists("a1 a3 a2")),
        (lists("", "a2"), limits("unlimited", "unlimited"), lists()),
        (lists("b1"), limits("unlimited"), lists("b1 a2")),
    ],
)
def test_a_claim_takes_a_slot_or_waits(before, policy, after):
    assert budget.claim(before, claim("a2"), policy) == after


@pytest.mark.parametrize(
    ("state", "chosen"),
    [
        (lists("a1", "a2 b1"), "b1"),
        (lists("", "a1 b1"), "a1"),
        (lists("a1 a2", "a3"), None),
        (lists("a1 a2 b1 b2", "c1"), None),
        (budget.release(lists("a1", "a2 a3 b1"), "a1"), "b1"),
    ],
)
def test_a_free_slot_goes_to_the_namespace_that_holds_the_fewest_and_then_in_turn(state, chosen):
    assert budget.next_waiter(state, lambda _: limits()) == (chosen and claim(chosen))


def test_one_namespace_cannot_crowd_the_others_off_the_list():
    everyone = [claim(f"{namespace}{number}") for namespace in "ab" for number in range(300)]
    full = reduce(budget.join, everyone, Budget())
    assert [sum(each.namespace == namespace for each in full.waiters) for namespace in "ab"] == [100, 100]
    assert reduce(budget.join, everyone, full) == full


@pytest.mark.parametrize(
    ("name_all", "text"), [(True, "sandbox/a/a1, sandbox/b/b1"), (False, "sandbox/a/a1, and 1 in other namespaces")]
)
def test_holders_in_other_namespaces_are_named_only_to_a_reader_of_the_budget(name_all, text):
    assert budget.holders(lists("a1 b1"), "a", name_all=name_all) == f"the slots are held by {text}"
