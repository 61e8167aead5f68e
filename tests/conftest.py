from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_stray_files():
    """A test keeps its files in a temporary folder."""

    def visible():
        return {path.name for path in Path().iterdir() if not path.name.startswith(".")}

    before = visible()
    yield
    assert visible() - before == set(), "a test wrote into the working directory"
