"""The real application on a loopback port, over ten days that the real pipeline has played."""

import os
import socket
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace
from uuid import uuid4

import pytest
import requests
from playwright.sync_api import expect

from pipeline_defs.cli.http import serving
from pipeline_defs.config.settings import parse_settings
from pipeline_defs.dashboard.app import create_app
from pipeline_defs.dashboard.web.context import Backend
from pipeline_defs.db.database import open_database
from pipeline_defs.demo.history import play_history
from pipeline_defs.demo.pages import SampleSite
from pipeline_defs.demo.sites import serve_sites
from pipeline_defs.runtime.clock import SteppedClock
from pipeline_defs.upkeep.scheduler import Scheduler, beat
from pipeline_defs_tests.chromium import loopback_chromium, require_chromium
from testkit.stand_ins.schedule_api import ScheduleApi
from testkit.stand_ins.sites import Site

expect.set_options(timeout=10_000)

# The first day of the outfitters' sale. The days before it hold a sell-out and a new plan.
NOW = datetime(2026, 8, 4, 9, 30, tzinfo=UTC)
PLAYED = (SampleSite.OUTFITTERS, SampleSite.ROASTERY, SampleSite.SOFTWARE)


def url_of(postgres, name):
    return f"postgresql://pricetrail@/{name}?host={postgres.info.host}"


@pytest.fixture(scope="session")
def sample(postgres, tmp_path_factory):
    """Fills the template database `played`, and keeps the sample sites served."""
    postgres.execute("CREATE DATABASE played TEMPLATE migrated")
    own = {
        "DATABASE_URL": url_of(postgres, "played"),
        "PRICETRAIL_HOME": str(tmp_path_factory.mktemp("demo")),
        "PRICETRAIL_DEMO": "true",
    }
    settings, clock = parse_settings(os.environ | own), SteppedClock(NOW)
    with serve_sites(settings, clock) as origins:
        play_history(settings, days=10, clock=clock, sites=PLAYED)
        yield SimpleNamespace(clock=clock, origins=origins, settings=settings)


@pytest.fixture
def clock(sample):
    sample.clock.now = NOW
    return sample.clock


@pytest.fixture
def template():
    """Parametrize it with `migrated` for an empty database."""
    return "played"


@pytest.fixture
def dagster():
    with ScheduleApi() as api:
        yield api


@pytest.fixture
def settings(postgres, sample, template, dagster):
    name = f"test_{uuid4().hex}"
    postgres.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    own = {"DATABASE_URL": url_of(postgres, name), "PRICETRAIL_DAGSTER_URL": dagster.url}
    yield parse_settings(os.environ | own)
    postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def server(sample):
    """One application for all tests, since building it takes longer than most of them."""
    with closing(open_database(sample.settings)) as db:
        app = create_app(sample.settings, db, Scheduler(sample.settings, db), "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as listener, serving(app, listener):
        yield SimpleNamespace(app=app, origin=f"http://127.0.0.1:{listener.getsockname()[1]}")


@pytest.fixture
def configure(server, settings, db):
    """Points the application at this test's database, with any settings changed."""

    def apply(**changes):
        changed = settings.model_copy(update=changes)
        server.app.state.backend = Backend(changed, db, Scheduler(changed, db))

    return apply


@pytest.fixture
def origin(server, configure, db):
    configure()
    db.transact(beat)
    return server.origin


@pytest.fixture
def call(origin):
    """`call("GET /api/...")`, as curl would."""

    def request(line, **options):
        method, path = line.split()
        return requests.request(method, origin + path, allow_redirects=False, **options)

    return request


@pytest.fixture
def find(call):
    """`find("tracked-items", q="stove")` is the API's one match."""

    def only(what, **filters):
        [match] = call(f"GET /api/{what}", params=filters).json()["items"]
        return match

    return only


@pytest.fixture
def site():
    with Site() as website:
        yield website


@pytest.fixture(scope="package")
def chromium():
    """Not for the session: while it is open, its event loop keeps async tests from running."""
    require_chromium()
    with loopback_chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def tab(chromium, server):
    page = chromium.new_page(base_url=server.origin, reduced_motion="reduce")
    page.set_default_timeout(20_000)
    return page


@pytest.fixture
def page(tab, origin):
    """Fails the test if a script breaks, or if a page does what its own policy forbids."""
    errors = []

    def note_crash(error):
        errors.append(error.message)

    def note_violation(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    tab.on("pageerror", note_crash)
    tab.on("console", note_violation)
    tab.set_viewport_size({"width": 1280, "height": 800})
    yield tab
    tab.goto("about:blank")
    tab.context.clear_cookies()
    tab.remove_listener("pageerror", note_crash)
    tab.remove_listener("console", note_violation)
    assert errors == []
