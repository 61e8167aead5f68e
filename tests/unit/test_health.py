"""The health script, in a real Lua 5.1 with only the libraries that Argo CD opens."""

import itertools

import pytest
import yaml
from lupa.lua51 import LuaRuntime

from generate.derived import HEALTH_KINDS
from tests.support.tools import ROOT, recording

SCRIPTS = yaml.safe_load((ROOT / "gitops/argocd/health.yaml").read_text())["data"]
DRIFTS = ("UpToDate", "Drifted", "Unknown", "Held", "Restarting", "Stuck")
READINESS = ("Ready", "Waiting", "TimedOut", "Inactive")


def health(name, behind=0, status=None, spec=None, **verdict):
    obj = recording(name)[0]
    obj["spec"] |= spec or {}
    notes = {"message": "why"} | verdict | {"observed-generation": str(obj["metadata"]["generation"] - behind)}
    obj["metadata"]["annotations"] = {f"podmend.dev/{key}": text for key, text in notes.items()} if verdict else None
    obj["status"] = obj["status"] if status is None else status or None
    return assessed(obj)["status"]


def assessed(obj):
    lua = LuaRuntime()
    lua.execute('getmetatable("").__index = nil; string, math, io, debug, coroutine, os, python = nil')
    lua.globals().obj = lua.table_from(obj, recursive=True)
    group = obj["apiVersion"].partition("/")[0]
    return dict(lua.execute(SCRIPTS[f"resource.customizations.health.{group}_{obj['kind']}"]))


def test_there_is_a_script_for_each_kind():
    assert [key.rpartition("health.")[2] for key in SCRIPTS] == list(HEALTH_KINDS)


@pytest.mark.parametrize(
    ("name", "verdict", "expected"),
    [
        ("connect-running", {}, "Healthy"),
        ("connect-running", {"drift": "UpToDate", "readiness": "Ready"}, "Healthy"),
        ("connect-running", {"drift": "Stuck", "readiness": "Ready"}, "Degraded"),
        (
            "connect-running",
            {"drift": "UpToDate", "readiness": "Waiting", "status": {"state": "NotReady"}},
            "Progressing",
        ),
        ("sandbox-running", {"drift": "UpToDate", "readiness": "TimedOut"}, "Degraded"),
        ("sandbox-running", {"drift": "UpToDate", "readiness": "Waiting", "status": {}}, "Progressing"),
        ("app-executors-pending", {"readiness": "Waiting"}, "Progressing"),
        ("app-executors-pending", {"readiness": "TimedOut"}, "Degraded"),
        ("app-running", {"readiness": "Ready"}, "Healthy"),
        ("app-running", {"status": {}}, "Progressing"),
        ("app-running", {"status": {"applicationState": {"state": "FAILED"}}}, "Degraded"),
        ("app-suspended-orphans", {"readiness": "Inactive"}, "Healthy"),
        ("app-suspended-orphans", {"message": "the application is suspended; requeue 1: why"}, "Degraded"),
    ],
)
def test_health(name, verdict, expected):
    assert health(name, **verdict) == expected


@pytest.mark.parametrize("name", ["sandbox-running", "connect-running", "app-running"])
def test_a_sync_never_waits_for_its_own_hook_nor_fails_on_an_old_verdict(name):
    for drift, readiness in itertools.product(DRIFTS, READINESS):
        assert health(name, behind=1, drift=drift, readiness=readiness) == "Healthy"
        assert drift == "UpToDate" or health(name, drift=drift, readiness=readiness) in ("Healthy", "Degraded")


@pytest.mark.parametrize("name", ["connect-running", "app-running"])
def test_a_waiting_verdict_that_nothing_refreshes_ends_with_the_operators_status(name):
    assert health(name, readiness="Waiting") == "Healthy"


HOPE = ("Degraded", "Missing", "Progressing", "Healthy")
# What Argo CD's own check says of an application that wants three executors, by its state and its executors' states.
BUILT_IN = [
    *((state, None, "Degraded") for state in ("FAILED", "FAILING", "SUBMISSION_FAILED")),
    ("INVALIDATING", None, "Missing"),
    *(
        (state, None, "Progressing")
        for state in ("", "SUBMITTED", "PENDING_RERUN", "RESUMING", "SUCCEEDING", "UNKNOWN")
    ),
    ("RUNNING", None, "Progressing"),
    ("RUNNING", ["PENDING"] * 3, "Progressing"),
    ("RUNNING", ["RUNNING"], "Progressing"),
    ("RUNNING", ["RUNNING", "RUNNING", "FAILED", "PENDING"], "Progressing"),
]
VERDICTS = [{}, *({"readiness": each, "behind": behind} for each in READINESS for behind in (0, 1))]


def application(state, executors):
    entries = {"executorState": {f"exec-{number}": each for number, each in enumerate(executors)}} if executors else {}
    return {"applicationState": {"state": state}} | entries


@pytest.mark.parametrize(("state", "executors", "built_in"), BUILT_IN)
def test_it_is_never_more_hopeful_than_argo_cds_own_check_about_a_failed_or_starting_application(
    state, executors, built_in
):
    for verdict in VERDICTS:
        assert HOPE.index(health("app-running", status=application(state, executors), **verdict)) <= HOPE.index(
            built_in
        )


@pytest.mark.parametrize(
    ("state", "executors", "spec"),
    [
        ("RUNNING", ["RUNNING"] * 3, {}),
        ("RUNNING", ["UNKNOWN"] * 1000, {}),
        ("RUNNING", ["RUNNING"] * 1000, {"executor": {"instances": 2000}}),
        ("RUNNING", None, {"sparkConf": {"spark.kubernetes.driver.master": "local[*]"}}),
        ("RUNNING", None, {"sparkConf": {"spark.master": "spark://master:7077"}}),
        ("RUNNING", None, {"dynamicAllocation": {"enabled": True}}),
        ("SUSPENDED", None, {"suspend": True}),
        ("COMPLETED", ["COMPLETED"], {}),
        ("FAILED", None, {}),
    ],
)
def test_an_application_that_has_come_to_rest_never_keeps_a_sync_waiting(state, executors, spec):
    for verdict in VERDICTS:
        assert health("app-running", status=application(state, executors), spec=spec, **verdict) in (
            "Healthy",
            "Degraded",
        )


def test_a_ready_verdict_stands_where_the_operator_no_longer_tracks_the_executors():
    assert health("app-running", status=application("RUNNING", ["UNKNOWN"] * 100), readiness="Ready") == "Healthy"


@pytest.mark.parametrize("drift", ["UpToDate", "Held"])
def test_a_failed_sandbox_is_degraded(drift):
    status = {"conditions": [{"type": "Finished", "status": "True", "reason": "PodFailed"}]}
    assert health("sandbox-running", status=status, drift=drift, readiness="TimedOut") == "Degraded"
