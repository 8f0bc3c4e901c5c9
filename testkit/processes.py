"""Real processes for tests: starting them, waiting on them, and leaving none behind."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

PRICETRAIL = [sys.executable, "-m", "pipeline_defs"]
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_PORTS = iter(range(12_000 + 500 * _WORKER, 12_500 + 500 * _WORKER))


def pricetrail(*arguments, exit_code=0, **options):
    done = subprocess.run(
        [*PRICETRAIL, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == exit_code, done.stderr
    return done


def eventually(condition, what, timeout_secs=120):
    """The condition's first true value. The time-out only keeps a broken test from hanging."""
    deadline = time.monotonic() + timeout_secs
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting until {what}."
        time.sleep(0.2)
    return value


def free_port():
    """One that stays free: the system hands out none this low, and each test worker has its own."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("No port is free.")


def family_of(process):
    """The process and its descendants."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def kill_family(process):
    """`kill -9` for all at once: they are frozen first, so that none sees another go."""
    family = family_of(process) if process.poll() is None else []
    for action in (psutil.Process.suspend, psutil.Process.kill):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                action(member)
    process.wait()


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            kill_family(process)
