from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podmend.kinds.spark.prune import prunable
from podmend.local.samples import gone_executors

STATES = ("PENDING", "RUNNING", "COMPLETED", "FAILED", "UNKNOWN")


def app(entries, instances=None):
    return {"spec": {"executor": {"instances": instances}}, "status": {"executorState": entries}}


@pytest.mark.parametrize(("gone", "keep", "removed"), [(199, 100, 0), (200, 100, 100), (5, 0, 4), (1, 0, 0), (0, 0, 0)])
def test_pruning_begins_at_twice_keep_executors_and_never_empties_the_map(gone, keep, removed):
    assert len(prunable(app(gone_executors("a", 1, gone)), (), keep)) == removed


def test_1000_is_newer_than_999():
    assert set(prunable(app(gone_executors("a", 997, 4)), (), 2)) == gone_executors("a", 997, 2).keys()


def kueue_is_satisfied(entries, instances):
    counts = Counter(entries.values())
    return counts["RUNNING"] + counts["COMPLETED"] >= (instances or 0)


def argo_cd_sees(entries):
    """All that its check reads: whether the map is there once empty ones are dropped, and how many run."""
    return bool(entries), Counter(entries.values())["RUNNING"]


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.sampled_from(STATES), st.integers(1, 250)), max_size=6),
    st.none() | st.integers(0, 600),
    st.sampled_from([0, 1, 10, 100]),
    st.integers(0, 30),
)
def test_pruning_never_changes_what_kueue_or_argo_cd_conclude(runs, instances, keep, with_pods):
    entries = {}
    for state, count in runs:
        entries |= gone_executors("a", len(entries) + 1, count, state)
    pods = set(list(entries)[:with_pods])
    doomed = set(prunable(app(entries, instances), pods, keep))
    left = {name: state for name, state in entries.items() if name not in doomed}
    assert kueue_is_satisfied(left, instances) == kueue_is_satisfied(entries, instances)
    assert argo_cd_sees(left) == argo_cd_sees(entries)
    assert not doomed & pods
    assert {entries[name] for name in doomed} <= {"COMPLETED", "FAILED", "UNKNOWN"}
    assert not doomed or prunable(app(left, instances), pods, keep) == []
