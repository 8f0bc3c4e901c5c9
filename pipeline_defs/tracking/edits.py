"""Tells what a site edited from what is only read differently. Only an edit is a change.

Two readings of a page differ after an upgrade, when the model or a browser comes or goes, and when
an unrelated edit sways the trained reader. So the page itself is asked about each difference.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path

from pipeline_defs.extraction.candidates import Candidate
from pipeline_defs.extraction.currencies import SIGNS
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.names import squashed
from pipeline_defs.extraction.offers import ASSISTED, MARKUP, Kind, Offer
from pipeline_defs.extraction.visibility import is_struck
from pipeline_defs.tracking.identity import are_named_alike, name_key
from pipeline_defs.tracking.pages import KnownOffer, TrackedPage
from pipeline_defs.tracking.versions import Names, PageVersion

_NUMBER = re.compile(r"\d(?:[\d.,]*\d)?")


@cache
def reader_version() -> str:
    """A digest of the reader's code, words and trained weights, so no number need be raised."""
    paths = Path(str(files("pipeline_defs.extraction"))).rglob("*.*")
    digest = hashlib.sha256()
    for path in sorted(path for path in paths if path.is_file() and path.suffix != ".pyc"):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def read_by(offers: Sequence[Offer], version: PageVersion) -> str:
    """Such as `recipe 5f0c9a1b2d3e rendered`."""
    source = next((offer.method for offer in offers if offer.method in ASSISTED), "reader")
    return f"{source} {reader_version()}{' rendered' if version.is_rendered else ''}"


class Edits:
    """The edits between a page's stored offers and a new reading of it.

    An offer is looked up in the version that it was read from, and in today's. Where that version
    was not kept, today's must do. No page is walked until a question is asked.
    """

    def __init__(self, page: TrackedPage, version: PageVersion, seen: Sequence[Offer]) -> None:
        self._page = page
        self._now = version
        self._seen = seen
        self._places = cache(self._find_places)
        self._is_same_reader = page.state.read_by == read_by(seen, version)
        # The rules for a product are fixed, so to them a page reads differently only if it is.
        self._is_trusted = (
            self._is_same_reader
            and page.version is None
            and all(offer.kind is Kind.PRODUCT and offer.method not in ASSISTED for offer in seen)
        )

    def removed(self, known: KnownOffer) -> bool:
        """Whether the site took the offer, at its stored price, off the page."""
        old = known.offer
        if self._trusts(known):
            return True
        if self._was_read_from_kept(known):
            return self._only_in(old, *self._versions)
        if old.currency and self._is_in_another_currency(old):
            return True
        return not (self._still_shows(old) or self._may_be_misnamed(old))

    def added(self, new: Offer) -> bool:
        """Whether the site put the offer on the page. Without an earlier version, none can tell."""
        if self._is_trusted:
            return True
        return self._page.version is not None and self._only_in(new, *self._versions[::-1])

    def repriced(self, known: KnownOffer, new: Offer) -> bool:
        """Whether the site changed the offer's amount or currency."""
        old = known.offer
        if self._trusts(known):
            return True
        if old.amount == new.amount:
            return self.removed(known)
        if self._was_read_from_kept(known):
            return self.removed(known) or self.added(new)
        if old.amount is None:
            return False  # A price where there was none is an addition.
        if new.list_amount == old.amount:
            # A sale has begun, unless an older reader took the wrong one of the two amounts.
            return new.amount not in self._amounts_in(old.evidence)
        return not self._still_shows(old) or self._gave_way(old)

    def restocked(self, known: KnownOffer, new: Offer) -> bool:
        """Whether stock that differs was told in the same way both times."""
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
        if old.amount == new.amount:
            is_placed = is_alike or self._share_a_place(old, new) or not self._places(old)
            return is_placed and not self.removed(known)
        # It may have been repriced too.
        is_named = is_alike or (not self._is_same_reader and self._names_the_price(old, new))
        return is_named and self._may_share_terms(old, new) and self.removed(known)

    def _trusts(self, known: KnownOffer) -> bool:
        return self._is_trusted and known.offer.method not in ASSISTED

    def _was_read_from_kept(self, known: KnownOffer) -> bool:
        kept = self._page.version
        return bool(kept and known.checked_at and known.checked_at >= kept.seen_at)

    @cached_property
    def _versions(self) -> tuple[PageVersion, PageVersion]:
        """Then and now. If a browser drew only one of them, both are taken as fetched."""
        assert self._page.version is not None, "it is asked for only where one was kept"
        then, now = PageVersion.unpack(self._page.version), self._now
        if then.is_rendered == now.is_rendered:
            return then, now
        return PageVersion(then.documents[0]), PageVersion(now.documents[0])

    def _only_in(self, offer: Offer, one: PageVersion, other: PageVersion) -> bool:
        rivals = self._rivals(offer)
        here, there = one.statements(offer, rivals), other.statements(offer, rivals)
        if not here:
            return one.count(offer.amount) > other.count(offer.amount)
        # "Free" and "Enterprise" stand in menus and on buttons too, so one fewer is enough.
        return here.keys().isdisjoint(there) if offer.amount else bool(here - there)

    @cached_property
    def _names(self) -> tuple[Names, Names, Names]:
        """Those that both readings have, the stored ones, and today's."""
        then = frozenset(offer.name for offer in self._page.standing_offers)
        now = frozenset(offer.name for offer in self._seen)
        return then & now, then, now

    def _rivals(self, offer: Offer) -> Names:
        """Two readings may name one price differently, so their names never compete for it."""
        return next((names for names in self._names if offer.name in names), frozenset())

    def _still_shows(self, old: Offer) -> bool:
        return bool(self._now.statements(old, self._rivals(old))) or self._was_no_price(old)

    def _may_be_misnamed(self, old: Offer) -> bool:
        """Whether its name and amount both stand, and no other stored offer explains the amount."""
        stored = {(name_key(o), o.amount) for o in self._page.standing_offers if o != old}
        explained = [
            (name_key(n), n.amount) in stored for n in self._seen if n.amount == old.amount
        ]
        if old.amount is None or (explained and all(explained)):
            return False
        return self._now.count(old.amount) > 0 and self._now.writes(old.name)

    def _gave_way(self, old: Offer) -> bool:
        """Whether the amount is now the plan's on another term, whose own old amount has gone."""
        own = [o for o in self._page.standing_offers if name_key(o) == name_key(old)]
        is_taken = any(n.amount == old.amount and are_named_alike(old, n) for n in self._seen)
        return is_taken and not all(map(self._still_shows, own))

    def _was_no_price(self, old: Offer) -> bool:
        """Whether an older reader took its amount from words that still stand, like "500 leads"."""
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
        """Whether the old name, such as a feature's line, stands over the new price."""
        return self._now.writes(old.name) and self._share_a_place(
            replace(old, amount=new.amount), new
        )

    def _find_places(self, offer: Offer) -> set[Candidate]:
        return {price for _, price in self._now.places(offer, self._rivals(offer))}

    def _may_share_terms(self, old: Offer, new: Offer) -> bool:
        terms = [(old.period, new.period), (old.billed, new.billed), (old.currency, new.currency)]
        if self._is_same_reader:
            return all(ours == theirs for ours, theirs in terms) and old.per_seat == new.per_seat
        return all(None in pair or pair[0] == pair[1] for pair in terms)

    def _amounts_in(self, text: str) -> set[object]:
        return {money.amount for money in find_money(text, self._now.documents[0].locale)}
