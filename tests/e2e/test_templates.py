"""One edit of a SandboxTemplate, beside agent-sandbox's own controller and its extensions."""

import os

import pytest

from podmend.local import samples
from podmend.local.types import SANDBOX, SANDBOX_TEMPLATE
from podmend.model.objects import name, uid
from podmend.model.reference import ResourceType
from tests.e2e.cluster import SERVE, wait

VOLUME = ResourceType("", ("v1",), "PersistentVolume", "persistentvolumes")
OLD, NEW = os.environ.get("E2E_WORKLOAD_IMAGES", "busybox:1.36,busybox:1.37").split(",")
WORK = f"test -d /opt/podmend && exit 1; {SERVE}"
"""So podmend's own image is one that crashes."""
CLAIMS = ("alice", "bob", "carol")


@pytest.fixture
def storage(cluster, team):
    """The name of a class with a volume for each Sandbox, and for the pool's next member."""
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": team.ns}
    made = []
    for number in range(len(CLAIMS) + 2):
        path = {"path": f"/tmp/podmend-{team.ns}-{number}", "type": "DirectoryOrCreate"}
        volume = {"metadata": {"name": f"{team.ns}-{number}"}, "spec": spec | {"hostPath": path}}
        made.append(cluster.api.create(VOLUME, "", volume))
    yield team.ns
    for each in made:
        cluster.api.delete(VOLUME, "", name(each), uid(each))


def set_image(team, image):
    spec = team.api.get(SANDBOX_TEMPLATE, team.ns, "agent")["spec"]["podTemplate"]["spec"]
    spec["containers"][0]["image"] = image
    team.api.patch(SANDBOX_TEMPLATE, team.ns, "agent", {"spec": {"podTemplate": {"spec": spec}}})


def claimed(team):
    boxes = team.api.find(SANDBOX, team.ns)
    return sorted(name(each) for each in boxes if each["metadata"]["ownerReferences"][0]["kind"] == "SandboxClaim")


def test_a_templates_image_reaches_its_claims_and_a_crashing_one_stops_at_the_canary(cluster, team, storage):
    if not cluster.api.served(SANDBOX_TEMPLATE):
        pytest.skip("it needs agent-sandbox with its extensions")
    policy = ("policy.on-template-change=restart", "policy.max-restarts=3", "policy.min-ready=5s")
    cluster.install("runtime=deployment", "followTemplates=true", *policy)
    template = samples.sandbox_template("agent", OLD)
    template["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"] = storage
    template["spec"]["podTemplate"]["spec"]["containers"][0]["command"] = ["sh", "-c", WORK]
    template["spec"]["envVarsInjectionPolicy"] = "Allowed"
    team.add(template)
    team.add(samples.warm_pool("agent", 1))
    (member,) = wait(lambda: team.api.find(SANDBOX, team.ns), "the pool's member")
    wait(lambda: team.runs(name(member)), "the member's pod")
    for user in CLAIMS:
        claim = samples.sandbox_claim(user, "agent")
        claim["spec"]["env"] = [] if user == "alice" else [{"name": "OWNER", "value": user}]
        team.add(claim)
    wait(lambda: len(claimed(team)) == len(CLAIMS), "the claims")
    boxes = claimed(team)
    assert name(member) in boxes
    team.await_current(*boxes)
    for box in boxes:
        team.inside(box, "sh", "-c", f"echo {box} > /home/work")

    set_image(team, NEW)
    team.await_current(*boxes, image=NEW)
    assert team.pods_of(*boxes) == [2, 2, 2]
    assert team.inside("bob", "sh", "-c", "echo $OWNER").strip() == "bob"

    set_image(team, cluster.image)

    def is_stopped():
        return sum("is stopped" in team.verdict(box)["message"] for box in boxes) == 2

    wait(is_stopped, "the change to stop", 240)
    assert sorted(team.verdict(box)["drift"] for box in boxes) == ["Held", "Held", "Stuck"]
    assert sum(team.runs(box, image=NEW) is True for box in boxes) == 2

    set_image(team, NEW)
    team.await_current(*boxes, image=NEW)
    assert sorted(team.pods_of(*boxes)) == [2, 2, 4]
    assert [team.inside(box, "cat", "/home/work").strip() for box in boxes] == boxes
