"""Verifies on the page whether a difference between two readings is an edit by the site.

Two readings also differ after an upgrade, when Gemini or a browser is turned on or off, and when an
unrelated edit affects the trained reader. Only an edit by the site is reported as a change.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path

from pipeline_defs.extraction.currencies import SIGNS
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.offers import ASSISTED, MARKUP, Kind, Method, Offer
from pipeline_defs.extraction.pricing.candidates import Candidate
from pipeline_defs.extraction.pricing.prices import prices_of
from pipeline_defs.extraction.text import squashed
from pipeline_defs.extraction.visibility import is_struck
from pipeline_defs.tracking.history.identity import are_named_alike, name_key, name_words
from pipeline_defs.tracking.history.known import KnownOffer
from pipeline_defs.tracking.pages import KeptVersion, TrackedPage
from pipeline_defs.tracking.versions import Names, PageVersion, line_key

_NUMBER = re.compile(r"\d(?:[\d.,]*\d)?")
# The similarity at which two words are a typo apart. "limited" and "unlimited" score less.
_SAME_WORD = 0.9


@cache
def reader_version() -> str:
    """A digest of the reader's code, word lists and weights, so no version needs bumping."""
    paths = Path(str(files("pipeline_defs.extraction"))).rglob("*.*")
    digest = hashlib.sha256()
    for path in sorted(path for path in paths if path.is_file() and path.suffix != ".pyc"):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def read_by(offers: Sequence[Offer], version: PageVersion) -> str:
    """Names what read the offers, like `recipe 5f0c9a1b2d3e rendered`."""
    source = next((offer.method for offer in offers if offer.method in ASSISTED), "reader")
    return f"{source} {reader_version()}{' rendered' if version.is_rendered else ''}"


def _differ_by_a_typo(one: str, other: str) -> bool:
    ours, theirs = one.casefold().split(), other.casefold().split()
    return len(ours) == len(theirs) and all(
        a == b or (a.isalpha() and SequenceMatcher(None, a, b).ratio() >= _SAME_WORD)
        for a, b in zip(ours, theirs, strict=True)
    )


def _terms(offer: Offer) -> tuple[str | None, ...]:
    return offer.period, offer.billed, offer.currency


def _may_share_period(old: Offer, new: Offer) -> bool:
    pairs = zip(_terms(old), _terms(new), strict=True)
    return all(None in pair or pair[0] == pair[1] for pair in pairs)


class Edits:
    """Answers what the site edited between a page's stored offers and a new reading.

    An offer is looked up in the page version that it was read from, and in today's. If that version
    was not saved, only today's is used. Pages are parsed lazily.
    """

    def __init__(self, page: TrackedPage, version: PageVersion, seen: Sequence[Offer]) -> None:
        self._page = page
        self._now = version
        self._seen = seen
        self._known_places: dict[Offer, set[Candidate]] = {}
        self._kept = {each.id: each for each in page.versions}
        self._last = page.version(page.state.read_digest)
        self._pairs: dict[int, tuple[PageVersion, PageVersion]] = {}
        self._is_same_reader = page.state.read_by == read_by(seen, version)
        # Products are read by fixed rules, so with the same reader every difference is an edit.
        self._is_trusted = (
            self._is_same_reader
            and self._last is None
            and all(offer.kind is Kind.PRODUCT and offer.method not in ASSISTED for offer in seen)
        )

    @property
    def last_version_id(self) -> int | None:
        """The page version that the current offers were last read from."""
        current = [each for each in self._page.offers if each.is_current]
        return max(current, key=lambda e: e.snapshot_id or 0).version_id if current else None

    def removed(self, known: KnownOffer) -> bool:
        """Whether the site took the offer, at its stored price, off the page."""
        old = known.offer
        if old.method is Method.TYPED:
            return False
        if self._trusts(known):
            return True
        if versions := self._versions_of(known):
            then, now = versions
            return self._only_in(old, then, now) and not self._was_missed(old, now, then)
        if old.currency and self._is_in_another_currency(old):
            return True
        return not (self._still_shows(old) or self._was_missed(old, self._now))

    def added(self, new: Offer, known: KnownOffer | None) -> bool:
        """Whether the site put the offer on the page, or repriced it while it was not read."""
        lost = known.offer.amount if known and known.is_dropped else None
        if self._is_trusted or (lost and lost != new.amount and not self._now.count(lost)):
            return True
        return self._last is not None and self._only_in(new, *self._pair(self._last)[::-1])

    def repriced(self, known: KnownOffer, new: Offer) -> bool:
        """Whether the site changed the offer's amount or currency."""
        old = known.offer
        if old.method is Method.TYPED:
            return False
        if self._trusts(known):
            return True
        if old.amount == new.amount:
            return self.removed(known)
        if versions := self._versions_of(known):
            return self.removed(known) or self._only_in(new, *versions[::-1])
        if old.amount is None:
            return False  # A price where there was none is an addition.
        if new.list_amount == old.amount:
            # A sale has begun, unless an older reader took the wrong one of the two amounts.
            return new.amount not in self._amounts_in(old.evidence)
        return not self._still_shows(old) or self._moved_to_other_term(old)

    def renamed(self, known: KnownOffer, new: Offer) -> bool:
        """Whether the site put the plan's new name in the place of its old one."""
        old = known.offer
        if new.kind is Kind.PRODUCT or not (old.name and new.name):
            return False
        if name_key(old) == name_key(new) or not (versions := self._versions_of(known)):
            return False
        then, now = versions
        if are_named_alike(old, new):
            keys = line_key(old.name), line_key(new.name)
            gone, come = (now.line_counts[key] - then.line_counts[key] for key in keys)
            return gone < 0 < come
        return self._only_in(old, then, now) and self._only_in(new, now, then)

    def rebased(self, known: KnownOffer, new: Offer) -> bool:
        """Whether the site made the price one per seat, or stopped doing so."""
        old = known.offer
        if old.per_seat == new.per_seat or None in (old.amount, new.amount):
            return False
        if not (_may_share_period(old, new) and (versions := self._versions_of(known))):
            return False
        then, now = versions
        was, has = then.places(old, self._rivals(old)), now.places(new, self._rivals(new))
        before, after = (
            {prices_of(d).terms_of(p).per_seat for d, p in side} for side in (was, has)
        )
        return old.per_seat in before - after and new.per_seat in after

    def reworded_features(self, known: KnownOffer, new: Offer) -> tuple[list[str], list[str]]:
        """The lines of a plan's limits and features that the site took away, and that it added."""
        old = known.offer
        if old.includes == new.includes or not (versions := self._versions_of(known)):
            return [], []
        then, now = versions
        removed = self._features_only_in(old, new, then, now)
        return removed, self._features_only_in(new, old, now, then)

    def restocked(self, known: KnownOffer, new: Offer) -> bool:
        """Whether a difference in stock is real: both readings came from the same source."""
        methods = {known.offer.method, new.method}
        if methods <= ASSISTED or (len(methods) == 1 and methods <= MARKUP):
            return True
        return self._is_same_reader

    def is_reread(self, known: KnownOffer, new: Offer) -> bool:
        """Whether this is the stored offer under another name, or on other terms."""
        old = known.offer
        if self._trusts(known) or (old.sku and new.sku and old.sku != new.sku):
            return False
        is_alike = are_named_alike(old, new)
        if old.method is Method.TYPED:
            return is_alike and _may_share_period(old, new)
        if old.amount == new.amount:
            is_placed = is_alike or self._share_a_place(old, new) or not self._places(old)
            return is_placed and not self.removed(known)
        # It may have been repriced too.
        is_named = is_alike or (not self._is_same_reader and self._names_the_price(old, new))
        return is_named and self._may_share_terms(old, new) and self.removed(known)

    def _trusts(self, known: KnownOffer) -> bool:
        return self._is_trusted and known.offer.method not in ASSISTED

    def _versions_of(self, known: KnownOffer) -> tuple[PageVersion, PageVersion] | None:
        """The version that the offer was read from, if it was kept, and today's."""
        kept = self._kept.get(known.version_id or 0)
        return self._pair(kept) if kept else None

    def _pair(self, kept: KeptVersion) -> tuple[PageVersion, PageVersion]:
        if kept.id not in self._pairs:
            self._pairs[kept.id] = self._now.beside(kept)
        return self._pairs[kept.id]

    def _features_only_in(
        self, offer: Offer, rival: Offer, one: PageVersion, other: PageVersion
    ) -> list[str]:
        """Leaves out lines that another change explains, like "Everything in Pro"."""
        _, then, now = self._names
        renamed = [name_words(name) for name in then ^ now if name]
        prices = [line_key(each.evidence) for each in (*self._page.current_offers, *self._seen)]
        shared = set(map(line_key, rival.includes))
        return [
            line
            for line in offer.includes
            if (key := line_key(line)) not in shared
            # A table's feature is made of two lines: its row's name and its cell.
            and any(
                one.line_counts[part] > other.line_counts[part]
                for part in (key, *map(line_key, line.split(": ")))
            )
            and not any(name <= name_words(line) for name in renamed)
            and not any(_differ_by_a_typo(line, each) for each in rival.includes)
            and not (self._amounts_in(line) and any(key in price for price in prices))
        ]

    def _only_in(self, offer: Offer, one: PageVersion, other: PageVersion) -> bool:
        """Whether `one` version states the offer and the `other` does not."""
        rivals = self._rivals(offer)
        here, there = one.statements(offer, rivals), other.statements(offer, rivals)
        if not here:
            return one.count(offer.amount) > other.count(offer.amount)
        # "Free" and "Enterprise" appear in menus and on buttons too, so one fewer is enough.
        return here.keys().isdisjoint(there) if offer.amount else bool(here - there)

    @cached_property
    def _names(self) -> tuple[Names, Names, Names]:
        """The offer names in both readings, in the stored one, and in today's."""
        then = frozenset(offer.name for offer in self._page.current_offers)
        now = frozenset(offer.name for offer in self._seen)
        return then & now, then, now

    def _rivals(self, offer: Offer) -> Names:
        """The names that compete for an amount. Those of two readings never do."""
        return next((names for names in self._names if offer.name in names), frozenset())

    def _still_shows(self, old: Offer) -> bool:
        return bool(self._now.statements(old, self._rivals(old))) or self._was_no_price(old)

    def _was_missed(self, old: Offer, now: PageVersion, then: PageVersion | None = None) -> bool:
        """Whether the page still has its name and amount, and no other offer explains the amount.

        A banner between the two, for example, makes the reader miss an offer.
        """
        if old.amount is None or (then and not old.amount):
            return False
        others = {(name_key(new), new.amount) for new in self._seen if new.amount == old.amount}
        # With no earlier version to look at, an unknown name may be this offer's, read better.
        stored = {(name_key(o), o.amount) for o in self._page.current_offers if o != old}
        if others and (then or others <= stored):
            return False
        times = then.count(old.amount) if then else 1
        return now.count(old.amount) >= times and now.writes(old.name)

    def _moved_to_other_term(self, old: Offer) -> bool:
        """Whether the amount moved to the plan's other billing term, replacing that one's."""
        own = [o for o in self._page.current_offers if name_key(o) == name_key(old)]
        is_taken = any(n.amount == old.amount and are_named_alike(old, n) for n in self._seen)
        return is_taken and not all(map(self._still_shows, own))

    def _was_no_price(self, old: Offer) -> bool:
        """Whether an older reader took text that is still there, like "500 leads", as a price."""
        if old.amount is None or old.amount in self._amounts_in(old.evidence):
            return False
        digits = squashed(f"{old.amount:f}").strip("0")
        quoted = squashed(old.evidence.removeprefix(f"{old.name}: "))
        numbers = {n for n in _NUMBER.findall(old.evidence) if squashed(n).strip("0") == digits}
        return any(
            (squashed(line.text) in quoted or quoted in squashed(line.text))
            and not is_struck(line.run_at(number.start()).node)
            for line in self._now.documents[-1].page.lines
            for number in _NUMBER.finditer(line.text)
            if number[0] in numbers
        )

    def _is_in_another_currency(self, old: Offer) -> bool:
        """Whether the amount has only signs that the stored evidence and currency cannot mean."""
        signs = {price.symbol for price in self._places(old)}
        return bool(signs) and not any(
            not sign or sign in old.evidence or old.currency in SIGNS.get(sign, ())
            for sign in signs
        )

    def _share_a_place(self, old: Offer, new: Offer) -> bool:
        return not self._places(old).isdisjoint(self._places(new))

    def _names_the_price(self, old: Offer, new: Offer) -> bool:
        """Whether the old name, such as a feature's line, still labels the new price."""
        return self._now.writes(old.name) and self._share_a_place(
            replace(old, amount=new.amount), new
        )

    def _places(self, offer: Offer) -> set[Candidate]:
        # A cache of the bound method would be a cycle, and keep the page's tree in memory.
        if offer not in self._known_places:
            places = self._now.places(offer, self._rivals(offer))
            self._known_places[offer] = {price for _, price in places}
        return self._known_places[offer]

    def _may_share_terms(self, old: Offer, new: Offer) -> bool:
        if self._is_same_reader:
            return _terms(old) == _terms(new) and old.per_seat == new.per_seat
        return _may_share_period(old, new)

    def _amounts_in(self, text: str) -> set[object]:
        return {money.amount for money in find_money(text, self._now.documents[0].locale)}
