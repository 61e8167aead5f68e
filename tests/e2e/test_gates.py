"""What holds a restart, with real containers and the default `min-ready` of a minute."""

import pytest

from podmend.model.objects import parse_time
from podmend.model.stored import RESTART_AT
from tests.e2e.cluster import NEW, SERVE, wait

CRASH = ["sh", "-c", "sleep 8; exit 1"]


@pytest.fixture(autouse=True)
def installed(cluster):
    cluster.install("runtime=deployment")


def test_a_container_reads_its_notice_and_sees_it_withdrawn_at_a_revert(team):
    def told():
        return parse_time(team.inside("box", "cat", "/podmend/restart-at"))

    # Its last words are the notice that it had read, and the time.
    last_words = "echo $(cat /podmend/restart-at) $(date -u +%FT%TZ) > /dev/termination-log; exit"
    item = {"path": "restart-at", "fieldRef": {"fieldPath": f"metadata.annotations['{RESTART_AT}']"}}
    box = team.sandbox(
        "box",
        [{"name": "podmend", "downwardAPI": {"items": [item]}}],
        volumeMounts=[{"name": "podmend", "mountPath": "/podmend"}],
        command=["sh", "-c", f"trap '{last_words}' TERM; sleep 9999 & wait"],
    )
    team.add(box, notice="30s", min_ready="0s")
    team.await_current("box")
    assert told() is None
    team.edit("box", env=NEW)
    first = wait(told, "the notice")
    team.edit("box", env=[])
    wait(lambda: told() is None, "the notice to be withdrawn")
    team.await_current("box")
    assert team.pods_of("box") == [1]
    team.edit("box", env=NEW)
    team.await_current("box", env=NEW)
    ((second, ended),) = (map(parse_time, words.split()) for words in team.last_words())
    assert first < second <= ended
    assert (team.pods_of("box"), told()) == ([2], None)


def test_an_idle_probe_holds_the_restart_until_the_pod_says_that_it_is_idle(team):
    """It serves its /tmp, on its own address alone."""
    address = [{"name": "ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]
    serve = "trap exit TERM; python -m http.server --bind $ADDRESS --directory /tmp 8000 & wait"
    ready = {"tcpSocket": {"port": 8000}, "periodSeconds": 1}
    for box, port in (("asked", 8000), ("deaf", 8001)):
        made = team.sandbox(box, command=["sh", "-c", serve], env=address, readinessProbe=ready)
        team.add(made, idle_probe=f":{port}/idle", min_ready="0s")
    team.await_current("asked", "deaf")
    team.edit("asked", "deaf", env=address + NEW)
    team.await_hold("asked", "the idle probe gets the status 404")
    team.await_hold("deaf", "the pod gives podmend no answer")
    assert '"GET /idle HTTP/1.1" 404' in team.cluster.run("kubectl", "-n", team.ns, "logs", "asked")
    assert team.pods_of("asked", "deaf") == [1, 1]
    team.inside("asked", "touch", "/tmp/idle")
    wait(lambda: team.pods_of("asked") == [2] and team.says_current("asked"), "the next sweep")
    assert team.pods_of("asked", "deaf") == [2, 1]


@pytest.mark.parametrize("code", [1, 0])
def test_a_command_that_exits_after_eight_seconds_reaches_one_pod(cluster, team, code):
    cluster.install("runtime=deployment", "policy.max-restarts=10")
    boxes = team.fleet(3)
    team.edit(*boxes, command=["sh", "-c", f"sleep 8; exit {code}"])
    (canary,) = wait(lambda: [box for box in boxes if team.verdict(box)["drift"] == "Stuck"], "the canary to fail")
    # It is ready again after each crash, and min-ready runs out meanwhile.
    wait(lambda: team.pod(canary)["status"]["containerStatuses"][0]["restartCount"] >= 3, "a crash loop")
    cluster.await_sweep()
    assert (sorted(team.pods_of(*boxes)), team.most_down) == ([1, 1, 2], 1)
    assert sorted(team.verdict(box)["drift"] for box in boxes) == ["Held", "Held", "Stuck"]
    assert "  Stopped  " in cluster.run("podmend", "status", "-n", team.ns)


def test_podmend_rollout_stops_at_a_crashing_canary_and_carries_the_mended_change_through(cluster, team):
    def rollout(min_ready):
        return cluster.attempt("podmend", "rollout", "-n", team.ns, "--yes", "--timeout=4m", f"--min-ready={min_ready}")

    boxes = team.fleet(3, mode="report")
    team.edit(*boxes, command=CRASH)
    done = rollout("1m")
    assert (done.returncode, "The rollout failed at step 1" in done.stdout + done.stderr) == (1, True), done
    assert sorted(team.pods_of(*boxes)) == [1, 1, 2]
    team.edit(*boxes, command=["sh", "-c", SERVE], env=NEW)
    done = rollout("2s")
    assert (done.returncode, [bool(team.runs(box, env=NEW)) for box in boxes]) == (0, [True] * 3), done
    assert (sorted(team.pods_of(*boxes)), team.most_down) == ([2, 2, 3], 1)
