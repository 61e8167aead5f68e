"""What the idle probe sends, and what it makes of each answer."""

import json

import pytest

from podmend.cluster import probe
from podmend.local.processes import free_port
from podmend.model.idle import AskIdle, Unclear
from tests.support.workload import APPLICATIONS, JOBS, RECORDED, STREAMING, THREADS, answer, endless, serving, spark


@pytest.fixture
def workload():
    with serving() as server:
        yield server


def ask(workload, path=None):
    return probe.is_idle(AskIdle("127.0.0.1", workload.port, path))


def test_the_request_takes_no_proxy_and_carries_no_credential(workload, monkeypatch, tmp_path):
    (tmp_path / ".netrc").write_text("default login someone password something\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    for variable in ("http_proxy", "all_proxy", "no_proxy"):
        for spelling in (variable, variable.upper()):
            monkeypatch.setenv(spelling, "" if variable == "no_proxy" else f"http://127.0.0.1:{free_port()}")
    workload.answers["/idle"] = answer(200)
    assert ask(workload, "/idle") is True
    ((_, *headers),) = workload.requests
    assert {line.partition(":")[0] for line in headers} == {"Host", "Accept-Encoding", "User-Agent"}


@pytest.mark.parametrize(
    ("status", "idle"),
    [
        (200, True),
        (204, True),
        (409, False),
        (503, False),
        (302, Unclear(302)),
        (403, Unclear(403)),
        (500, Unclear(500)),
    ],
)
def test_a_status_means_idle_or_busy_or_is_passed_on(workload, status, idle):
    workload.answers["/idle"] = answer(status)
    assert ask(workload, "/idle") == idle


@pytest.mark.parametrize(
    ("moment", "idle"),
    [
        ("no query yet", True),
        ("before the first batch", False),
        ("no data", False),
        ("between batches", False),
        ("stopped", True),
    ],
)
def test_spark_is_not_idle_from_the_start_of_a_streaming_query_until_it_stops(workload, moment, idle):
    workload.answers = spark(moment)
    assert ask(workload) is idle


def test_a_streaming_query_is_found_behind_thousands_of_threads(workload):
    threads = STREAMING["stopped"]["threads"] * 2000 + STREAMING["between batches"]["threads"]
    workload.answers = spark() | {THREADS: answer(200, json.dumps(threads).encode())}
    assert ask(workload) is False


@pytest.mark.parametrize(
    ("path", "pieces", "found"),
    [
        pytest.param(APPLICATIONS, answer(200, RECORDED["ended"]), Unclear(), id="no application"),
        pytest.param(APPLICATIONS, answer(200, b"<html>"), Unclear(), id="not Spark"),
        pytest.param(APPLICATIONS, answer(200, b"[" * 50_000), Unclear(), id="nested too deeply"),
        pytest.param(APPLICATIONS, answer(403, RECORDED["applications"]), Unclear(403), id="forbidden"),
        pytest.param(APPLICATIONS, [b"SSH-2.0\r\n"], None, id="not HTTP"),
        pytest.param(JOBS, answer(500, RECORDED["ended"]), Unclear(500), id="an error"),
        pytest.param(JOBS, answer(200), Unclear(), id="empty"),
        pytest.param(JOBS, answer(200, b"[] and more"), Unclear(), id="more than a list"),
        pytest.param(THREADS, answer(404), Unclear(404), id="no thread dump"),
        pytest.param(THREADS, answer(200, b"[ ]"), Unclear(), id="no thread"),
        pytest.param(THREADS, answer(200, b'[{"name": "main"}]'), Unclear(), id="threads of another shape"),
        pytest.param(THREADS, answer(200, b'[{"threadName": 1}]'), Unclear(), id="a number for a name"),
        pytest.param(THREADS, answer(200, b'[{"threadName": "main"},'), Unclear(), id="cut short"),
        pytest.param(THREADS, [], Unclear(), id="it hangs up"),
    ],
)
def test_an_answer_that_is_not_sparks_is_never_idle(workload, path, pieces, found):
    workload.answers = spark() | {path: pieces}
    assert ask(workload) == found


@pytest.mark.parametrize(
    ("path", "start", "idle"),
    [
        pytest.param("/idle", answer(200), True, id="a body"),
        pytest.param("/idle", [b"HTTP/1.1 200 -\r\nLong: "], None, id="a header"),
        pytest.param(APPLICATIONS, answer(200, b"["), Unclear(), id="applications"),
        pytest.param(APPLICATIONS, answer(200, b"-1\r\n", "Transfer-Encoding: chunked"), None, id="a negative chunk"),
        pytest.param(JOBS, answer(200, RECORDED["running"][:-1]), False, id="jobs"),
        pytest.param(THREADS, answer(200, b"["), Unclear(), id="threads"),
    ],
)
def test_only_the_start_of_a_huge_answer_is_read(workload, path, start, idle):
    workload.answers = spark() | {path: endless(start, b" " * 2**16)}
    assert ask(workload, path if path == "/idle" else None) == idle
    assert workload.sent < 2**25  # The kernel's buffers take a few megabytes.


@pytest.mark.parametrize(
    ("path", "start", "found"), [("/idle", [b"HTTP/1.1"], None), (APPLICATIONS, answer(200), Unclear())]
)
def test_an_answer_that_trickles_in_is_cut_off(workload, monkeypatch, path, start, found):
    monkeypatch.setattr(probe, "_SECONDS", 0.3)
    workload.answers[path] = endless(start, b" ", pause=0.02)
    assert ask(workload, path if path == "/idle" else None) == found
    assert workload.sent < 500  # Ten seconds' worth.
