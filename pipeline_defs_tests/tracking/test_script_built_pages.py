import pytest

from pipeline_defs.clients.browser.chromium import BrowserUnavailableError, find_chromium

SHELL = """<html><title>Kettle</title><div id="root"></div><script>
fetch('/price').then(reply => reply.text()).then(price => root.innerHTML =
    `<h1>Kettle</h1><p class="price">${price}</p><button>Add to cart</button>`)</script>"""


@pytest.fixture
def app(shop):
    shop.track()
    shop.site.page("/p/kettle", SHELL, etag='"shell"')
    shop.site.page("/price", "€24.00")
    return shop


def test_a_rendered_price_is_stored_and_no_304_prolongs_it(app, settings):
    try:
        find_chromium(settings)
    except BrowserUnavailableError as error:
        pytest.skip(str(error))
    app.check()
    assert app.standing == [("Kettle", "24.00", "EUR")]
    assert app.sql("SELECT etag, last_modified FROM check_states") == [(None, None)]


def test_without_a_browser_the_outcome_says_how_to_get_one(app, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda _: None)
    app.check()
    assert (app.item.outcome, app.rounds) == ("needs_js", [("completed", 1, 0, 1)])
    assert "Install Chrome, Chromium or Edge" in app.item.reason
