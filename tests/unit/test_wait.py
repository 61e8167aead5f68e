"""What `podmend wait` takes for done, for failed, and for a reason to go on waiting."""

import pytest

from podmend.commands.follow import Standing, standing_for_a_reader
from tests.support.observations import application, planned, sandbox, settled, stored


def standing(*scene, just_begun=False):
    return standing_for_a_reader(planned(*scene).result, just_begun)


@pytest.mark.parametrize(
    ("state", "spec", "expected"),
    [
        ("RUNNING", {}, Standing.DONE),
        ("COMPLETED", {}, Standing.DONE),
        ("SUCCEEDING", {}, Standing.DONE),
        ("SUSPENDED", {"suspend": True}, Standing.DONE),
        ("FAILED", {}, Standing.FAILED),
        ("SUCCEEDING", {"restartPolicy": {"type": "Always"}}, Standing.PENDING),
        *((state, {}, Standing.PENDING) for state in ("", "FAILING", "SUBMISSION_FAILED", "INVALIDATING", "SUSPENDED")),
    ],
)
def test_by_the_operators_state(state, spec, expected):
    app, *pods = application(state=state)
    app["spec"] |= spec
    assert standing(app, *pods) is expected


def test_a_driver_may_yet_fail_after_its_executors_have_finished():
    app, driver, executor = settled(*application(1))
    executor["status"] = {"phase": "Succeeded"}
    assert standing(app, driver, executor) is Standing.PENDING


@pytest.mark.parametrize("scene", [application, sandbox])
def test_one_that_is_being_deleted_does_not_pass(scene):
    resource, *pods = scene()
    assert standing(resource, *pods) is Standing.DONE
    resource["metadata"]["deletionTimestamp"] = "2026-06-01T11:00:00Z"
    assert standing(resource, *pods) is Standing.PENDING


def test_the_operator_gets_its_turn_after_an_edit_of_a_failed_application():
    app = application(state="FAILED")[0]
    app["metadata"]["generation"] = 2
    assert standing(app, just_begun=True) is Standing.PENDING
    assert standing(app) is Standing.FAILED


@pytest.mark.parametrize("last", ["ResourceReleased", "TerminatedWithoutReleaseResources"])
@pytest.mark.parametrize(
    ("before", "expected"),
    [
        (("Failed", "Succeeded"), Standing.DONE),
        (("RunningHealthy", "Failed"), Standing.FAILED),
        (("DriverEvicted", "TerminatedWithoutReleaseResources"), Standing.FAILED),
    ],
)
def test_on_apaches_kind_a_failure_outlasts_the_tidying_up(before, last, expected):
    history = {str(number): {"currentStateSummary": state} for number, state in enumerate((*before, last), 9)}
    app = {"apiVersion": "spark.apache.org/v1", "kind": "SparkApplication", "metadata": {"name": "app"}, "spec": {}}
    assert standing(stored(app, currentState=history["11"], stateTransitionHistory=history)) is expected
