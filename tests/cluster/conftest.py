import pytest

from tests.support.install import installed
from tests.support.world import World


@pytest.fixture(scope="session")
def plane():
    with installed() as plane:
        yield plane


@pytest.fixture
def world(plane):
    with World(plane) as world:
        yield world


@pytest.fixture
def dry_runs(plane):
    if plane.replacement_check != "pod":
        pytest.skip("before Kubernetes 1.30 the chart grants no dry run of a pod")
