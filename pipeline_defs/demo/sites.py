"""Serves the demo's sample sites on loopback, each on a port of its own.

A port is part of a site's identity, so the ports are saved and reused at the next start.
"""

import fcntl
import json
import random
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.db.migrate import declared_schema
from pipeline_defs.demo.pages import SampleReply, SampleSite, reply
from pipeline_defs.demo.workbook import write_workbook
from pipeline_defs.runtime.clock import Clock, system_clock
from pipeline_defs.runtime.errors import PricetrailError
from pipeline_defs.runtime.logs import get_logger

log = get_logger(__name__)

HOST = "127.0.0.1"

# Below the range that systems hand to outgoing connections, so that they stay free between runs.
_PORTS = range(20_000, 30_000)
_STOP_POLL_SECS = 0.1


@contextmanager
def serve_sample(settings: Settings, clock: Clock = system_clock) -> Iterator[Path]:
    """Serves the sites with the prices of the clock's date, and yields the workbook's path."""
    with serve_sites(settings, clock) as origins:
        write_workbook(workbook_path(settings), origins, clock().date())
        yield workbook_path(settings)


@contextmanager
def serve_sites(settings: Settings, clock: Clock) -> Iterator[dict[SampleSite, str]]:
    """Yields each site's origin, such as `http://127.0.0.1:21000`."""
    with ExitStack() as stack:
        sockets = _open_ports(settings, stack)
        origins = {site: f"http://{HOST}:{sockets[site].getsockname()[1]}" for site in SampleSite}
        for site, origin in origins.items():
            stack.enter_context(serving(sockets[site], partial(answer, site, origin, clock)))
        yield origins


def workbook_path(settings: Settings) -> Path:
    return settings.data_folder / "sample.xlsx"


def answer(site: SampleSite, origin: str, clock: Clock, target: str) -> SampleReply:
    return reply(site, origin, urlsplit(target).path, clock().date())


def clear_sample_data(db: Database) -> None:
    with db.begin() as conn:
        tables = declared_schema().tables.values()
        names = map(conn.dialect.identifier_preparer.format_table, tables)
        conn.execute(sa.text(f"TRUNCATE {', '.join(names)} RESTART IDENTITY"))


@contextmanager
def serving(listener: socket.socket, answer: Callable[[str], SampleReply]) -> Iterator[None]:
    """Answers each request's target, on a thread, until the block ends."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            reply = answer(self.path)
            body = reply.text.encode()
            with suppress(ConnectionError):
                self.send_response(reply.status)
                self.send_header("Content-Type", f"{reply.content_type}; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """The pipeline logs its own requests."""

    server = ThreadingHTTPServer(listener.getsockname(), Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    threading.Thread(target=server.serve_forever, args=[_STOP_POLL_SECS], daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()


def _open_ports(settings: Settings, stack: ExitStack) -> dict[SampleSite, socket.socket]:
    """A listening socket for each site, which stays open until `stack` closes.

    Demo processes that run at once all listen on the same ports, so any of them may end first.
    """
    folder = settings.data_folder
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "ports.lock").open("w") as choosing:
        fcntl.flock(choosing, fcntl.LOCK_EX)
        shared = _join(stack.enter_context((folder / "serving.lock").open("w")))
        saved = _saved_ports(folder / "ports.json")
        sockets = {
            site: stack.enter_context(_listen_on(saved.get(site), shared)) for site in SampleSite
        }
        ports = {site: listener.getsockname()[1] for site, listener in sockets.items()}
        # Otherwise an old address would stay tracked, and another program be asked for prices.
        if saved and ports != saved and settings.demo:
            log.warning("the sample sites' ports have changed, so the demo's data is cleared")
            with closing(open_database(settings)) as db:
                clear_sample_data(db)
        (folder / "ports.json").write_text(json.dumps(ports))
    return sockets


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


def _saved_ports(path: Path) -> dict[SampleSite, int]:
    try:
        ports = json.loads(path.read_text())
        return {site: ports[site] for site in SampleSite if site in ports and ports[site] in _PORTS}
    except (OSError, ValueError, TypeError):
        return {}


def _listen_on(preferred: int | None, shared: bool) -> socket.socket:
    """On the preferred port if it is free, and otherwise on any."""
    if preferred:
        with suppress(OSError):
            return _listen(preferred, shared)
    for port in random.sample(_PORTS, 100):
        with suppress(OSError):
            return _listen(port, shared=False)
    raise PricetrailError(f"The demo finds no free port on {HOST} for its sites.")


def _listen(port: int, shared: bool) -> socket.socket:
    listener = socket.socket()
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # Bound without the option, it cannot share a port with another program that set it.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        listener.bind((HOST, port))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        listener.listen(128)
    except OSError:
        listener.close()
        raise
    return listener
