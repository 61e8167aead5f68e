"""The health script, in a real Lua 5.1 with only the libraries that Argo CD opens."""

import itertools

import pytest
import yaml
from lupa.lua51 import LuaRuntime

from tests.support.generated import HEALTH_KINDS
from tests.support.tools import ROOT, recording

SCRIPTS = yaml.safe_load((ROOT / "gitops/argocd/health.yaml").read_text())["data"]
DRIFTS = ("UpToDate", "Drifted", "Unknown", "Held", "Restarting", "Stuck")
READINESS = ("Ready", "Waiting", "TimedOut", "Inactive")


def health(name, behind=0, status=None, **verdict):
    obj = recording(name)[0]
    notes = verdict | {"observed-generation": str(obj["metadata"]["generation"] - behind), "message": "why"}
    obj["metadata"]["annotations"] = {f"podmend.dev/{key}": text for key, text in notes.items()} if verdict else None
    obj["status"] = obj["status"] if status is None else status or None
    lua = LuaRuntime()
    lua.execute('getmetatable("").__index = nil; string, math, io, debug, coroutine, os, python = nil')
    lua.globals().obj = lua.table_from(obj, recursive=True)
    return lua.execute(SCRIPTS[f"resource.customizations.health.{obj['apiVersion'].partition('/')[0]}_{obj['kind']}"])[
        "status"
    ]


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
        ("app-running", {"status": {}}, "Healthy"),
        ("app-running", {"status": {"applicationState": {"state": "FAILED"}}}, "Degraded"),
        ("app-suspended-orphans", {"readiness": "Inactive"}, "Healthy"),
    ],
)
def test_health(name, verdict, expected):
    assert health(name, **verdict) == expected


@pytest.mark.parametrize("name", ["sandbox-running", "connect-running", "app-executors-pending"])
def test_a_sync_never_waits_for_its_own_hook_nor_fails_on_an_old_verdict(name):
    for drift, readiness in itertools.product(DRIFTS, READINESS):
        assert health(name, behind=1, drift=drift, readiness=readiness) == "Healthy"
        assert drift == "UpToDate" or health(name, drift=drift, readiness=readiness) in ("Healthy", "Degraded")


@pytest.mark.parametrize("name", ["connect-running", "app-running"])
def test_a_waiting_verdict_that_nothing_refreshes_ends_with_the_operators_status(name):
    assert health(name, readiness="Waiting") == "Healthy"
