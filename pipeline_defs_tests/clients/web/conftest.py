import pytest

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.config.settings import Settings
from testkit.stand_ins.sites import Internet


@pytest.fixture
def names():
    with Internet() as internet:
        yield internet


@pytest.fixture
def shop(names):
    site = names.site("shop.example")
    site.page("/a", "page a")
    return site


@pytest.fixture
def make_web(names):
    def make(db=None, resolver=names, **changes):
        defaults = {"offline": True, "allow_hosts": ("127.0.0.1",), "host_delay_secs": 0}
        return WebClient(Settings(**defaults | changes), db, resolver)

    return make
