"""`pricetrail up` from an empty home: time to first prices, cost when idle, and time to stop."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import psutil
import psycopg

from benchmarks.harness import scratch_home
from pipeline_defs.db.server import PrivateServer
from testkit.processes import PRICETRAIL, eventually, free_port, kill_family, running
from testkit.stand_ins.shops import Shop
from testkit.stand_ins.sites import Site

# Whenever it begins, a quarter of an hour holds the same runs of the most frequent schedules.
IDLE_SECS = 900
_SETTLE_SECS = 30


@contextmanager
def up() -> Iterator[subprocess.Popen[bytes]]:
    ports = ["--port", free_port(), "--dagster-port", free_port()]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with running([*PRICETRAIL, "up", *ports], **quiet) as process:
        yield process


def count_prices(server: PrivateServer) -> int:
    with suppress(psycopg.Error), psycopg.connect(server.url("pricetrail").render_as_string()) as c:
        return len(c.execute("SELECT id FROM price_snapshots").fetchall())
    return 0


def secs_until(condition: Callable[[], object]) -> float:
    began = time.monotonic()
    while not condition():
        assert time.monotonic() - began < 600, "It never happened."
        time.sleep(0.5)
    return time.monotonic() - began


def family(*roots: psutil.Process) -> list[psutil.Process]:
    return [process for root in roots for process in (root, *root.children(recursive=True))]


def cpu_secs(*roots: psutil.Process) -> float:
    """With that of children who have ended."""
    total = 0.0
    for process in family(*roots):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def cpu_secs_of_runs(supervisor: psutil.Process) -> float:
    (server,) = (child for child in supervisor.children() if "grpc" in child.cmdline())
    return cpu_secs(server) - sum(server.cpu_times()[:2])


def main() -> int:
    variables = {"GOOGLE_SHEETS_URLS": "links.csv", "PRICETRAIL_HOST_DELAY_SECS": "1"}
    with scratch_home(**variables) as settings, Shop(Site()) as shop, Shop(Site()) as later:
        server = PrivateServer(settings.home)
        shop.stock("Kettles", {"kettle": "24.00"})
        with up() as process:
            first_prices = secs_until(lambda: count_prices(server))
            postgres = server.process()
            assert postgres
            roots = (psutil.Process(process.pid), postgres)
            time.sleep(_SETTLE_SECS)
            before, runs_before = cpu_secs(*roots), cpu_secs_of_runs(roots[0])
            began = time.strftime("%H:%M")
            time.sleep(IDLE_SECS)
            idle = (cpu_secs(*roots) - before) / IDLE_SECS
            runs = (cpu_secs_of_runs(roots[0]) - runs_before) / IDLE_SECS
            memory_mb = sum(each.memory_full_info().uss for each in family(*roots)) / 1e6
            process.send_signal(signal.SIGTERM)
            stop = secs_until(lambda: process.poll() is not None)
            assert (process.returncode, server.process()) == (0, None)

        later.stock("Teapots", {"teapot": "31.50"}).hang()
        with up() as process:
            eventually(lambda: later.waiting, "a check is under way")
            postgres = server.process()
            assert postgres
            kill_family(process)
            for each in family(postgres):
                each.kill()
        later.gate.set()
        with up():
            recovery = secs_until(lambda: count_prices(server) == 2)

    print(f"In the quarter of an hour from {began}, scheduled runs took {runs:.1%} of a core.")
    targets = {
        f"First prices {first_prices:.0f} s after the command (target: 25)": first_prices < 25,
        f"Idle: {idle:.1%} of a core (target: 20%)": idle < 0.2,
        f"Idle: {memory_mb:.0f} MB (target: 750)": memory_mb < 750,
        f"Stopped {stop:.1f} s after SIGTERM (target: 20)": stop < 20,
        f"After kill -9 of all, the check ended in {recovery:.0f} s (target: 120)": recovery < 120,
    }
    for claim, is_met in targets.items():
        print(f"{'met' if is_met else 'MISSED':8}{claim}")
    return 0 if all(targets.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
