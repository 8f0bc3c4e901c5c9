"""Measures work in a fresh process, together with what it costs the Postgres server."""

import multiprocessing
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import ParamSpec, TypeVar

import psutil
import sqlalchemy as sa

from benchmarks.harness import Cost, measure
from pipeline_defs.db.database import Database

_P = ParamSpec("_P")
_T = TypeVar("_T")


@dataclass
class FullCost(Cost):
    postgres_secs: float = 0

    @property
    def total_secs(self) -> float:
        return self.cpu_secs + self.postgres_secs


def apart(work: Callable[_P, _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
    # A fork server is small, so the child's peak memory does not start from this process's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *args, **kwargs).result()


@contextmanager
def measure_with_postgres(db: Database) -> Iterator[FullCost]:
    with db.begin() as conn:
        server = psutil.Process(conn.scalar(sa.text("SELECT pg_backend_pid()"))).parent()
    assert server is not None
    full, before = FullCost(), _cpu_secs_of(server)
    with measure() as cost:
        yield full
    vars(full).update(asdict(cost), postgres_secs=_cpu_secs_of(server) - before)


def _cpu_secs_of(server: psutil.Process) -> float:
    """Of the server, of its processes that have ended, and of those that have not."""
    time.sleep(0.2)  # For those that are ending.
    while True:
        try:
            return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children()))
        except psutil.NoSuchProcess as ended:
            if ended.pid == server.pid:
                raise
