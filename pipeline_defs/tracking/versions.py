"""Saved versions of a page: how they are identified, compressed and searched for an offer."""

import hashlib
import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Self

from zlib_ng import zlib_ng

from pipeline_defs.clients.web.compression import inflate
from pipeline_defs.extraction.assisted.fingerprint import mask_volatile
from pipeline_defs.extraction.assisted.grounding import Grounder
from pipeline_defs.extraction.document import Document, parse_page
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.lines import Line
from pipeline_defs.extraction.markup.html_tags import read_meta, read_microdata, read_rdfa
from pipeline_defs.extraction.markup.platforms import read_platform_variants
from pipeline_defs.extraction.markup.schema_org import read_json_ld
from pipeline_defs.extraction.markup.state import read_state
from pipeline_defs.extraction.offers import MARKUP, Billing, Offer, Period
from pipeline_defs.extraction.pricing.candidates import Candidate
from pipeline_defs.extraction.pricing.prices import prices_of
from pipeline_defs.extraction.text import squashed
from pipeline_defs.tracking.history.identity import name_words
from pipeline_defs.tracking.pages import KeptVersion

SAVED_CONTENT_TYPE = "text/html; charset=utf-8"
_WORDS_BEFORE = 30
# Level 1 is a quarter larger.
_FAST = 2

Names = frozenset[str | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class NewVersion:
    """A row for `page_versions`."""

    digest: str
    url: str
    seen_at: datetime
    text: str | None
    packed_html: Sequence[bytes] = field(repr=False)


class PageVersion:
    """A page as it was fetched, and then in each state that a browser rendered."""

    def __init__(self, fetched: Document, *rendered: Document) -> None:
        self.documents = (fetched, *rendered)
        self._grounds: dict[tuple[Document, Names], Grounder] = {}

    @classmethod
    def unpack(cls, kept: KeptVersion) -> Self:
        return cls(*(unpacked(html, kept.url) for html in kept.packed_html))

    def pack(self, digest: str, now: datetime, *, with_text: bool) -> NewVersion:
        last = self.documents[-1]
        return NewVersion(
            digest=digest,
            url=last.url or "",
            seen_at=now,
            text="\n".join(line.text for line in last.page.lines) if with_text else None,
            packed_html=list(map(packed, self.documents)),
        )

    def beside(self, kept: KeptVersion) -> tuple["PageVersion", "PageVersion"]:
        """The kept version and this one. If only one was rendered, both are taken as fetched."""
        then = self if kept.digest == self.digest else PageVersion.unpack(kept)
        if then.is_rendered == self.is_rendered:
            return then, self
        return PageVersion(then.documents[0]), PageVersion(self.documents[0])

    @property
    def is_rendered(self) -> bool:
        return len(self.documents) > 1

    @cached_property
    def digest(self) -> str:
        """A hash of its text and amounts. A new date, token or script does not change it."""
        shown = [
            [
                mask_volatile(line.text)
                for document in self.documents
                for line in document.page.lines
            ],
            [(p.amount, p.is_struck, p.box.hidden) for _, p in self._candidates()],
            [(offer.amount, offer.currency, offer.availability) for offer in self._marked_up],
        ]
        return hashlib.sha256(repr(shown).encode()).hexdigest()

    def statements(self, offer: Offer, rivals: Names) -> Counter[Hashable]:
        """How often, and on which terms, the page gives the amount as this offer's current price.

        `rivals` are the names to which an amount may belong instead.
        """
        if offer.method in MARKUP and (marked := self._markup_of(offer)):
            return Counter(each.currency for each in marked if each.amount == offer.amount)
        stated: Counter[Hashable] = Counter()
        for document, price in self.places(offer, rivals):
            terms = prices_of(document).terms_of(price)
            is_annual_rate = terms.billed is Billing.ANNUALLY and terms.period is not Period.YEAR
            stated[
                price.currency or offer.currency, terms.period, terms.per_seat, is_annual_rate
            ] += 1
        return stated

    def places(self, offer: Offer, rivals: Names) -> Iterator[tuple[Document, Candidate]]:
        """Where its text gives the amount as this offer's current price."""
        names = rivals | {offer.name}
        for document in self.documents[self.is_rendered :]:
            if (document, names) not in self._grounds:
                self._grounds[document, names] = Grounder(document, names)
            if grounded := self._grounds[document, names].check(offer):
                prices = (place.price for place in grounded.places)
                yield from ((document, price) for price in prices if _is_current(price))

    def count(self, amount: Decimal | None) -> int:
        """How often the amount stands as a current price, under whatever name."""
        return sum(p.amount == amount and _is_current(p) for _, p in self._candidates())

    def writes(self, name: str | None) -> bool:
        """Whether some line has all the words of the name."""
        lines = [self._lines_by_word.get(word, set()) for word in name_words(name)]
        return not lines or bool(set.intersection(*lines))

    @cached_property
    def line_counts(self) -> Counter[str]:
        """How often each line stands on the page, by its `line_key`."""
        return Counter(line_key(line.text) for line in self.documents[-1].page.lines)

    @cached_property
    def _lines_by_word(self) -> dict[str, set[Line]]:
        lines = defaultdict(set)
        for line in (line for document in self.documents for line in document.page.lines):
            for word in name_words(line.text):
                lines[word].add(line)
        return lines

    def _candidates(self) -> Iterator[tuple[Document, Candidate]]:
        return ((each, price) for each in self.documents for price in prices_of(each).candidates)

    def _markup_of(self, offer: Offer) -> list[Offer]:
        """What the same kind of markup says of this offer today."""
        alike = [each for each in self._marked_up if each.method is offer.method]
        if offer.sku and any(each.sku for each in alike):
            return [each for each in alike if each.sku == offer.sku]
        named = [each for each in alike if name_words(each.name) == name_words(offer.name)]
        return named or (alike if len(alike) == 1 else [])

    @cached_property
    def _marked_up(self) -> list[Offer]:
        document = self.documents[-1]
        products = [*read_json_ld(document), *read_meta(document), *read_state(document, [])]
        products += read_microdata(document) or read_rdfa(document)
        variants = [variant for product in products for variant in product.variants]
        return [each.offer for each in (*variants, *read_platform_variants(document, None))]


def line_key(text: str) -> str:
    return squashed(mask_volatile(text))


def digest_of_prices(offers: Sequence[Offer]) -> str:
    """Identifies a product page's version by its offers, since its other text changes often."""
    prices = [(o.name, o.sku, o.amount, o.currency, str(o.availability)) for o in offers]
    return hashlib.sha256(repr(prices).encode()).hexdigest()


def packed(document: Document) -> bytes:
    return document.packed or zlib_ng.compress(document.html, _FAST)


def unpacked(html: bytes, url: str) -> Document:
    return parse_page(inflate(html, sys.maxsize - 1).data, url, SAVED_CONTENT_TYPE)


def _is_current(price: Candidate) -> bool:
    called_former = words("plans.former").search(price.before[-_WORDS_BEFORE:].lower())
    return not (price.is_struck or called_former)
