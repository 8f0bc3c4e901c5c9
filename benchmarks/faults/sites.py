"""The companies' websites, which show the story's prices and misbehave on the way."""

import itertools
import json
import threading
import time
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal

from benchmarks.faults.story import Behaviour, Company, Page, Story
from testkit.stand_ins.sites import (
    XML,
    Reply,
    Request,
    Site,
    html_page,
    sitemap_index,
    urlset,
)

ROOMS = ("Attic", "Suite")

# A NUL, a Latin-1 letter, half a character, and a surrogate written as UTF-8.
_JUNK = b"\x00 caf\xe9 \xe2\x82 \xed\xa0\x80"
_JUNK_MARK = "@junk@"
_LATENCY_SECS = 0.03
_FILES = ("/", "/robots.txt", "/sitemap.xml", "/sitemap-pages.xml")
_MISHAPS = ("reset", "reset mid-reply", "cut short", "closed mid-reply", "drip", "500", "503")


class Websites:
    """`served` counts the faults that were really sent."""

    def __init__(self, story: Story, endless_drips: int) -> None:
        self.served: Counter[str] = Counter()
        self._story = story
        self._endless_drips = endless_drips
        self._day = 0
        self._sites: dict[Company, Site] = {}
        self._asked: Counter[tuple[Company, str]] = Counter()
        self._lock = threading.Lock()

    def begin(self, day: int) -> None:
        self._day = day
        self._asked.clear()
        for company in self._story.companies(day):
            if company not in self._sites:
                site = self._sites[company] = Site()
                site.fallback = lambda request, company=company: self._answer(company, request)

    def close(self) -> None:
        for site in self._sites.values():
            site.close()

    def origin(self, company: Company) -> str:
        return self._sites[company].origin

    def _answer(self, company: Company, request: Request) -> Reply:
        page = Page(company, request.path)
        with self._lock:
            self._asked[company, page.path] += 1
            is_first = self._asked[company, page.path] == 1
            is_page = page in self._story.pages(company)
            reply = self._page(page, is_first) if is_page else self._file(page)
            if is_first and reply.status == 200 and (mishap := self._mishap(page)):
                self.served[mishap] += 1
                reply = _corrupted(reply, mishap)
        return replace(reply, delay_secs=_LATENCY_SECS)

    def _mishap(self, page: Page) -> str | None:
        """At most one for a page and one for the other files, so that attempts never run out."""
        story, day = self._story, self._day
        site_dice = story.random("site", page.company, day)
        pages = [each.path for each in story.pages(page.company)]
        is_sought = not page.company.gives_website and day <= story.tracked_from(page.company)
        if is_sought and page.path in ("/", "/robots.txt"):
            return None  # A search does not wait for a site. It is repeated the next day.
        unlucky_file, busy_path = site_dice.choice(_FILES), site_dice.choice([*_FILES, *pages])
        random = story.random("mishap", page, day)
        if page.path == busy_path and random.random() < 0.3:
            return "429"
        if page.path in pages and day > story.tracked_from(page.company) and self._endless_drips:
            self._endless_drips -= 1
            return "endless drip"
        odds = 0.3 if page.path in pages else 0.8 * (page.path == unlucky_file)
        return random.choice(_MISHAPS) if random.random() < odds else None

    def _page(self, page: Page, is_first: bool) -> Reply:
        behaviour, prices = (
            self._story.behaviour(page, self._day),
            self._story.prices(page, self._day),
        )
        if behaviour is Behaviour.LOOPS:
            self.served["redirect loop"] += is_first
            return Reply(302, headers={"Location": page.path})
        if behaviour is Behaviour.FAILS:
            self.served["500 all day"] += is_first
            return Reply(500, _JUNK)
        if behaviour is Behaviour.GLITCHES and is_first:
            self.served["wrong price, once"] += 1
            prices = (prices[0] * 10,)
        body = _with_junk(_rates(prices) if page.is_rates else _product(page, prices[0]))
        etag = f'"{zlib.crc32(body)}{"é" * (page.company.number % 8 == 1)}"'
        return Reply(body=body, headers={"ETag": etag} if page.company.number % 4 < 2 else {})

    def _file(self, page: Page) -> Reply:
        company, origin = page.company, self.origin(page.company)
        match page.path:
            case "/":
                profile = f"https://www.linkedin.com/company/{company.slug}"
                home = html_page(f"{company.name} {_JUNK_MARK}", "<p>Welcome.</p>", links=[profile])
                return Reply(body=_with_junk(home))
            case "/robots.txt":
                rules = f"User-agent: *\nDisallow: /{_JUNK_MARK}\nSitemap: {origin}/sitemap.xml\n"
                return Reply(body=_with_junk(rules), content_type="text/plain")
            case "/sitemap.xml":  # It lists itself.
                index = sitemap_index([f"{origin}/sitemap.xml", f"{origin}/sitemap-pages.xml"])
                return Reply(body=index.encode(), content_type=XML)
            case "/sitemap-pages.xml":
                paths = [f"/{_JUNK_MARK}", *(each.path for each in self._story.pages(company))]
                listing = urlset(origin + path for path in paths)
                return Reply(body=_with_junk(listing), content_type=XML)
        return Reply(404, b"Not found")


def _product(page: Page, amount: Decimal) -> str:
    """Every other product has markup. The rest have only the price that a shopper sees."""
    number = int(page.path.rpartition("-")[2])
    name = f"{page.company.name} Kettle {number}"
    offer = {"@type": "Offer", "price": str(amount), "priceCurrency": "GBP"}
    data = json.dumps({"@type": "Product", "name": f"{name}\x00\ud800", "offers": offer})
    markup = f'<script type="application/ld+json">{data}</script>' if number % 2 else ""
    box = f'<button>Add to cart</button><p class="price">£{amount}</p>'
    return html_page(f"{name} {_JUNK_MARK}", box, head=markup)


def _rates(prices: tuple[Decimal, ...]) -> str:
    lines = "".join(
        f"<p>Guests who take {room} will owe us €{amount} for it.</p>"
        for room, amount in zip(ROOMS, prices, strict=True)
    )
    return html_page(f"Staying here {_JUNK_MARK}", f"<div>{lines}</div>")


def _with_junk(text: str) -> bytes:
    return text.encode().replace(_JUNK_MARK.encode(), _JUNK)


def _corrupted(reply: Reply, mishap: str) -> Reply:
    body = reply.body
    assert isinstance(body, bytes)
    # A reply is cut where that does most harm: inside the price, if it shows one.
    sign = "£".encode()
    start = body[: body.rfind(sign) + len(sign) + 2 if sign in body else len(body) // 2]
    return {
        "reset": Reply(hang_up=True, reset=True),
        "reset mid-reply": Reply(body=_dripping([start]), reset=True),
        "closed mid-reply": Reply(body=[start]),
        "cut short": Reply(body=[start], headers={"Content-Length": str(len(body))}),
        "drip": replace(reply, body=_dripping(body[n : n + 40] for n in range(0, len(body), 40))),
        "endless drip": Reply(body=_dripping(itertools.repeat(b" "))),
        "429": Reply(429, _JUNK, {"Retry-After": "1"}),
        "500": Reply(500, _JUNK),
        "503": Reply(503, _JUNK),
    }[mishap]


def _dripping(pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        yield piece
        time.sleep(_LATENCY_SECS)
