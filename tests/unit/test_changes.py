"""Which change a stale pod belongs to, how many of its restarts may be under way, and where it is stopped."""

import json
from datetime import timedelta

import pytest

from podmend.commands.follow import Standing, standing
from podmend.decide.progress import budget, tally
from podmend.local import samples
from podmend.model.budget import Budget, BudgetEntry, Tally
from podmend.model.leases import AskBudget, BudgetView
from podmend.model.objects import annotations, format_time, with_annotations
from podmend.model.plan import Account
from podmend.model.policy import Policy
from podmend.model.purpose import Purpose
from podmend.model.questions import AskData, Data
from podmend.model.record import Change, Failure, Phase, Record, Restart
from tests.support.observations import NOW, begun, built, edited, planned, recorded, sandbox, settled, stored
from tests.support.stories import OUTCOMES, STARTED, played

OLD, NEW = "example/agent:1.0", "example/agent:2.0"
CANARY = {"canary": "true"}


def change_of(image=NEW, notes=None, container=None, **pod_spec):
    box, pod = sandbox(restart_on="1")
    box = with_annotations(edited(box, image, **pod_spec), notes or {})
    box["spec"]["podTemplate"]["spec"]["containers"][0] |= container or {}
    return planned(box, pod).result.drift.change


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ({}, {"container": {"env": [{"name": "TENANT", "value": "red"}]}}, True),
        ({}, {"container": {"name": "other"}}, True),
        ({}, {"notes": {"podmend.dev/restart-on": "2"}}, True),
        ({}, {"image": "example/agent:3.0"}, False),
        ({"image": OLD, "hostname": "a"}, {"image": OLD, "hostname": "b"}, False),
        ({"image": OLD, "hostname": "a"}, {"image": OLD, "hostname": "a", "notes": {"other": "note"}}, True),
        (*({"image": OLD, "notes": {"podmend.dev/restart-on": text}} for text in "23"), False),
    ],
)
def test_new_images_make_the_change_and_else_the_new_values_do(one, other, same):
    assert change_of(**one)
    assert (change_of(**one) == change_of(**other)) == same


def test_a_request_alone_belongs_to_no_change():
    assert change_of(OLD, {"podmend.dev/restart": "uid-box-pod"}) is None


def change_for_config(name, old, new):
    """With no old data, podmend first meets the pod after the new data was written."""
    box = stored(samples.sandbox("box"))
    box["spec"]["podTemplate"]["spec"]["containers"][0]["envFrom"] = [
        {"configMapRef": {"name": name, "optional": True}}
    ]
    scene, watching = (box, built(box)), {"on_config_change": "restart"}
    if old:
        scene = settled(*scene, settings=watching, answers={AskData: Data({"key": old})})
    data = new and Data({"key": new}, {"key": NOW})
    return planned(*scene, settings=watching, answers={AskData: data}).result.drift.change


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (("a", "1", "2"), ("b", "0", "2"), True),
        (("a", "1", "2"), ("a", None, "2"), True),
        (("a", None, "2"), ("a", None, "3"), False),
        (("a", "1", None), ("a", "2", None), True),
        (("a", "1", None), ("b", "1", None), False),
    ],
)
def test_new_data_makes_the_change_also_where_it_is_in_doubt_and_else_the_name_of_what_is_gone(one, other, same):
    assert change_for_config(*one)
    assert (change_for_config(*one) == change_for_config(*other)) == same


def open_in(state, minutes=0):
    waiters = (BudgetEntry(ref=f"sandbox/{each}/next", uid="next", change="x") for each in "abc")
    return "".join(each.namespace for each in waiters if tally.admits(state, each, NOW + timedelta(minutes=minutes)))


TEN = "c+ " * 10
TABLE = {
    "the first goes": ("", "abc"),
    "and goes alone": ("a~", ""),
    "one more than is verified may be under way": ("a+ a~", "abc"),
    "and no more": ("a+ a~ b~", ""),
    "a failure stops it in its namespace": ("a-", "bc"),
    "two namespaces stop it everywhere": ("a- b-", ""),
    "one team can't stop it for the others": ("a+- a+- a+- a+-", "bc"),
    "a tenth may fail": ("a- " + "c+ " * 9, "abc"),
    "and no more than a tenth": ("a- b- " + TEN, ""),
    "three in a row stop it": (TEN * 4 + "a- b- b-", ""),
    "where they are": ("b- " + TEN * 4 + "a- a- a-", "bc"),
    "a deleted failure stays counted": ("a-x b-x", ""),
    "so does a fault before the deletion": ("a!x b!x", ""),
    "a deletion with no fault proves nothing": ("a~x b?", "abc"),
    "three of those stop it": ("a~x a? b~x", ""),
    "but not for other teams": ("a~x a? a~x", "bc"),
    "and not once one is verified": ("a+ a~x a? b~x", "abc"),
    "a recovery turns a failure back": ("a+-~+ b-~+", "abc"),
    "also one that needed no slot": ("a-t+ b-t+", "abc"),
    "a pod without the change doesn't": ("a-s", "bc"),
    "release forgives": ("a-r b-", "ac"),
    "one that was broken before doesn't count when it fails": ("ab bb", "abc"),
}


@pytest.mark.parametrize("case", TABLE)
def test_where_the_next_pod_may_go(case):
    story, namespaces = TABLE[case]
    assert open_in(played(story)) == namespaces


def test_a_crash_in_probation_turns_a_verified_restart_into_a_failed_one():
    counts = played("a+ a+-").changes["x"]
    assert counts.verified == 1
    assert len(counts.failures) == 1


def test_after_ten_minutes_a_canary_holds_back_only_its_own_namespace():
    assert [open_in(played("a~"), minutes) for minutes in (9, 10)] == ["", "bc"]


@pytest.mark.parametrize(("story", "kept"), [("a+", False), ("a~", True), ("a-x", True)])
def test_a_change_is_forgotten_after_an_idle_hour_unless_it_is_stopped(story, kept):
    assert ("x" in tally.tidied(played(story), NOW + timedelta(hours=1)).changes) == kept


def test_no_number_of_other_changes_starts_a_stopped_one_or_outgrows_the_lease():
    state = played("a-x b-x")
    for number in range(1000):
        restart = OUTCOMES["-" if number % 2 else "+"].but(change=Change(id=f"{number:010}", fields=("f" * 300,) * 9))
        account = Account(f"sandbox/c/{'r' * 40}", f"{number:036}", restart)
        if not tally.has_too_many_failures(state, "c"):
            state = budget.reconciled(state.but(slots=(budget._slot_for(account),)), account, Policy(), NOW)
            state = tally.tidied(state, NOW)
    assert open_in(state.but(slots=()), 10**6) == ""
    assert not tally.has_too_many_failures(state, "d")
    assert sum(map(len, state.annotations().values())) < 200_000


def test_a_lost_budget_gets_its_counts_back_from_the_records():
    reverted = Record(restarts=(OUTCOMES["-"], Restart(number=2, at=NOW, verified=True)))
    records = [("sandbox/a/r", "1", reverted), ("sandbox/b/r", "2", Record(restarts=(OUTCOMES["-"],)))]
    assert open_in(budget.from_records(records, Policy(), NOW)) == ""


def with_budget(story, change):
    state = played(story)
    slots = tuple(slot.but(change=change) for slot in state.slots)
    return {AskBudget: BudgetView(Budget(slots=slots, changes={change: state.changes["x"]}))}


@pytest.mark.parametrize(
    ("story", "policy", "reason"),
    [("a~", {}, "canary"), ("a- b-", {}, "change-failed"), ("a- b-", {"canary": "false"}, None), ("a+", {}, None)],
)
def test_the_gates_go_by_the_tally(story, policy, reason):
    box, pod = sandbox(**policy)
    plan = planned(edited(box), pod, settings=CANARY, answers=with_budget(story, change_of()))
    assert plan.result.drift.reason == reason


def test_the_report_names_the_canary_and_the_stored_verdict_does_not():
    box, pod = sandbox()
    options = {"settings": CANARY, "answers": with_budget("a~", change_of())}
    assert planned(edited(box), pod, **options).result.message.endswith("it waits for 1 in other namespaces")
    assert "it waits for" not in str(annotations(settled(edited(box), pod, **options)[0]))


def test_a_stopped_change_withdraws_its_notice():
    box, pod = sandbox(notice="5m")
    box, pod = settled(edited(box), pod, settings=CANARY)
    assert "podmend.dev/restart-at" in annotations(pod)
    _, pod = settled(box, pod, settings=CANARY, answers=with_budget("a- b-", change_of()))
    assert "podmend.dev/restart-at" not in annotations(pod)


@pytest.mark.parametrize(("story", "seconds"), [("a?", 120), ("a+", None)])
def test_until_one_is_verified_no_team_can_shorten_min_ready(story, seconds):
    box, pod = sandbox(min_ready="0s")
    options = {"settings": CANARY | {"min_ready": "2m"}, "answers": with_budget(story, change_of())}
    assert planned(edited(box), pod, **options).steps[0].restart.min_ready == seconds


def failed_replacement():
    box, pod = sandbox()
    box = edited(box, "does-not-exist:1")
    box = begun(box, planned(box, pod, settings=CANARY).steps[0])
    return settled(box, built(box, "new"), now=NOW + timedelta(minutes=3))


def test_mending_a_failed_replacement_never_waits_for_a_canary():
    box, pod = failed_replacement()
    assert planned(edited(box), pod, settings=CANARY, answers=with_budget("a~", change_of())).steps


@pytest.mark.parametrize(("image", "turns_back"), [("does-not-exist:1", True), (OLD, False), (NEW, False)])
def test_only_a_mend_that_keeps_the_change_can_turn_its_failure_back(image, turns_back):
    box, pod = failed_replacement()
    (step,) = planned(edited(box, image, hostname="mended"), pod, settings=CANARY).steps
    assert (step.restart.mends is not None) == turns_back


def test_a_crash_of_such_a_mend_counts_against_the_change_again():
    mend = Restart(number=2, phase=Phase.DONE, verified=True, mends=STARTED.change)
    state = budget.reconciled(played("a-"), Account("sandbox/a/r0", "0", mend), Policy(), NOW)
    assert open_in(state) == "abc"
    crashed = mend.but(phase=Phase.FAILED, verified=False)
    assert open_in(budget.reconciled(state, Account("sandbox/a/r0", "0", crashed), Policy(), NOW)) == "bc"


def test_a_crash_in_probation_counts_though_the_next_restart_begins_in_the_same_look():
    again = Account("sandbox/a/r0", "0", Restart(number=2, phase=Phase.STARTING))
    assert open_in(budget.started(played("a+"), again, OUTCOMES["-"], Policy(), NOW)) == "bc"


@pytest.mark.parametrize(
    ("spec", "pod", "strayed"),
    [
        ({}, {}, False),
        ({"hostname": "later"}, {"hostname": "later"}, False),
        ({"image": OLD}, {}, False),
        ({"image": OLD}, {"image": OLD}, True),
        ({}, {"image": OLD}, True),
    ],
    ids=["as asked", "with a later edit", "reverted since", "built from the revert", "from an operator that lags"],
)
def test_a_pod_without_the_change_says_nothing_about_it(spec, pod, strayed):
    box, old = sandbox(busy="false")
    box = begun(edited(box), planned(edited(box), old, settings=CANARY).steps[0])
    record = planned(edited(box, **spec), built(edited(box, **pod), "new"), settings={"mode": "report"}).record
    assert record.latest.strayed == strayed


def test_a_rare_failure_needs_no_slot():
    assert tally.tolerates(played("a- " + TEN), "x", "0")
    assert not tally.tolerates(played("a- " + "c+ " * 9), "x", "0")


def after_a_crash(ready_for=None):
    """A Sandbox whose new image has crashed. With `ready_for`, another pod has been ready for so many minutes since."""
    box, pod = sandbox()
    box = edited(box)
    restart = planned(box, pod, settings=CANARY).steps[0].restart.but(min_ready=None)
    pod = built(box, "new")
    restart = restart.but(replacement="new", failure=Failure.CRASHED, faulted=True, must_last=True, phase=Phase.FAILED)
    if ready_for is None:
        pod["status"] = {"phase": "Running"}
    else:
        since = NOW - timedelta(minutes=ready_for)
        pod["status"]["conditions"] = [{"type": "Ready", "status": "True", "lastTransitionTime": format_time(since)}]
        restart = restart.but(phase=Phase.VERIFYING, at=since, first_ready=since, ready_since=since)
    return settled(recorded(box, restart), pod, settings=CANARY | {"min_ready": "1m"})


@pytest.mark.parametrize(("ready_for", "story"), [(None, "a~"), (3, "a+")])
def test_an_unrelated_edit_after_a_crash_tries_the_old_change_again_and_says_nothing_of_the_new(ready_for, story):
    box, pod = after_a_crash(ready_for)
    answers = with_budget(story, change_of(OLD, hostname="other"))
    (step,) = planned(edited(box, hostname="other"), pod, settings=CANARY, answers=answers).steps
    assert step.restart.mends.id == change_of()
    assert step.restart.must_last
    assert not step.restart.counted


def test_a_recovering_pod_is_no_canary_and_is_looked_at_again_once_it_has_recovered():
    box, pod = after_a_crash(3)
    plan = planned(edited(box, hostname="other"), pod, settings=CANARY)
    assert plan.result.drift.reason == "canary"
    assert plan.look_again == NOW + timedelta(minutes=7)
    (step,) = planned(edited(box, hostname="other"), pod, settings=CANARY, now=plan.look_again).steps
    assert step.restart.counted


def after_another_try():
    """An unrelated edit has replaced the crashed pod, and the new one has crashed too."""
    box, pod = after_a_crash()
    box = edited(box, hostname="other")
    restart = planned(box, pod, settings=CANARY).steps[0].restart
    restart = restart.but(replacement="next", failure=Failure.CRASHED, faulted=True, phase=Phase.FAILED)
    return recorded(box, restart), built(box, "next") | {"status": {"phase": "Running"}}


def test_a_revert_of_that_edit_tries_the_old_change_again_too():
    box, pod = after_another_try()
    del box["spec"]["podTemplate"]["spec"]["hostname"]
    (step,) = planned(edited(box), pod, settings=CANARY).steps
    assert step.restart.mends.id == change_of()


@pytest.mark.parametrize(("verified", "tolerated"), [(9, False), (10, True)])
def test_another_try_of_a_change_that_rarely_fails_needs_no_slot_either(verified, tolerated):
    counts = Tally(verified=verified, failures={"uid-box": "sandbox/ns/box"}, last=NOW)
    answers = {AskBudget: BudgetView(Budget(changes={change_of(): counts}))}
    plan = planned(*after_another_try(), settings=CANARY, answers=answers)
    assert plan.record.latest.tolerated == tolerated
    assert f"it keeps the change {change_of()}" in plan.result.message


def test_a_crash_that_an_earlier_release_recorded_must_last_too():
    box, _ = sandbox()
    progress = {"uid": "uid-box", "phase": "Failed", "at": format_time(NOW), "pod": "old", "failure": "crashed"}
    box = with_annotations(edited(box), {"podmend.dev/progress": json.dumps(progress)})
    assert planned(box, built(box, "new")).record.latest.must_last


@pytest.mark.parametrize(("failed", "must_last"), [("uid-box", True), ("another", False)])
def test_a_return_to_a_change_that_has_failed_here_must_last_too(failed, must_last):
    box, pod = failed_replacement()
    counts = Tally(failures={failed: "sandbox/ns/box"}, last=NOW)
    answers = {AskBudget: BudgetView(Budget(changes={change_of(): counts}))}
    assert planned(edited(box), pod, settings=CANARY, answers=answers).steps[0].restart.must_last == must_last


@pytest.mark.parametrize(
    ("ready_for", "reason", "for_a_hook"), [(0, "verifying", Standing.PENDING), (3, "recovering", Standing.DONE)]
)
def test_a_sync_waits_for_min_ready_and_not_for_the_whole_recovery(ready_for, reason, for_a_hook):
    result = planned(*after_a_crash(ready_for), settings=CANARY | {"min_ready": "1m"}).result
    assert result.drift.reason == reason
    assert standing(result) is for_a_hook


def test_release_ends_a_recovery():
    assert planned(*after_a_crash(3), settings=CANARY, purpose=Purpose.RELEASE).record.latest.phase is Phase.RELEASED


@pytest.mark.parametrize(("ready_for", "reason"), [(None, None), (3, "budget")])
def test_in_an_overfull_budget_a_slot_of_its_own_serves_only_a_pod_that_needs_mending(ready_for, reason):
    box, pod = after_a_crash(ready_for)
    slots = tuple(BudgetEntry(ref=f"sandbox/ns/{each}", uid=f"uid-{each}", number=1) for each in ("box", "other"))
    options = {"settings": {"max_restarts": "1"}, "answers": {AskBudget: BudgetView(Budget(slots=slots))}}
    assert planned(edited(box, "example/agent:3.0"), pod, **options).result.drift.reason == reason
