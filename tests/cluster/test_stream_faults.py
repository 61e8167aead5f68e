"""The fault tests, for a stream whose ConfigMap has changed."""

from tests.cluster import test_faults
from tests.support.stream_scenarios import stream_rotation


def test_after_any_fault_a_stream_is_submitted_again_once(plane):
    test_faults.test_after_any_fault_the_sweeps_reach_the_clean_runs_end(plane, stream_rotation)


def test_after_its_new_submission_sweeps_and_events_write_nothing(world):
    test_faults.test_after_convergence_ten_sweeps_and_their_events_write_nothing(world, stream_rotation)
