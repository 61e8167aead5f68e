from datetime import datetime, timedelta

import pytest

from podmend.cluster.throttle import Throttle
from podmend.decide import policy as policies
from podmend.decide.gates import breaker
from podmend.events.backlog import Backlog, Entry
from podmend.model.errors import Unavailable
from podmend.model.record import Record, Restart
from podmend.model.reference import Ref
from tests.support.observations import NOW


def resolve(**settings):
    return policies.resolve(tuple((name.replace("_", "-"), text, name) for name, text in settings.items()))


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1h30m", 5400), (" 1.5H ", 5400), ("0", 0), ("250ms", 0.25)]
)
def test_durations_are_gos(text, seconds):
    assert resolve(ready_timeout=text)[0].ready_timeout == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("ready_timeout", text) for text in ("30", "-1s", "1d", "", "1h 30m", "PT5M")),
        *(("window", text) for text in ("nightly", "0 0 31 2 *", "* * * * * *", "61 * * * *")),
        *(("window_timezone", text) for text in ("Mars/Olympus", "../etc/passwd", "", "Europe")),
        *(("max_restarts", text) for text in ("-1", "all", "1.5")),
        *(("mode", "on"), ("busy", "maybe"), ("approve", "yes"), ("keep_executors", "-1"), ("namespaces", "a b")),
    ],
)
def test_a_value_that_cannot_be_understood_is_named(name, text):
    (fault,) = resolve(**{name: text})[1]
    assert fault.startswith(f"{name} must be ")


def test_doubt_about_where_to_write_stops_all_writes():
    assert resolve(namespaces="a b")[0].dry_run


@pytest.mark.parametrize(
    ("window", "duration", "now", "opens"),
    [
        ("0 23 * * *", "2h", "2026-01-10T22:00:00Z", None),
        ("0 23 * * *", "2h", "2026-01-10T21:59:59Z", "2026-01-10T22:00:00Z"),
        ("0 23 * * *", "2h", "2026-01-10T23:59:59Z", None),
        ("0 23 * * *", "2h", "2026-01-11T00:00:00Z", "2026-01-11T22:00:00Z"),
        ("0 23 * * fri", "3h", "2026-01-10T00:30:00Z", None),
        # In Berlin, 02:30 doesn't exist on 29 March, and comes twice on 25 October.
        ("30 2 * * *", "1h", "2026-03-29T00:59:00Z", "2026-03-29T01:00:00Z"),
        ("30 2 * * *", "1h", "2026-03-29T01:30:00Z", None),
        ("0 1 * * *", "2h", "2026-03-29T01:59:00Z", None),
        ("0 1 * * *", "2h", "2026-10-25T01:00:00Z", "2026-10-26T00:00:00Z"),
        ("30 2 * * *", "30m", "2026-10-25T00:45:00Z", None),
        ("30 2 * * *", "30m", "2026-10-25T01:45:00Z", "2026-10-26T01:30:00Z"),
    ],
)
def test_windows_cross_midnight_and_changes_of_daylight_time(window, duration, now, opens):
    policy, faults = resolve(window=window, window_duration=duration, window_timezone="Europe/Berlin")
    assert (faults, policy.next_opening(datetime.fromisoformat(now))) == ((), opens and datetime.fromisoformat(opens))


def attempts(*minutes, hashes="abababababab", outcome="closed"):
    restarts = (
        Restart(pod=str(at), revision=hash_, at=NOW + timedelta(minutes=at), matched=outcome == "matched")
        for at, hash_ in zip(minutes, hashes, strict=False)
    )
    return Record(restarts=tuple(restarts))


@pytest.mark.parametrize(
    ("minutes", "until"),
    [
        ((0, 1), None),
        ((0, 1, 2), 3),
        ((0, 6, 11), None),
        ((0, 1, 2, 3), 5),
        ((0, 1, 2, 3, 5, 9, 17), 33),
        ((0, 1, 2, 30), None),
    ],
)
def test_the_delay_grows_from_the_third_restart_in_ten_minutes(minutes, until):
    assert breaker.not_before(attempts(*minutes), NOW + timedelta(minutes=minutes[-1])) == (
        until and NOW + timedelta(minutes=until)
    )


@pytest.mark.parametrize(
    ("hashes", "outcome", "tripped"),
    [("a", "closed", False), ("aa", "open", True), ("aab", "closed", False), ("aa", "matched", False)],
)
def test_the_breaker_counts_wrong_replacements_for_one_hash(hashes, outcome, tripped):
    assert breaker.tripped(attempts(0, 1, 2, hashes=hashes, outcome=outcome), "a") == tripped


def test_the_request_rate_is_bounded_after_a_burst():
    throttle = Throttle(4, 1)
    assert [throttle.reserve(100, 101) for _ in range(7)] == [100] * 4 + [100.25, 100.5, 100.75]
    with pytest.raises(Unavailable):
        throttle.reserve(100, 101)


def test_the_relays_queue_merges_repeats_and_turns_an_overflow_into_a_sweep():
    backlog, refs = Backlog(limit=2), [Ref("sandbox", "ns", f"box-{number}") for number in range(50)]
    backlog.put(refs[0], Entry("delete"))
    for ref in refs * 2:
        backlog.put(ref)
    assert [backlog.take() for _ in range(len(backlog))] == [
        (refs[0], Entry("delete")),
        (refs[1], Entry()),
        (None, Entry()),
    ]


def layered(installed, namespace, resource):
    def notes(found):
        return {f"podmend.dev/{name}": text for name, text in found.items()}

    own = policies.from_annotations(notes(namespace), policies.NAMESPACE_SETTINGS, "the Namespace's")
    inherited = policies.with_namespace(policies.from_config_map(installed), own)
    return policies.resolve(policies.with_resource(inherited, notes(resource)))


REPORT, OFF, SHARE = {"mode": "report"}, {"mode": "off"}, "max-restarts-per-namespace"


@pytest.mark.parametrize(
    ("installed", "namespace", "resource", "field", "value"),
    [
        (REPORT, OFF, {}, "mode", "off"),
        ({}, OFF, REPORT, "mode", "report"),
        ({}, REPORT | {"locked": "mode"}, {"mode": "nonsense"}, "mode", "report"),
        ({"locked": "mode"}, REPORT | {"locked": ""}, OFF, "mode", "report"),
        ({"locked": "mode"}, {"locked": "busy"}, {"locked": ""}, "locked", ("mode", "busy")),
        ({SHARE: "5"}, {"max-restarts": "2"}, {SHARE: "9"}, "max_restarts_per_namespace", 2),
        ({SHARE: "5"}, {SHARE: "9"}, {}, "max_restarts_per_namespace", 5),
        ({SHARE: "5"}, {SHARE: "unlimited"}, {}, "max_restarts_per_namespace", 5),
        ({}, {"max-restarts": "99"}, {}, "max_restarts", 10),
        ({}, {"dry-run": "true"}, {}, "dry_run", False),
        ({"max-stale": "1h", "locked": "max-stale"}, {}, OFF, "mode", "report"),
    ],
)
def test_a_namespace_stands_between_the_installation_and_the_resource(installed, namespace, resource, field, value):
    policy, faults = layered(installed, namespace, resource)
    assert (getattr(policy, field), faults) == (value, ())


def test_a_slip_among_the_locked_names_is_a_fault_and_unlocks_nothing():
    policy, faults = layered({}, {"locked": "mode,windoow"}, OFF)
    assert (policy.mode, "the Namespace's annotation podmend.dev/locked" in faults[0]) == ("report", True)


@pytest.mark.parametrize(
    ("name", "installed", "slip"),
    [("mode", "off", "of"), ("window", "0 2 * * *", "0 3 * *"), ("min-ready", "5m", "9 min")],
)
def test_the_value_beneath_one_that_cannot_be_understood_wins(name, installed, slip):
    policy, faults = layered({name: installed}, {name: slip + "?"}, {name: slip})
    assert (policy, len(faults)) == (layered({name: installed}, {}, {})[0], 1)


def test_a_lock_on_the_window_covers_its_duration_and_zone():
    policy, _ = layered({"locked": "window"}, {"window-timezone": "Asia/Tokyo"}, {"window-duration": "24h"})
    assert policy == layered({"locked": "window"}, {}, {})[0]
