"""What the benchmarks share: a throw-away database, and a way to measure."""

import os
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pipeline_defs.config.settings import Settings, load_settings
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.db.server import PrivateServer
from pipeline_defs.runtime.clock import Clock, system_clock


@contextmanager
def scratch_home(**variables: str) -> Iterator[Settings]:
    """An empty home, offline but for loopback. Child processes inherit it, and nothing else."""
    before = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="pricetrail-bench-") as folder, chdir(folder):
        for field in Settings.model_fields.values():
            os.environ.pop(field.alias or "", None)
        os.environ.update(
            {
                "PYTHONPATH": str(Path(__file__).parents[1]),
                "PRICETRAIL_HOME": folder,
                "PRICETRAIL_OFFLINE": "true",
                "PRICETRAIL_ALLOW_HOSTS": "127.0.0.0/8",
                "PRICETRAIL_HOST_DELAY_SECS": "0",
                "PRICETRAIL_BROWSER_SANDBOX": str(os.geteuid() != 0),  # Root can have none.
                **variables,
            }
        )
        try:
            yield load_settings()
        finally:
            PrivateServer(Path(folder)).stop()
            os.environ.clear()
            os.environ.update(before)


@contextmanager
def scratch_database(
    clock: Clock = system_clock, **variables: str
) -> Iterator[tuple[Settings, Database]]:
    with scratch_home(**variables) as settings, closing(open_database(settings, clock)) as db:
        yield settings, db


@dataclass
class Cost:
    """Of this process alone. Peak memory is since the process began."""

    wall_secs: float = 0
    cpu_secs: float = 0
    peak_mb: float = 0


@contextmanager
def measure() -> Iterator[Cost]:
    cost, wall, cpu = Cost(), time.perf_counter(), time.process_time()
    yield cost
    cost.wall_secs, cost.cpu_secs = time.perf_counter() - wall, time.process_time() - cpu
    unit = 1 if sys.platform == "darwin" else 1024
    cost.peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
