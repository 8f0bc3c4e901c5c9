import os

import pytest
import pytest_asyncio

from pipeline_defs.clients.browser.client import Browser, Timeouts
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.config.settings import parse_settings
from pipeline_defs_tests.chromium import require_chromium
from testkit.stand_ins.sites import Site


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        site.robots("User-agent: *\nDisallow: /private")
        yield site


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser(site):
    require_chromium()
    settings = parse_settings(os.environ | {"PRICETRAIL_ALLOW_HOSTS": f"127.0.0.1:{site.port}"})
    patience = Timeouts(idle_secs=20, busy_secs=40, states_secs=60, total_secs=120)
    async with WebClient(settings, None) as web, Browser(settings, web, patience) as it:
        yield it
