"""What the verdict says for each answer to the idle probe."""

import pytest
import yaml

from podmend.kinds.sandbox import claims
from podmend.model.idle import AskIdle, Unclear
from podmend.model.questions import AskObject
from tests.support.observations import edited, planned, sandbox

LABEL = "agents.x-k8s.io/sandbox-template-ref-hash"
CLAIM = {
    "apiVersion": "extensions.agents.x-k8s.io/v1beta1",
    "kind": "SandboxClaim",
    "name": "claim",
    "uid": "uid-claim",
}


@pytest.mark.parametrize(
    ("probe", "answer", "reason", "text"),
    [
        (":80/idle", False, "not-idle", "the pod isn't idle"),
        (":80/idle", Unclear(403), "not-idle", "the idle probe gets the status 403, and only a 2xx means idle"),
        ("spark", False, "not-idle", "Spark is running a job or a streaming query"),
        ("spark", Unclear(403), "unreachable", "Spark's UI answers with the status 403"),
        ("spark", Unclear(), "unreachable", "is incomplete, or isn't Spark's"),
    ],
)
@pytest.mark.parametrize("ready", ["True", "False"])
def test_any_answer_but_idle_holds_the_pod_and_is_named(probe, answer, reason, text, ready):
    box, pod = sandbox(idle_probe=probe)
    pod["status"]["conditions"] = [{"type": "Ready", "status": ready}]
    result = planned(edited(box), pod, answers={AskIdle: answer}).result
    assert result.drift.reason == reason
    assert result.message.partition("; ")[0].endswith(text)


def test_a_silent_pod_that_no_claim_owns_gets_no_rule():
    box, pod = sandbox(idle_probe=":80/idle")
    assert planned(edited(box), pod).result.message.endswith("the pod gives podmend no answer")


@pytest.mark.parametrize(("label", "shown"), [("01234567", "01234567"), ("any text", "TEMPLATE_HASH")])
def test_a_silent_claimed_sandbox_gets_the_rule_that_admits_podmend(label, shown):
    box, pod = sandbox(idle_probe=":8765/idle")
    box["metadata"]["ownerReferences"] = [CLAIM]
    pod["metadata"]["labels"][LABEL] = label
    claim = {"metadata": {"name": "claim", "uid": "uid-claim"}}
    result = planned(edited(box), pod, answers={AskObject(claims.CLAIM, "claim", optional=True): claim}).result
    podmend = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "PODMEND_NAMESPACE"}},
        "podSelector": {"matchLabels": {"app.kubernetes.io/name": "podmend"}},
    }
    assert result.drift.reason == "unreachable"
    assert yaml.safe_load(result.drift.holds[0].partition("with the spec ")[2]) == {
        "podSelector": {"matchLabels": {LABEL: shown}},
        "ingress": [{"from": [podmend], "ports": [{"port": 8765}]}],
    }
