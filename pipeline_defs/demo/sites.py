"""Serves the sample sites on loopback, and writes the workbook that names them."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import sqlalchemy as sa

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database, open_database
from pipeline_defs.db.migrate import declared_schema
from pipeline_defs.demo.pages import Reply, Site, reply
from pipeline_defs.demo.ports import HOST, listening_sockets
from pipeline_defs.demo.server import serving
from pipeline_defs.demo.workbook import write_workbook
from pipeline_defs.runtime.clock import Clock, system_clock
from pipeline_defs.runtime.logs import get_logger

log = get_logger(__name__)


@contextmanager
def serve_sample(settings: Settings, clock: Clock = system_clock) -> Iterator[Path]:
    """Serves the sites with the prices of the clock's date, and yields the workbook's path."""
    with serve_sites(settings, clock) as origins:
        write_workbook(workbook_path(settings), origins, clock().date())
        yield workbook_path(settings)


@contextmanager
def serve_sites(settings: Settings, clock: Clock) -> Iterator[dict[Site, str]]:
    """Yields each site's origin, such as `http://127.0.0.1:21000`."""
    settings.data_folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        sockets = stack.enter_context(
            listening_sockets(settings.data_folder, on_move=partial(_start_afresh, settings))
        )
        origins = {site: f"http://{HOST}:{sockets[site].getsockname()[1]}" for site in Site}
        for site, origin in origins.items():
            stack.enter_context(serving(sockets[site], partial(answer, site, origin, clock)))
        yield origins


def workbook_path(settings: Settings) -> Path:
    return settings.data_folder / "sample.xlsx"


def answer(site: Site, origin: str, clock: Clock, target: str) -> Reply:
    return reply(site, origin, urlsplit(target).path, clock().date())


def clear_sample_data(db: Database) -> None:
    with db.begin() as conn:
        tables = declared_schema().tables.values()
        names = map(conn.dialect.identifier_preparer.format_table, tables)
        conn.execute(sa.text(f"TRUNCATE {', '.join(names)} RESTART IDENTITY"))


def _start_afresh(settings: Settings) -> None:
    """Otherwise the old address would stay tracked, and a stranger be asked for prices."""
    if settings.demo:
        log.warning("the sample sites' ports have changed, so the demo starts afresh")
        with closing(open_database(settings)) as db:
            clear_sample_data(db)
