from decimal import Decimal

import pytest

from pipeline_defs.clients.browser.client import Rendered
from pipeline_defs.clients.browser.network import Resource
from pipeline_defs.clients.web.response import Response
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.tracking.fetching.render_cache import page_digest, price_sources

PAGE = """<p>Join our webinar</p><h1>Pricing</h1><div class="cookie-bar">We use cookies</div>
<h3>Team</h3><p data-y="8" data-id="el-4821">€10</p><p>Updated 3 March 2026</p>
<input type="hidden" value="4821"><script src="/app.js?v=1" nonce="a1"></script>
<script>state = {yearly: 96, csrf: "9f2c-77-Zq", now: 1786959000,
at: "2026-03-03T09:30:00Z"}</script>
<script>timing = {queue: 12}</script>"""


@pytest.mark.parametrize(
    ("old", "new", "is_change"),
    [
        ("Join our webinar", "We are hiring", False),
        ("We use cookies", "Cookies ahead", False),
        ("3 March", "4 March", False),
        ("4821", "977", False),
        ("a1", "b2", False),
        ("9f2c-77-Zq", "31-ab+5=", False),
        ("1786959000", "1787045400", False),
        ("03T09:30", "04T09:31", False),
        ("queue: 12", "queue: 7", False),
        ("€10", "€11", True),
        ("Team", "Crew", True),
        ('data-y="8"', 'data-y="9"', True),
        ("yearly: 96", "yearly: 96.5", True),
        ("?v=1", "?v=2", True),
    ],
)
def test_only_what_can_change_a_price_changes_the_digest(old, new, is_change):
    assert old in PAGE
    digests = {page_digest(parse_page(html)) for html in (PAGE, PAGE.replace(old, new))}
    assert len(digests) == 1 + is_change


def test_the_sources_of_prices_are_data_that_holds_them_and_scripts_without_a_hash():
    bodies = {
        "https://firm.example/pricing.js": "yearly = 0.8",
        "https://firm.example/main.3f9a1c7e.js": "yearly = 0.8",
        "https://firm.example/menu.js": "open = 8",
        "https://tracker.example/tag.js": "price = 8",
        "https://pay.example/plans": '{"cents": 800}',
        "https://firm.example/session": '{"visits": 3}',
    }
    resources = [
        Resource(Response(url, 200, {}, body.encode()), "GET", is_script=url.endswith(".js"))
        for url, body in bodies.items()
    ]
    sources = price_sources(Rendered("https://firm.example/", "", resources), [Decimal(8)])
    urls = [each.response.url for each in sources]
    assert urls == ["https://firm.example/pricing.js", "https://pay.example/plans"]
