"""The readers, each with what must hold of its result whatever it was given."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from operator import eq
from pathlib import Path, PurePath
from random import Random

from benchmarks.fuzz import seeds
from pipeline_defs.catalog.discovery.sitemap_parser import parse_sitemap
from pipeline_defs.catalog.page_types import classify_page
from pipeline_defs.catalog.urls import identity_of, role_of, shape_of, split_url
from pipeline_defs.clients.sheets.client import open_content
from pipeline_defs.clients.sheets.grid import SheetError
from pipeline_defs.clients.web.robots import Robots, robots_text
from pipeline_defs.companies.home_page import read_home_page
from pipeline_defs.db.tables.base import storable
from pipeline_defs.extraction.assisted.fingerprint import fingerprint
from pipeline_defs.extraction.assisted.outline import MAX_LENGTH, outline_of
from pipeline_defs.extraction.assisted.recipe import learn_recipe, replay_recipe, template_key
from pipeline_defs.extraction.currencies import PageLocale
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.money import find_money, parse_amount
from pipeline_defs.extraction.offers import PageOutcome
from pipeline_defs.extraction.reader import read_page
from pipeline_defs.intake.config import Source
from pipeline_defs.intake.reading import inspect_source
from pipeline_defs.intake.tabs import MonthCalendar
from pipeline_defs.links.linkedin import scrub
from pipeline_defs.links.sites import MAX_URL_LENGTH, home_of, site_of, website_url
from testkit.stand_ins.workbooks import ODS_ROWS, ods_bytes, zipped

_LONGEST_KEY_BYTES = 2600  # Of a btree index.
_LONGEST_LABEL = 1000
_LOCALES = (PageLocale(), PageLocale("de", "DE", "EUR"), PageLocale("sv", "SE"), PageLocale("ar"))
_URLS = (f"{seeds.ORIGIN}/products/kettle", f"{seeds.ORIGIN}/pricing", None)
_CONTENT_TYPES = (None, "text/html; charset=utf-8", "text/html; charset=iso-8859-1")


@dataclass(frozen=True)
class Target:
    read: Callable[[bytes, Random], None]
    seeds: Callable[[Path | None], list[bytes]]
    cases: int


def read_links(data: bytes, _: Random) -> None:
    text = data.decode(errors="surrogateescape")
    for link in scrub(text).links:
        assert _is_storable(link.url, link.identity, link.company_hint), "a link is storable"
        assert len(link.url.encode()) <= _LONGEST_KEY_BYTES, "a link fits an index"
        again = [each.identity for each in scrub(link.url).links]
        assert again == [link.identity], "a canonical link reads as itself"
    assert _is_storable(scrub(text).text), "a scrubbed cell is storable"
    if url := website_url(text):
        assert _is_storable(url), "a website is storable"
        assert site_of(url) == site_of(home_of(url)), "a website has its home page's site"


def read_sheet(data: bytes, _: Random) -> None:
    with suppress(SheetError):
        sheet = open_content(PurePath("leads.csv"), data)
        calendar = MonthCalendar("2026-01", date(2026, 8, 17))
        for link in inspect_source(Source("leads.csv"), sheet, calendar).links:
            assert _is_storable(link.url, link.company, link.website), "a row is storable"


def read_xlsx(data: bytes, dice: Random) -> None:
    """The mutated XML replaces the part that it came from. A mutated zip would reach no parser."""
    parts = seeds.xlsx_parts()
    name = max(parts, key=lambda name: sum(map(eq, parts[name][:200], data)))
    read_sheet(zipped(parts | {name: data}), dice)


def read_ods(data: bytes, dice: Random) -> None:
    read_sheet(ods_bytes(data), dice)


def read_robots(data: bytes, _: Random) -> None:
    text = robots_text(data)
    assert _is_storable(text), "a robots.txt is storable"
    robots = Robots(text)
    assert 0 <= robots.crawl_delay_secs <= 12 * 3600, "a Crawl-delay is at most 12 hours"
    for path in ("/", "/p/é?sort=1&page=2", "/" + "a/" * 500):
        robots.allows(seeds.ORIGIN + path)


def read_listing(data: bytes, dice: Random) -> None:
    listing = parse_sitemap(data, dice.choice(_URLS))
    assert listing.kind or listing.problem, "a file that is no sitemap has a reason"
    for url in (*listing.urls[:50], *listing.sitemaps[:50]):
        assert url.startswith(("http://", "https://")), "a listed URL is absolute"
        assert url.isprintable(), "a listed URL is printable"
        assert len(url) <= MAX_URL_LENGTH, "a listed URL is within the limit"
        page = split_url(url)
        for judge in (role_of, shape_of, identity_of):
            judge(page)


def read_amounts(data: bytes, dice: Random) -> None:
    text, locale = data.decode(errors="replace"), dice.choice(_LOCALES)
    end = 0
    for money in find_money(text, locale):
        assert end <= money.start < money.end <= len(text), "amounts are in order, and apart"
        _check_money([money.amount], money.currency)
        end = money.end
    _check_money([parse_amount(text, locale)], None)


def read_html(data: bytes, dice: Random) -> None:
    """All that any stage does with a page."""
    url, content_type = dice.choice(_URLS), dice.choice(_CONTENT_TYPES)
    document = parse_page(data, url, content_type)
    reading = read_page(document)
    has_price = any(offer.amount is not None for offer in reading.offers)
    assert has_price == (reading.outcome is PageOutcome.PRICED), "priced means that it has a price"
    assert reading.offers or reading.reason, "a page without offers has a reason"
    for offer in reading.offers:
        _check_money([offer.amount, offer.list_amount], offer.currency)
        assert offer.evidence, "an offer has evidence"
        labels = (offer.name, offer.sku, offer.unit, offer.evidence)
        assert all(len(text or "") <= _LONGEST_LABEL for text in labels), "labels are short"
    classify_page(document)
    read_home_page(data, seeds.ORIGIN, content_type)
    assert len(outline_of(document).encode().decode()) <= MAX_LENGTH, "an outline has a limit"
    fingerprint(document)
    template_key(document)
    if reading.offers and (recipe := learn_recipe(document, reading.offers)):
        assert replay_recipe(document, recipe), "a recipe reads the page that taught it"


def _check_money(amounts: Iterable[Decimal | None], currency: str | None) -> None:
    assert currency is None or re.fullmatch("[A-Z]{3}", currency), "a currency is a code"
    for amount in amounts:
        if amount is not None:
            assert amount.is_finite(), "an amount is a number"
            assert not amount.is_signed(), "an amount is not negative"
            assert -30 < amount.as_tuple().exponent <= amount.adjusted() < 20, "an amount's size"


def _is_storable(*texts: str | None) -> bool:
    return all(text == storable(text) for text in texts if text)


TARGETS = {
    "links": Target(read_links, seeds.links, 15_000),
    "sheets": Target(read_sheet, seeds.sheets, 1_500),
    "xlsx": Target(read_xlsx, lambda _: list(seeds.xlsx_parts().values()), 1_500),
    "ods": Target(read_ods, lambda _: [ODS_ROWS.encode()], 500),
    "robots": Target(read_robots, seeds.robots, 1_500),
    "sitemaps": Target(read_listing, seeds.sitemaps, 5_000),
    "amounts": Target(read_amounts, seeds.amounts, 2_500),
    "pages": Target(read_html, seeds.own_pages, 2_500),
    "corpus-pages": Target(read_html, seeds.corpus_pages, 250),
}
