"""Finds the sample sites their ports. A port is part of a site's identity, so it is remembered."""

import fcntl
import json
import random
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from pipeline_defs.demo.pages import Site
from pipeline_defs.runtime.errors import PricetrailError

HOST = "127.0.0.1"

# Below the range that systems hand to outgoing connections, so that they stay free between runs.
_PORTS = range(20_000, 30_000)


@contextmanager
def listening_sockets(
    folder: Path, on_move: Callable[[], None]
) -> Iterator[dict[Site, socket.socket]]:
    """A socket for each site. `on_move` is called if a stranger has taken a remembered port.

    Demo processes that run at once all listen on the same ports, so any of them may end first.
    """
    memory = folder / "ports.json"
    with ExitStack() as stack:
        with (folder / "ports.lock").open("w") as choosing:
            fcntl.flock(choosing, fcntl.LOCK_EX)
            shared = _join(stack.enter_context((folder / "serving.lock").open("w")))
            remembered = _recall(memory)
            sockets = {
                site: stack.enter_context(_listen_near(remembered.get(site), shared))
                for site in Site
            }
            ports = {site: listener.getsockname()[1] for site, listener in sockets.items()}
            if remembered and ports != remembered:
                on_move()
            memory.write_text(json.dumps(ports))
        yield sockets


def _join(serving: IO[str]) -> bool:
    """Marks this process as serving until the file is closed. Tells whether another already is."""
    try:
        fcntl.flock(serving, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    else:
        return False
    finally:
        fcntl.flock(serving, fcntl.LOCK_SH)


def _recall(memory: Path) -> dict[Site, int]:
    try:
        ports = json.loads(memory.read_text())
        return {site: ports[site] for site in Site if site in ports and ports[site] in _PORTS}
    except (OSError, ValueError, TypeError):
        return {}


def _listen_near(remembered: int | None, shared: bool) -> socket.socket:
    if remembered:
        with suppress(OSError):
            return _listen(remembered, shared)
    for port in random.sample(_PORTS, 100):
        with suppress(OSError):
            return _listen(port, shared=False)
    raise PricetrailError(f"The demo finds no free port on {HOST} for its sample sites.")


def _listen(port: int, shared: bool) -> socket.socket:
    listener = socket.socket()
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Bound without the option, it cannot end up sharing a port with a stranger that set it.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        listener.bind((HOST, port))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        listener.listen(128)
    except OSError:
        listener.close()
        raise
    return listener
