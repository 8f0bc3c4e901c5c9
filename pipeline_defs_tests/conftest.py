"""What every test gets: a clean environment, the network guard, and a fresh database if it asks."""

import os
import runpy
import shutil
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
from sqlalchemy.util import LRUCache

from pipeline_defs.config.settings import Settings, parse_settings
from pipeline_defs.db.database import open_database
from pipeline_defs.db.server import PrivateServer
from pipeline_defs.runtime.clock import SteppedClock
from pipeline_defs.runtime.startup import gc_frozen
from pipeline_defs.work.worker import Worker
from testkit.programs import search_path

TESTS = Path(__file__).parent
REFUSALS = "PRICETRAIL_TEST_REFUSALS"


def pytest_configure(config):
    folder = Path(tempfile.mkdtemp(prefix="pricetrail-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(folder))
    settings = {field.alias for field in Settings.model_fields.values()}
    for name in list(os.environ):
        is_ours = name in settings or "_SCHEDULER_" in name or name == "DAGSTER_HOME"
        if is_ours or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.update(
        {
            REFUSALS: str(folder / "refusals"),
            "PYTHONPATH": os.pathsep.join([str(TESTS / "guard"), str(TESTS.parent)]),
            "PATH": search_path(),
            "DAGSTER_DISABLE_TELEMETRY": "1",
            "PRICETRAIL_HOME": str(folder / "home"),
            "PRICETRAIL_OFFLINE": "true",
            "PRICETRAIL_ALLOW_HOSTS": "127.0.0.0/8",
            "PRICETRAIL_HOST_DELAY_SECS": "0",
            # Each run of the pipeline would start Chromium.
            "PRICETRAIL_SCREENSHOTS": "false",
        }
    )
    if corpus := os.environ.get("PRICETRAIL_CORPUS"):  # Each test runs in a folder of its own.
        os.environ["PRICETRAIL_CORPUS"] = str(Path(corpus).resolve())
    if os.geteuid() == 0:  # Chromium has no sandbox for root.
        os.environ["PRICETRAIL_BROWSER_SANDBOX"] = "false"
    config.add_cleanup(PrivateServer(folder / "home").stop)
    config.guard = runpy.run_path(str(TESTS / "guard" / "sitecustomize.py"))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    with gc_frozen():
        return (yield)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("long") is None)


@pytest.fixture(autouse=True)
def guarded(tmp_path, monkeypatch):
    """Runs the test away from the developer's `.env`, and fails it if it reached outside."""
    monkeypatch.chdir(tmp_path)
    yield
    log = Path(os.environ[REFUSALS])
    if log.exists():
        refusals = log.read_text()
        log.unlink()
        pytest.fail(f"The test reached beyond loopback:\n{refusals}")


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("PRICETRAIL_CORPUS"):
        pytest.skip("It reads other people's pages. PRICETRAIL_CORPUS names their folder.")
    return Path(os.environ["PRICETRAIL_CORPUS"])


@pytest.fixture(scope="session")
def postgres():
    """A connection to the private server, which holds a migrated template database."""
    settings = parse_settings(os.environ)
    open_database(settings).close()
    url = PrivateServer(settings.home).url("postgres").render_as_string()
    with psycopg.connect(url, autocommit=True) as conn:
        for costly in ("fsync", "full_page_writes"):
            conn.execute(f"ALTER SYSTEM SET {costly} = off")
        conn.execute("SELECT pg_reload_conf()")
        conn.execute("ALTER DATABASE pricetrail RENAME TO migrated")
        yield conn


@pytest.fixture
def database_url(postgres, monkeypatch, tmp_path):
    """A fresh database, set as DATABASE_URL for the test and the processes that it starts."""
    name = f"test_{uuid4().hex}"
    postgres.execute(f"CREATE DATABASE {name} TEMPLATE migrated")
    url = f"postgresql://pricetrail@/{name}?host={postgres.info.host}"
    monkeypatch.setenv("DATABASE_URL", url)
    monkeypatch.setenv("PRICETRAIL_HOME", str(tmp_path / "home"))
    yield url
    postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def settings(database_url):
    """Vary them with `settings.model_copy(update=...)`, or set variables and `load_settings()`."""
    return parse_settings(os.environ)


@pytest.fixture
def clock():
    return SteppedClock(datetime(2026, 8, 17, 9, 30, tzinfo=UTC))


@pytest.fixture(scope="session")
def share_compiled_sql():
    """Spares each test's engine compiling every statement again, which it caches by dialect."""
    dialects, cache = {}, LRUCache(2000)

    def share(engine):
        engine.dialect = dialects.setdefault(engine.driver, engine.dialect)
        engine.update_execution_options(compiled_cache=cache)

    return share


@pytest.fixture
def db(settings, clock, share_compiled_sql):
    with closing(open_database(settings, clock)) as database:
        share_compiled_sql(database.engine)
        yield database


@pytest.fixture
def worker(db, settings):
    """A worker whose back-offs are short enough for one drain to see them all through."""
    return Worker(db, settings, patience_secs=0.5, first_backoff_secs=0.01)
