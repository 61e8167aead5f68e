"""A deadline brings the function back through its sink. The test plays the Trigger's retry."""

import time

from podmend.events import wakes
from podmend.events.parse import SWEEP_NAMESPACE, WAKE
from podmend.local.processes import until
from tests.support import broker
from tests.support.scenarios import NEW


def retried(podmend, wake):
    return podmend.send(WAKE, wake.but(sent=wake.sent - wakes.RETRY_SECONDS).model_dump()).status


def test_the_end_of_a_notice_wakes_the_function_and_a_burst_of_events_asks_for_that_once(world):
    box = world.running()
    world.event(box)
    with broker.sink() as (variables, received):
        podmend = world.serve(env=variables, notice="6s")
        world.edit(box, NEW)
        for _ in range(3):
            assert podmend.changed(box).status == 204
        (wake,) = received
        assert list(wake.due) == [str(world.ref(box))]
        assert podmend.send(WAKE, wake.model_dump()).status == 429

        assert retried(podmend, wake) == 204
        assert received[-1].due == wake.due
        assert podmend.send(SWEEP_NAMESPACE, {"namespace": world.ns}).status == 204
        assert len(received) == 3
        assert world.evictions == 0

        until(lambda: time.time() > wake.due[str(world.ref(box))] + 1, "the deadline")
        assert retried(podmend, wake) == 204
        assert world.evictions == 1


def test_a_wake_that_the_sink_refuses_fails_no_event_and_is_asked_for_again(world):
    box = world.running()
    world.event(box)
    with broker.sink(lambda _: 503) as (variables, received):
        podmend = world.serve(env=variables, notice="1m")
        world.edit(box, NEW)
        assert [podmend.changed(box).status for _ in range(2)] == [204, 204]
        assert len(received) == 2
        assert retried(podmend, received[0]) == 503
    assert "didn't take a wake" in world.plane.processes.log(podmend.name)
