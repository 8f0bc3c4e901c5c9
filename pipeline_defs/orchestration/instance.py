"""The Dagster instance that `pricetrail run` and `pricetrail up` share."""

import os
from pathlib import Path
from typing import Any

import dagster as dg
import yaml
from dagster._core.instance.ref import InstanceRef

from pipeline_defs.settings import Settings

EXTRACTION_POOL = "extraction"

_CELERY_LAUNCHER = {
    "module": "dagster_celery.launcher",
    "class": "CeleryRunLauncher",
    # Celery itself reads CELERY_BROKER_URL and CELERY_RESULT_BACKEND, so neither is written down.
    "config": {"default_queue": "dagster"},
}
_NO_CAPTURE = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


def write_dagster_home(settings: Settings) -> Path:
    """A DAGSTER_HOME with the project's dagster.yaml in it, set for Celery if there is a broker."""
    config: dict[str, Any] = yaml.safe_load(Path(__file__).with_name("dagster.yaml").read_text())
    if settings.celery_broker_url:
        # Workers share no folder with the UI, so their output stays on their own standard error.
        config |= {"run_launcher": _CELERY_LAUNCHER, "compute_logs": _NO_CAPTURE}
    home = settings.data_folder / "dagster"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Renamed into place, since another command may be reading it.
    draft = home / f"dagster.{os.getpid()}.yaml"
    draft.write_text(yaml.safe_dump(config))
    draft.replace(home / "dagster.yaml")
    return home


def open_instance(settings: Settings) -> dg.DagsterInstance:
    """The instance, for runs inside this process, whose output stays on the user's terminal."""
    home = write_dagster_home(settings)
    ref = InstanceRef.from_dir(str(home), overrides={"compute_logs": _NO_CAPTURE})
    instance = dg.DagsterInstance.from_ref(ref)
    size_extraction_pool(instance, settings)
    return instance


def size_extraction_pool(instance: dg.DagsterInstance, settings: Settings) -> None:
    """YAML can give a pool a default limit only, so the setting is applied here."""
    storage = instance.event_log_storage
    limits = {pool.name: pool.limit for pool in storage.get_pool_limits()}
    if limits.get(EXTRACTION_POOL) != settings.max_concurrent_extractions:
        storage.set_concurrency_slots(EXTRACTION_POOL, settings.max_concurrent_extractions)
