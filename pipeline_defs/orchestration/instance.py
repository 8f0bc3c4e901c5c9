"""Opens the Dagster instance that `pricetrail run`, `pricetrail up` and `dagster dev` share."""

from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

from pipeline_defs.orchestration.internals import set_pool_limit
from pipeline_defs.orchestration.services import NO_COMPUTE_LOGS, write_dagster_home
from pipeline_defs.orchestration.storage import close_engines
from pipeline_defs.settings import Settings

EXTRACTION_POOL = "extraction"


@contextmanager
def open_instance(settings: Settings, *, for_ui: bool = False) -> Iterator[dg.DagsterInstance]:
    """A run in this process leaves its output on the terminal. The UI reads others' logs."""
    overrides = {} if for_ui else {"compute_logs": NO_COMPUTE_LOGS}
    home = write_dagster_home(settings)
    try:
        with dg.DagsterInstance.local_temp(str(home), overrides) as instance:
            size_extraction_pool(instance, settings)
            yield instance
    finally:
        close_engines()


def size_extraction_pool(instance: dg.DagsterInstance, settings: Settings) -> None:
    """YAML can give a pool a default limit only, so the setting is applied here."""
    set_pool_limit(instance, EXTRACTION_POOL, settings.max_concurrent_extractions)
