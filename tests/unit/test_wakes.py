"""Which deadlines a wake carries."""

import json

import pytest

from podmend.events import wakes
from podmend.events.parse import WAKE, Wake, parse
from podmend.model.errors import BadInput
from podmend.model.reference import Ref

NOW = 1000
A, B = Ref("sandbox", "team", "a"), Ref("sandbox", "team", "b")


def earlier(until, **due):
    return Wake(due={f"sandbox/team/{name}": at for name, at in due.items()}, sent=NOW - 10, until=until)


@pytest.mark.parametrize(
    ("seconds", "before", "due", "until"),
    [
        pytest.param({A: 60, B: 3600}, None, {str(A): 1060}, 1360, id="a far one is the next sweep's"),
        pytest.param({A: 60}, earlier(1100, b=1030), {str(A): 1060, str(B): 1030}, 1100, id="the rest is passed on"),
        pytest.param({A: 60}, earlier(1100, a=1030), {str(A): 1030}, 1100, id="the sooner of two counts"),
        pytest.param({}, earlier(10**9, a=1030, b=10**8), {str(A): 1030}, 1360, id="a forged end is cut"),
    ],
)
def test_what_the_next_wake_carries(seconds, before, due, until):
    assert wakes.following(seconds, NOW, before) == Wake(due=due, sent=NOW, until=until)


@pytest.mark.parametrize(
    ("seconds", "before"),
    [
        pytest.param({}, None, id="no deadline"),
        pytest.param({A: 3600}, None, id="only far ones"),
        pytest.param({A: 60}, earlier(1050), id="a deadline that renews itself for ever"),
        pytest.param({}, earlier(999, a=900), id="a look that fails for ever"),
    ],
)
def test_when_wakes_end(seconds, before):
    assert wakes.following(seconds, NOW, before) is None


def test_past_twenty_resources_their_namespace_is_swept():
    due = wakes.following({Ref("sandbox", "team", f"box-{each}"): each for each in range(2000)}, NOW).due
    assert len(due) == 21
    assert due["team"] == NOW + 20


@pytest.mark.parametrize(
    "data",
    [
        {},
        {"due": {"Team": 1}, "sent": 1, "until": 1},
        {"due": {"pod/team/a": 1}, "sent": 1, "until": 1},
        {"due": {"team": float("nan")}, "sent": 1, "until": 1},
        {"due": {f"team-{each}": 1 for each in range(51)}, "sent": 1, "until": 1},
    ],
)
def test_a_malformed_wake_is_bad_input(data):
    headers = {"ce-specversion": "1.0", "ce-id": "1", "ce-type": WAKE, "ce-source": "test"}
    with pytest.raises(BadInput):
        parse(headers, json.dumps(data).encode())
