"""Each version of a pricing page gets one screenshot. The tests count requests for its styles."""

import pytest

from pipeline_defs.tracking.screenshots import take_screenshots
from pipeline_defs_tests.chromium import require_chromium
from testkit.stand_ins.plans import card, pricing_page

JPEG = b"\xff\xd8\xff"
SHELL = """<html><title>Pricing</title><div id="root"></div><script>
fetch('/cards').then(reply => reply.text()).then(html => root.innerHTML = html)</script>"""


@pytest.fixture
def firm(shop):
    """After a first check of a page that is read without a browser."""
    require_chromium()
    shop.configure(screenshots=True)
    shop.track("/pricing", "pricing")
    shop.site.page("/style.css", "", headers={"Content-Type": "text/css"})
    publish(shop, "$10")
    return shop


def publish(firm, price, script=""):
    below = f'<link rel="stylesheet" href="/style.css"><script>{script}</script>'
    cards = (
        card("Starter", f"{price}/month", "500 requests"),
        card("Team", "$75/month", "Audit log"),
    )
    firm.site.page("/pricing", pricing_page(*cards, below=below))
    firm.next_day()


def shoot(firm):
    return take_screenshots(firm.worker, firm.web())


def pictures(firm):
    return firm.column("SELECT screenshot FROM page_versions WHERE text > '' ORDER BY id")


def test_each_version_is_drawn_once_from_its_saved_html_after_its_prices_are_stored(firm):
    firm.track()
    firm.sell("20.00")
    publish(firm, "$12")
    assert (firm.changes, firm.site.hits("/style.css")) == ([("price_up", "10", "12")], 0)
    assert shoot(firm) == {"taken": 2}
    before, after = pictures(firm)
    assert (before[:3], after[:3], before != after) == (JPEG, JPEG, True)
    firm.next_day()
    assert shoot(firm) == {}
    publish(firm, "$10")
    shoot(firm)
    assert (firm.site.hits("/style.css"), pictures(firm)) == (2, [before, after])


def test_a_picture_of_other_prices_or_limits_than_the_versions_is_discarded(firm):
    publish(firm, "$12", "document.body.innerHTML = document.body.innerHTML.replace('$12', '$9')")
    firm.track("/plans", "pricing")
    firm.site.page("/plans", SHELL)
    plans = pricing_page(card("Solo", "$5/month", "5 projects"), card("Duo", "$8/month"))
    firm.site.page("/cards", plans)
    firm.check()
    firm.site.page("/cards", plans.replace("5 projects", "3 projects"))
    assert shoot(firm) == {"taken": 1, "differs": 2}
    assert [bool(each) for each in pictures(firm)] == [True, False, False]


def test_a_page_that_does_not_load_loses_only_its_picture(firm, monkeypatch):
    monkeypatch.setattr("pipeline_defs.work.handler.MAX_ATTEMPTS", 2)
    firm.site.page("/style.css", "", status=500)
    assert shoot(firm) == {"retried": 1, "failed": 1}
    assert (pictures(firm), firm.amounts) == ([None], ["10", "75"])


def test_without_a_browser_the_site_is_not_asked(firm, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda _: None)
    asked = list(firm.site.paths)
    assert (shoot(firm), firm.site.paths) == ({"no_browser": 1}, asked)


@pytest.mark.parametrize("obstacle", ["robots.txt", "the address rules", "a hold"])
def test_a_site_that_may_not_be_asked_is_not_drawn(firm, obstacle):
    if obstacle == "robots.txt":
        firm.site.robots("User-agent: *\nDisallow: /pricing")
        firm.sql("DELETE FROM robots_files")
    elif obstacle == "the address rules":
        firm.configure(allow_hosts=())
    else:
        firm.site.page("/pricing", "", status=429, headers={"Retry-After": "600"})
        firm.next_day()
    assert shoot(firm) == {"waiting" if obstacle == "a hold" else "failed": 1}
    assert (pictures(firm), firm.site.hits("/style.css")) == ([None], 0)
