"""Sets up what a command needs: its settings, logging, database and signal handlers."""

import os
import signal
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pipeline_defs.config.settings import Settings
    from pipeline_defs.db.database import Database

DemoOption = Annotated[
    bool, typer.Option("--demo", help="Use the sample data, and none of your own data or keys.")
]


def configure(demo: bool = False) -> "Settings":
    """The checked settings, with logging set up."""
    from pipeline_defs.config.settings import load_settings
    from pipeline_defs.runtime.logs import configure_logging

    if demo:
        # In the environment, so that child processes are part of the demo too.
        os.environ["PRICETRAIL_DEMO"] = "true"
    settings = load_settings()
    configure_logging(settings.log_format, settings.secrets())
    return settings


@contextmanager
def connect(demo: bool) -> Iterator[tuple["Settings", "Database"]]:
    from pipeline_defs.db.database import open_database

    settings = configure(demo)
    with closing(open_database(settings)) as db:
        yield settings, db


def interrupt_on_signals() -> None:
    """Makes SIGINT and SIGTERM both act as Ctrl-C.

    A shell ignores SIGINT in what it starts with `&`, and children inherit that. Dagster gives
    SIGTERM whatever handler SIGINT has, so it would then ignore both.
    """
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


def ignore_signals() -> None:
    """For the few seconds of a clean stop, which a second Ctrl-C would leave half done."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
