"""`status`, `explain` and `approve`, also for someone who may only look."""

import json
from datetime import timedelta

from podmend.events.parse import Commit
from podmend.local import kubelet, samples
from podmend.local.processes import until
from podmend.model.objects import parse_time
from tests.support import roles, scenarios

NEW, BAD = scenarios.NEW, f"example/{kubelet.BAD_IMAGE}:1"
COMMIT = "0123456789abcdef0123456789abcdef01234567"


def reader(world, without=""):
    world.account([rule for rule in roles.rules_without(without) if rule["verbs"][0] in ("get", "list")])


def test_status_says_what_is_wrong_and_since_when_with_get_and_list_alone(world):
    world.stand_ins = scenarios.BOXES
    world.settings |= {"max_restarts": 1, "ready_timeout": "1h"}
    broken, waiting, _ = world.fleet(3)
    assert world.cli("status", "-n", world.ns, "--exit-code").returncode == 0
    world.mend(world.edit(broken, BAD))
    world.event(world.edit(waiting, NEW))
    world.later(hours=3)
    world.sweep()
    reader(world)
    start = len(world.proxy.calls)
    done = world.cli("status", "-n", world.ns, "--exit-code")
    assert (done.returncode, {call.method for call in world.proxy.calls[start:]}) == (1, {"GET"})
    (head, budget), _, (_, totals), (_, *rows) = (part.splitlines() for part in done.stdout.split("\n\n"))
    assert head == "2 of 3 resources need attention."
    assert budget == f"Budget: 1 of 1 slots in use, 1 waiting. Held by {world.ns}/box-00 (failed)."
    assert totals.split() == [world.ns, "3", "1", "1", "0", "1", "1", "3h"]
    assert [row.split()[1:5] for row in rows] == [
        ["sandbox/box-00", "Stuck", "TimedOut", "3h"],
        ["sandbox/box-01", "Held", "Ready", "3h"],
    ]
    report = json.loads(world.cli("status", "-n", world.ns, "--state", "held", "-o", "json").stdout)
    ((held,), (slot,)) = report["results"], report["budget"]["slots"]
    assert abs(parse_time(held["drift"]["since"]) - world.api.now) < timedelta(minutes=1)
    assert (held["name"], slot["name"], slot["failed"]) == ("box-01", "box-00", True)


def test_status_shows_a_hold_that_only_a_dry_run_finds(world):
    world.event(world.edit(world.running(), serviceAccountName="absent"))
    reader(world)
    (result,) = json.loads(world.cli("status", "-n", world.ns, "-o", "json").stdout)["results"]
    assert (result["drift"]["state"], result["drift"]["reason"]) == ("Stuck", "refused")


def test_status_keeps_itself_up_to_date(world):
    box = world.running(mode="report")
    world.start("status", "-n", world.ns, "-w")
    until(lambda: "Nothing needs attention" in world.plane.processes.log(f"status-{world.ns}"), "the first status")
    world.edit(box, NEW)
    until(lambda: "1 of 1 resource needs" in world.plane.processes.log(f"status-{world.ns}"), "the next")


def test_targets_are_named_as_for_kubectl(world):
    world.fleet(3)

    def names(*targets):
        done = world.cli("status", *targets, "-n", world.ns, "-o", "json")
        return done.returncode, [each["name"] for each in json.loads(done.stdout)["results"]]

    assert (
        names("sandbox", "box-00", "box-02") == names("sandbox/box-00", "sandboxes/box-02") == (0, ["box-00", "box-02"])
    )
    assert names("sandbox", "box-00", "absent") == (2, ["box-00"])
    assert "REVISION" in world.cli("status", "sandbox", "box-00", "-n", world.ns, "-o", "wide").stdout


def test_explain_keeps_ten_restarts_after_the_events_have_gone(world):
    world.stand_ins = scenarios.BOXES
    box = world.running()
    for version in range(2, 13):
        world.later(minutes=11)
        world.mend(world.edit(box, f"example/agent:{version}"))
    world.mend(world.edit(box, BAD))
    world.later(minutes=31)
    world.event(box)
    for event in world.events():
        world.delete(event | {"apiVersion": "v1", "kind": "Event"})
    reader(world)
    told = json.loads(world.cli("explain", "pod/box", "-n", world.ns, "-o", "json").stdout)
    latest, *earlier = told["restarts"]
    assert (latest["outcome"], [each["outcome"] for each in earlier][:9]) == ("failed: cant-start", ["succeeded"] * 9)
    assert (latest["causes"], latest["fields"]) == (["spec"], ["spec.podTemplate.spec.containers[agent].image"])
    assert [each["time"] for each in earlier] == sorted({each["time"] for each in earlier}, reverse=True)
    assert f"podmend release sandbox/box -n {world.ns}" in told["next"]


def test_explain_says_what_holds_a_restart_and_later_cites_its_commit(world):
    manifest = samples.sandbox("box")
    manifest["metadata"]["annotations"] = {
        "argocd.argoproj.io/tracking-id": f"data:agents.x-k8s.io/Sandbox:{world.ns}/box"
    }
    box = world.edit(world.running(manifest, busy="true"), NEW)
    assert world.cli("hook", "postsync", "--app", "data", "--revision", COMMIT, "--no-fail-on-held").returncode == 0
    shown = world.cli("explain", "sandbox", "box", "-n", world.ns).stdout
    assert ("Held (busy)" in shown, "podmend.dev/busy is removed" in shown, "never restarted" in shown) == (True,) * 3
    world.mend(world.annotate(box, busy=None))
    world.send(Commit(app="data", revision="f" * 40))
    (row,) = (
        line for line in world.cli("explain", "sandbox/box", "-n", world.ns).stdout.splitlines() if "evict" in line
    )
    assert row.split()[1:6] == ["evict", "succeeded", "enforce", "mode", COMMIT[:12]]


def test_approve_shows_what_it_lets_through_and_its_dry_run_writes_nothing(world):
    box = world.edit(world.running(mode="report"), NEW)
    for flags, words in ((["--dry-run"], "would be approved"), ([], "approved")):
        assert "approve" not in world.verdict(box)
        shown = world.cli("approve", "-n", world.ns, *flags, admin=True).stdout
        assert f" {words}: spec.podTemplate.spec.containers[agent].image changed\n" in shown
        assert "v1:" not in shown
    assert world.mend(box).drift.state == "UpToDate"


def test_without_the_installed_policy_the_action_is_unknown(world):
    world.edit(world.running(), NEW)
    reader(world, without="configmaps")
    for command in ("plan", "status"):
        (result,) = json.loads(world.cli(command, "-n", world.ns, "-o", "json").stdout)["results"]
        assert [action["verb"] for action in result["actions"]] == ["unknown"]


def test_a_failed_slot_stays_failed_while_the_next_edit_is_held(world):
    box = world.running(ready_timeout="1m")
    world.mend(world.edit(box, BAD))
    world.later(minutes=2)
    world.event(box)
    world.edit(world.annotate(box, mode="report"), NEW)
    assert f"Held by {world.ns}/box (failed)" in world.cli("status", "-n", world.ns).stdout
