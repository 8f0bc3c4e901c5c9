import pytest

from pipeline_defs.orchestration.instance import open_instance
from pipeline_defs.orchestration.resources.postgres import close_sensor_databases
from pipeline_defs.orchestration.storage import close_engines


@pytest.fixture
def instance(settings):
    """The real Dagster instance, on the test's database."""
    with open_instance(settings) as opened:
        yield opened
    close_engines()


@pytest.fixture(autouse=True)
def _closed_connections():
    yield
    close_sensor_databases()
