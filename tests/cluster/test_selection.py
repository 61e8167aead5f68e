"""A command does no more than it was told, and a gate doesn't pass on a selection that matches nothing."""

import json
import shlex

from podmend.local import kubelet
from tests.support import scenarios
from tests.support.world import World


def test_an_empty_word_selects_nothing(world):
    world.fleet(2)
    lines = (
        "restart sandbox '' --yes -n NS",
        "restart '' --yes -n NS",
        "restart sandbox/ --yes -n NS",
        "restart --yes -l '' -n NS",
        "restart --yes -A -n ''",
        "restart --yes --context '' -n NS",
        "approve --selector=' ' -n NS",
        "hook postsync --app ''",
        "resume -n ''",
        "resume ''",
    )
    before = len(world.proxy.calls)
    codes = {line: world.cli(*shlex.split(line.replace("NS", world.ns))).returncode for line in lines}
    assert codes == dict.fromkeys(lines, 2)
    assert [call for call in world.proxy.calls[before:] if call.writes] == []


def test_with_no_terminal_several_restart_only_if_named_or_confirmed(world):
    boxes = world.fleet(2)
    done = world.cli("restart", "sandbox", "-n", world.ns)
    assert done.returncode == 2
    assert "name them, or add --yes" in done.stderr
    assert ["restart" in world.verdict(box) for box in boxes] == [False, False]
    assert world.cli("restart", "sandbox", "box-00", "box-01", "-n", world.ns).returncode == 0
    assert world.cli("restart", "sandbox", "-n", world.ns, "--yes").returncode == 0


def test_a_gate_fails_where_nothing_matches(world):
    world.running()
    expected = {
        "status --exit-code -n NS": 0,
        "status -n NS -l team=typo": 0,
        "status --exit-code -n NS -l team=typo": 2,
        "status --exit-code -n NS sandbox/typo": 2,
        "status --exit-code -n typo": 2,
        "status --exit-code -n default": 2,  # The policy leaves it out.
        "doctor -n typo": 2,
        "cleanup -n typo": 2,
        "resume -n typo": 2,
        "doctor -n default": 2,
        "hook postsync --app data -n typo": 1,
        "hook presync --app data -n typo": 0,
    }
    codes = {line: world.cli(*line.replace("NS", world.ns).split(), admin=True).returncode for line in expected}
    assert codes == expected


def test_one_teams_full_share_and_pause_are_no_finding_for_another(world):
    def findings(team):
        done = world.cli("doctor", "-n", team.ns, "-o", "json", admin=True)
        return {each["check"] for each in json.loads(done.stdout)["findings"]}

    with World(world.plane) as other:
        world.settings |= {"max_restarts_per_namespace": 1, "namespaces": f"{world.ns},{other.ns}"}
        world.stand_ins = scenarios.BOXES
        world.mend(world.edit(world.running(), f"example/{kubelet.BAD_IMAGE}:1"))
        world.cli("pause", "-n", world.ns)
        assert findings(world) >= {"budget", "pause"}
        assert findings(other) == set()
