"""What a real Argo CD wrote, sent and concluded."""

import json

import pytest

from podmend.argocd.tracking import tracks
from podmend.cluster.settings import Variables
from podmend.events.callers import Caller, identify
from podmend.events.parse import Commit, parse
from tests.support.tools import FIXTURES
from tests.unit.test_health import assessed

RECORDED = json.loads((FIXTURES / "argocd.json").read_text())


@pytest.mark.parametrize("seen", [*RECORDED["sandboxes"], *RECORDED["spark"]])
def test_the_tests_lua_concludes_what_argo_cd_did(seen):
    assert assessed(seen["resource"]) == seen["health"]


@pytest.mark.parametrize("seen", [*RECORDED["sandboxes"], *RECORDED["spark"], RECORDED["template"]])
def test_a_resource_belongs_to_the_application_that_applied_it(seen):
    assert tracks(seen["app"], seen["resource"])
    assert not tracks("other", seen["resource"])


def test_the_notification_bears_the_token_and_names_the_commit():
    headers, body = RECORDED["notification"]["headers"], RECORDED["notification"]["body"]
    installed = Variables.read({"PODMEND_INSTALLED": "true", "PODMEND_TOKEN": "trial-token"})
    assert identify(installed, headers["Authorization"]) is Caller.TRUSTED
    commit = Commit(app="replaced", revision="7072b9e1c3f6a1ee8859513bd8d864cf0306c450")
    assert parse(headers, body.encode()).subject == commit
