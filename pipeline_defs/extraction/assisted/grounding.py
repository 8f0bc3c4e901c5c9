"""Checks Gemini's offers against the page, and keeps those that it supports.

An offer is supported if its amount and its name are on the page, near each other, and the amount is
neither struck out nor unused template text. What an amount means is left to Gemini.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from pipeline_defs.extraction.assisted.fingerprint import context_of, stock_state
from pipeline_defs.extraction.assisted.naming import NameSpan, Naming, key_words, words_of
from pipeline_defs.extraction.currencies import SIGNS
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.offers import Availability, Billing, Kind, Offer, Period
from pipeline_defs.extraction.pricing.candidates import Candidate, Origin
from pipeline_defs.extraction.pricing.switches import clicked_term
from pipeline_defs.extraction.pricing.terms import billing_in, other_words, read_terms
from pipeline_defs.extraction.text import excerpt, squashed, tidy

MAX_OFFERS = 200
_MAX_PLACES_TRIED = 40
_MAX_NAME_LENGTH = 160
_MAX_INCLUDES = 30
_LINES_BESIDE = 12
_CODE = re.compile(r"\b[A-Z]{3}\b")
_PLACEHOLDER = re.compile(r"\{\{|\{%|\$\{|<%|lorem ipsum", re.IGNORECASE)
# The attributes by which a script could find a hidden element and show it.
_HANDLE = re.compile(r"id$|role|aria-|data-|x-|v-|ng-|:")
_PANEL = re.compile(r"tab|pane|toggle|switch|modal|collaps|accordion|month|year|annual|pric|plan")


@dataclass(frozen=True, slots=True)
class Occurrence:
    """An amount on the page, and the labels that name it."""

    price: Candidate
    labels: list[NameSpan]


@dataclass(frozen=True, slots=True)
class Grounded:
    """A supported offer, and where the page states it."""

    offer: Offer
    # Everywhere that the page states it, the best first.
    places: list[Occurrence]


def grounded_offers(document: Document, claims: Sequence[Offer]) -> tuple[Offer, ...]:
    """The supported claims, with the page's own symbol, list price, stock and evidence."""
    return tuple(dict.fromkeys(each.offer for each in ground(document, claims)))


def ground(document: Document, claims: Sequence[Offer]) -> list[Grounded]:
    """The supported claims. Two whose amounts look swapped are both dropped."""
    claims = [c for c in claims[:MAX_OFFERS] if c.amount is None or c.amount.is_finite()]
    grounder = Grounder(document, (claim.name for claim in claims))
    found = {claim: grounder.check(claim) for claim in claims}
    failed = [claim for claim, each in found.items() if each is None]

    # A plan's card may mention its neighbour's price, so that half of a swap stands on the page.
    def is_swapped(claim: Offer) -> bool:
        return any(
            grounder.check(replace(claim, amount=other.amount))
            and grounder.check(replace(other, amount=claim.amount))
            for other in failed[:_MAX_PLACES_TRIED]
            if other.name != claim.name and other.amount != claim.amount
        )

    return [each for claim in claims if (each := found[claim]) and not is_swapped(claim)]


class Grounder:
    """Checks claims against one page, given all the names in the answer."""

    def __init__(self, document: Document, names: Iterable[str | None]) -> None:
        self._document = document
        self._context = context = context_of(document)
        self._names = set(map(_tidied, names))
        self._naming = Naming(context, self._names)
        self._live = [each for each in context.candidates if self._is_live(each)]
        self._by_amount: dict[Decimal | None, list[Candidate]] = defaultdict(list)
        for price in self._live:
            self._by_amount[price.amount].append(price)
        self._sure = set(context.prices.candidates)

    def check(self, claim: Offer) -> Grounded | None:
        name = _tidied(claim.name)
        places = self._named(self._by_amount[claim.amount][:_MAX_PLACES_TRIED], name)
        if claim.amount is None:
            asides = self._context.asides
            titles = [x for x in self._naming.titles[name] if x.line.index not in asides]
            places += [Occurrence(_as_quote(label), [label]) for label in titles[:1]]
        # A word or a bare number prices only what the page gives no amount of money.
        places = [p for p in places if self._is_plain(p.price) or not self._has_money(name, p)]
        places.sort(key=lambda place: self._mismatch(claim, place))
        return Grounded(self._offer(claim, name, places[0]), places) if places else None

    def places_of(self, name: str | None) -> list[Occurrence]:
        """Every price that stands under a name, outside menus and banners."""
        return self._named(list(filter(self._is_live, self._context.own)), _tidied(name))

    def _named(self, prices: list[Candidate], name: str) -> list[Occurrence]:
        places = [
            Occurrence(p, labels) for p in prices if (labels := self._naming.labels_of(p, name))
        ]
        places = places or [p for price in prices if (p := self._by_reader(price, name))]
        # A page's one offer may go by the page's title, or by no name.
        is_title = set(words_of(name)) <= set(words_of(self._context.title))
        if places or len(self._names) > 1 or not is_title:
            return places
        return [Occurrence(price, []) for price in prices if price.is_money]

    def _by_reader(self, price: Candidate, name: str) -> Occurrence | None:
        """Ask the trained reader whether a name that is not near an amount still belongs to it."""
        # Imported here because NumPy and the trees are slow to load, and are rarely needed.
        from pipeline_defs.extraction.pricing.reader import likely_names

        labels = likely_names(self._document).get(price, [])
        label = next((each for each in labels if key_words(each.text) == key_words(name)), None)
        if label is None:
            return None
        line, start, text = label.line, label.start, label.text
        written = NameSpan(line, start, start + len(text), words_of(text), is_title=True)
        return Occurrence(price, [written] * line.text.startswith(text, start))

    def _is_live(self, price: Candidate) -> bool:
        """Whether a visitor can be shown this price: now, or after a script reveals it."""
        is_template = price.box.hidden and _PLACEHOLDER.search(f"{price.before} {price.after}")
        if price.is_struck or is_template:
            return False
        hiding = [box for box in price.box.lineage() if box.hidden]
        if not hiding or self._context.prices.switches.over(price.line):
            return True
        return any(
            _PANEL.search(box.marks) or any(map(_HANDLE.match, box.attributes)) for box in hiding
        )

    def _is_plain(self, price: Candidate) -> bool:
        return price.is_money and price in self._sure

    def _has_money(self, name: str, place: Occurrence) -> bool:
        """Whether the name has an amount that prices it better than this word or number does."""
        price = place.price
        if not place.labels:
            return any(map(self._is_plain, self._live))
        title = place.labels[0].line.index
        is_alone = price in self._sure and len(other_words(price.line.text)) <= 2
        for other in (each for each in self._figures if each.amount != price.amount):
            labels = self._naming.labels_of(other, name)
            if labels and not is_alone and (price.amount is not None or labels == place.labels):
                return True
            is_nearer = abs(other.line.index - title) <= abs(price.line.index - title)
            if is_nearer and labels[:1] == place.labels[:1]:
                return True
        return False

    @cached_property
    def _figures(self) -> list[Candidate]:
        """The amounts, "Free" among them, that stand alone rather than in a sentence."""
        stated = (x for x in self._live if x in self._sure and x.amount is not None)
        return [each for each in stated if len(other_words(each.line.text[:400])) <= 1]

    def _mismatch(self, claim: Offer, place: Occurrence) -> tuple[int, ...]:
        """A sort key for the places of one amount and name, which may differ in their terms."""
        price, terms = place.price, self._context.prices.terms_of(place.price)
        stated = ((terms.period, claim.period), (terms.billed, claim.billed))
        return (
            sum(None not in pair and pair[0] is not pair[1] for pair in stated),
            not self._is_plain(price),
            squashed(price.line.text[:400]) != squashed(claim.evidence[:400]),
            price.box.hidden,
            not price.is_written,
            len(other_words(f"{price.before} {price.after}")) > 2,
            abs(price.line.index - place.labels[0].line.index) if place.labels else 0,
        )

    def _offer(self, claim: Offer, name: str, place: Occurrence) -> Offer:
        price, prices = place.price, self._context.prices
        # "Pro", "PRO" and "Pro plan" must be one offer from one answer to the next.
        if place.labels and _plain_name(place.labels[0].text) == _plain_name(name):
            name = tidy(place.labels[0].text)
        terms, own = prices.terms_of(price), read_terms(price.before, price.after)
        period = own.period or claim.period or terms.period
        # "Billed annually" overrides Gemini. A stray "yearly" is used only if it gave no term.
        spelled = terms.billed if billing_in(" ; ".join(prices.wording(price))) else None
        clicked = clicked_term(price.box) if period else None
        billed = spelled or claim.billed or terms.billed or clicked
        billed = Billing.ANNUALLY if period is Period.YEAR else billed
        unit = claim.unit if claim.unit and self._is_beside(price, claim.unit) else terms.unit
        quoted = excerpt(price.line.text, price.start, price.end)
        includes = (self._line_texts.get(squashed(text)) for text in claim.includes[:_MAX_INCLUDES])
        return replace(
            claim,
            name=name or None,
            sku=None,
            amount=price.amount,
            currency=self._currency(price, claim.currency),
            symbol=price.symbol,
            list_amount=self._list_amount(price, claim.list_amount),
            period=period,
            billed=billed,
            per_seat=claim.per_seat or terms.per_seat,
            unit=unit and tidy(unit[:40]),
            starting_at=claim.starting_at or terms.starting_at,
            one_time=period is None and (claim.one_time or terms.one_time),
            availability=self._stock(place) if claim.kind is Kind.PRODUCT else None,
            includes=tuple(dict.fromkeys(filter(None, includes))),
            evidence=quoted if name in quoted else excerpt(f"{name[:60]}: {quoted}"),
        )

    def _is_beside(self, price: Candidate, text: str) -> bool:
        page, line = self._context.page, price.line
        near = [*page.before(line, _LINES_BESIDE), *page.after(line, _LINES_BESIDE)]
        texts = [price.before, price.after, *(each.text[:400] for each in near)]
        return set(words_of(text)) <= set(words_of(" ".join(texts)))

    def _currency(self, price: Candidate, claimed: str | None) -> str | None:
        """A bare "$" is the claimed dollar only on a page that names that dollar and no other."""
        if price.currency or not price.is_money:
            return price.currency
        possible = self._codes.intersection(SIGNS.get(price.symbol or "", self._codes))
        return claimed if possible == {claimed} else None

    def _list_amount(self, price: Candidate, claimed: Decimal | None) -> Decimal | None:
        if not price.is_money or price.amount is None:
            return None
        prices, index = self._context.prices, price.line.index
        beside = (p.amount for near in (-1, 0, 1) for p in prices.written.get(index + near, ()))
        is_shown = claimed and claimed.is_finite() and claimed > price.amount and claimed in beside
        return prices.former_amount(price) or (claimed if is_shown else None)

    def _stock(self, place: Occurrence) -> Availability | None:
        """What the nearest line that speaks of stock says, within the offer's own box."""
        page, line = self._context.page, place.price.line
        box = page.root
        if place.labels and len(self._names) > 1:
            box = place.price.box.shared_with(place.labels[0].box)
        near = [line, *page.after(line, _LINES_BESIDE), *page.before(line, _LINES_BESIDE)]
        near.sort(key=lambda each: abs(each.index - line.index))
        own = (x for x in near if x.index in box.span and x.index not in self._context.asides)
        return next(filter(None, map(stock_state, own)), None)

    @cached_property
    def _codes(self) -> set[str]:
        """The currencies that the page writes, leaving aside the choices of a menu."""
        lines = (x for x in self._context.page.lines if not x.hidden and x.box.tag != "option")
        written = {code for line in lines for code in _CODE.findall(line.text) if code in SIGNS}
        return written | {each.currency for each in self._live if each.currency}

    @cached_property
    def _line_texts(self) -> dict[str, str]:
        lines = (line.text for line in self._context.page.lines if len(line.text) <= 200)
        return {key: tidy(text) for text in lines if (key := squashed(text))}


def _tidied(name: str | None) -> str:
    return tidy((name or "")[:_MAX_NAME_LENGTH])


def _plain_name(name: str) -> str:
    return " ".join(words("plans.plan").sub("", name.lower()).split())


def _as_quote(label: NameSpan) -> Candidate:
    """A tier that has a name and no price at all is priced on request."""
    line, start, end = label.line, label.start, label.end
    return Candidate(
        origin=Origin.QUOTE, line=line, box=label.box, start=start, end=end, amount=None
    )
