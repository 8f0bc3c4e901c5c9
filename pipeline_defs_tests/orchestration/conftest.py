import dagster as dg
import pytest

from pipeline_defs.config.settings import load_settings
from pipeline_defs.orchestration.project import build_definitions
from pipeline_defs.orchestration.storage import open_instance


@pytest.fixture
def instance(settings):
    """The real Dagster instance, on the test's database."""
    with open_instance(settings) as opened:
        yield opened


@pytest.fixture
def history():
    """An instance in memory, which is much quicker to make, for tests that need only runs."""
    with dg.DagsterInstance.ephemeral() as opened:
        yield opened


@pytest.fixture
def launch(database_url, history):
    """Runs a job by name, under the settings of the moment."""

    def run(name, instance=history, resources=None, **options):
        job = build_definitions(load_settings(), resources).resolve_job_def(name)
        return job.execute_in_process(instance=instance, **options)

    return run
