"""Compares a page's new reading with its stored offers, and lists the edits that the site made.

A withdrawal or a large move is held back until a second check confirms it. The rest becomes the
check's record.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from pipeline_defs.extraction.offers import Offer
from pipeline_defs.extraction.text import squashed
from pipeline_defs.tracking.history.edits import Edits
from pipeline_defs.tracking.history.identity import (
    Match,
    are_named_alike,
    match_offers,
    name_key,
    terms_of,
)
from pipeline_defs.tracking.history.known import KnownOffer, is_sold_out
from pipeline_defs.tracking.history.records import Edit, EditKind

_LARGE_MOVE = Decimal("0.5")
# A price that follows an exchange rate is never quite the same twice.
_CONFIRMING_MARGIN = Decimal("0.02")
_WITHDRAWAL = "withdrawal"
_ADDITION = "addition"
# Two plans that share this fraction of their features are the same plan.
_SAME_FEATURES = 0.6


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """A snapshot to store. Its edits get their offer's id when it is recorded."""

    offer: Offer
    identity: str
    position: int
    known: KnownOffer | None
    edits: Sequence[Edit] = ()

    def has(self, kind: EditKind) -> bool:
        return any(edit.kind is kind for edit in self.edits)


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """What a check should store, and what it holds back."""

    entries: Sequence[Entry] = ()
    # Edits that belong to no entry: removed offers, and the page's other text.
    edits: Sequence[Edit] = ()
    # What was seen but not stored, by offer id or identity, for the next check to confirm.
    unconfirmed: Mapping[str, str] = field(default_factory=dict)
    # Offers read again at an amount that a user marked wrong.
    rejected: Sequence[Offer] = ()
    # Some current offer gets no snapshot, so a later HTTP 304 must not count as confirming it.
    is_partial: bool = False

    @property
    def tells_of_an_edit(self) -> bool:
        is_withdrawal = any(edit.kind is EditKind.WITHDRAWN for edit in self.edits)
        return is_withdrawal or bool(self.rejected) or any(entry.edits for entry in self.entries)


def compare(
    known: Sequence[KnownOffer],
    seen: Sequence[Offer],
    awaited: Mapping[str, str],
    edits: Edits,
    spared: Sequence[Offer] = (),
    *,
    is_confirmed: bool = False,
) -> Comparison:
    """Compares the offers just `seen` with the `known` ones.

    `awaited` is what the previous check left unconfirmed. Offers in `spared` are never withdrawn.
    With `is_confirmed`, for a reading that a user accepted, nothing is held back.
    """
    matches = _match_reread(match_offers(known, seen), known, edits)
    matches = _match_renamed(matches, known, edits)
    matched = _matched_ids(matches)
    unseen = [each for each in known if each.id not in matched and not each.is_withdrawn]
    kept = {m.known.id for m in match_offers(known, spared) if m.known} if unseen else set()
    missing = [each for each in unseen if each.id not in kept]
    removals, unconfirmed = [], {}
    for each in missing:
        is_awaited = awaited.get(str(each.id)) == _WITHDRAWAL
        if not each.is_current:
            removals.append(Edit(EditKind.SUPERSEDED, each.read_as))
        elif not (is_awaited or edits.removed(each)):
            removals.append(Edit(EditKind.DROPPED, each.read_as))
        elif is_awaited or is_confirmed:
            removals.append(Edit(EditKind.WITHDRAWN, each.read_as))
        else:
            unconfirmed[str(each.id)] = _WITHDRAWAL
    # A page served by mistake both lacks offers and has new ones, so additions wait too.
    holds_additions = bool(unconfirmed)

    entries, rejected = [], []
    for position, match in enumerate(matches):
        entry = entry_for(match, position, list(_edits_of(match, known, awaited, edits)))
        before = match.replaces or match.known
        if is_confirmed:
            entries.append(entry)
        elif is_rejected(match):
            rejected.append(match.offer)
        elif (
            before
            and _is_surprising(before, entry)
            and not _confirms(match.offer, awaited.get(str(before.id)))
        ):
            unconfirmed[str(before.id)] = _claim(match.offer)
        elif holds_additions and entry.has(EditKind.ADDED):
            unconfirmed[entry.identity] = _ADDITION
        else:
            entries.append(entry)
    is_partial = bool(unconfirmed or rejected) or len(missing) < len(unseen)
    return Comparison(
        entries=in_their_old_order(entries, known) if is_partial else entries,
        edits=removals,
        unconfirmed=unconfirmed,
        rejected=rejected,
        is_partial=is_partial,
    )


def repeat(known: Sequence[KnownOffer]) -> Comparison:
    """The same prices again, for a page that has not been modified."""
    return Comparison(
        entries=[
            Entry(offer=each.offer, identity=each.identity, position=each.position, known=each)
            for each in known
            if each.is_current
        ]
    )


def withdraw_all(known: Sequence[KnownOffer]) -> Comparison:
    return Comparison(edits=[Edit(EditKind.WITHDRAWN, e.read_as) for e in known if e.is_current])


def is_rejected(match: Match) -> bool:
    return match.known is not None and match.offer.amount in match.known.memory.rejected


def entry_for(match: Match, position: int, edits: Sequence[Edit] = ()) -> Entry:
    known = match.known
    offer = _filled_in(match.offer, known.offer) if known else match.offer
    return Entry(offer=offer, identity=match.identity, position=position, known=known, edits=edits)


def in_their_old_order(entries: Sequence[Entry], known: Sequence[KnownOffer]) -> list[Entry]:
    """Keeps stored positions, since offers that get no snapshot still occupy theirs."""
    end = max((each.position + 1 for each in known), default=0)
    return [
        replace(entry, position=entry.known.position if entry.known else end + entry.position)
        for entry in entries
    ]


def _edits_of(
    match: Match, known: Sequence[KnownOffer], awaited: Mapping[str, str], edits: Edits
) -> Iterator[Edit]:
    """What the site changed about an offer. Any other difference starts a new baseline."""
    new, before = match.offer, match.replaces or match.known
    is_awaited = awaited.get(match.identity) == _ADDITION
    if before is None or before.is_withdrawn:
        # A page that was gone may come back just as it was.
        is_back = before is not None and not any(
            each.is_current or each.is_dropped for each in known
        )
        is_baseline = not any(each.snapshot_id for each in known)
        if not is_baseline and (is_back or is_awaited or edits.added(new, before)):
            yield Edit(EditKind.ADDED, old_version_id=edits.last_version_id)
        return
    is_awaited = is_awaited or _confirms(new, awaited.get(str(before.id)))
    if match.replaces:
        is_edit = before.is_current and (is_awaited or edits.repriced(before, new))
        yield Edit(EditKind.CURRENCY if is_edit else EditKind.REREAD, replaces=before.read_as)
    if before.is_current:
        yield from _edits_since(before, new, edits, is_awaited, is_same_currency=not match.replaces)


def _edits_since(
    before: KnownOffer, new: Offer, edits: Edits, is_awaited: bool, *, is_same_currency: bool
) -> Iterator[Edit]:
    has_moved = is_same_currency and before.offer.amount != new.amount
    if edits.renamed(before, new):
        yield Edit(EditKind.NAME, old_text=before.offer.name, new_text=new.name)
    if edits.rebased(before, new):
        yield Edit(EditKind.BASIS)
    elif has_moved and (is_awaited or edits.repriced(before, new)):
        yield Edit(EditKind.PRICE)
    gone, come = edits.reworded_features(before, new)
    if gone or come:
        old_text, new_text = ("\n".join(lines) or None for lines in (gone, come))
        yield Edit(EditKind.FEATURES, old_text=old_text, new_text=new_text)
    sold_out = is_sold_out(new.availability, before.sold_out)
    if before.sold_out not in (None, sold_out) and edits.restocked(before, new):
        yield Edit(EditKind.STOCK)


def _filled_in(new: Offer, old: Offer) -> Offer:
    """Keeps the labels that the page omits today. An amount never inherits a currency."""
    if new.amount is None:
        new = replace(new, period=old.period, billed=old.billed, per_seat=old.per_seat)
        new = replace(new, unit=old.unit, one_time=old.one_time, symbol=old.symbol)
        new = replace(new, currency=new.currency or old.currency)
    name, sku = new.name or old.name, new.sku or old.sku
    return new if (name, sku) == (new.name, new.sku) else replace(new, name=name, sku=sku)


def _is_surprising(before: KnownOffer, entry: Entry) -> bool:
    """Whether it needs a second check: a large move, a lost price or a new currency."""
    old, new = before.offer.amount, entry.offer.amount
    if entry.has(EditKind.CURRENCY):
        return True
    is_move = entry.has(EditKind.PRICE) or (entry.has(EditKind.ADDED) and before.is_dropped)
    return is_move and old is not None and (new is None or abs(new - old) > _LARGE_MOVE * old)


def _claim(offer: Offer) -> str:
    """The price as `check_states.unconfirmed` stores it."""
    return "quote" if offer.amount is None else f"{offer.currency or '?'} {offer.amount:f}"


def _confirms(offer: Offer, awaited: str | None) -> bool:
    amount = offer.amount
    if awaited is None or amount is None:
        return awaited == _claim(offer)
    currency, _, earlier = awaited.partition(" ")
    if currency != (offer.currency or "?"):
        return False
    return abs(amount - Decimal(earlier)) <= _CONFIRMING_MARGIN * amount


def _matched_ids(matches: Iterable[Match]) -> set[int]:
    return {each.id for match in matches for each in (match.known, match.replaces) if each}


def _pair_greedily(
    candidates: Iterable[tuple[KnownOffer, int]], fits: Callable[[KnownOffer, int], bool]
) -> dict[int, KnownOffer]:
    """Pairs stored offers with indexes of matches, one to one. The best candidates come first."""
    pairs: dict[int, KnownOffer] = {}
    used: set[int] = set()
    for old, n in candidates:
        if n not in pairs and old.id not in used and fits(old, n):
            pairs[n] = old
            used.add(old.id)
    return pairs


def _match_renamed(matches: list[Match], known: Sequence[KnownOffer], edits: Edits) -> list[Match]:
    """Also matches the plans that the site renamed, or moved to or from per-seat pricing."""
    taken, names = _matched_ids(matches), {name_key(match.offer) for match in matches}

    def rank(pair: tuple[KnownOffer, int]) -> tuple[float, int]:
        old, n = pair
        return -_overlap(old.offer, matches[n].offer), abs(old.position - n)

    def is_successor(old: KnownOffer, n: int) -> bool:
        new = matches[n].offer
        if name_key(old.offer) == name_key(new):
            return edits.rebased(old, new)
        is_gone = name_key(old.offer) not in names
        return is_gone and _is_same_plan(old, new, n) and edits.renamed(old, new)

    candidates = [
        (old, n)
        for old in known
        if old.is_current and old.id not in taken
        for n, match in enumerate(matches)
        if not (match.replaces or (match.known and not match.known.is_withdrawn))
    ]
    pairs = _pair_greedily(sorted(candidates, key=rank), is_successor)
    return [replace(m, known=pairs[n]) if n in pairs else m for n, m in enumerate(matches)]


def _is_same_plan(known: KnownOffer, new: Offer, position: int) -> bool:
    """Whether it has similar features or, if none are listed, the same price and position."""
    old = known.offer
    if (terms_of(old), old.currency) != (terms_of(new), new.currency):
        return False
    if old.includes and new.includes:
        return _overlap(old, new) >= _SAME_FEATURES
    return old.amount == new.amount and known.position == position


def _overlap(old: Offer, new: Offer) -> float:
    ours, theirs = (set(map(squashed, each.includes)) for each in (old, new))
    return len(ours & theirs) / max(len(ours), len(theirs), 1)


def _match_reread(matches: list[Match], known: Sequence[KnownOffer], edits: Edits) -> list[Match]:
    """Also matches the offers that the reader names or terms differently, with no edit.

    A stored offer goes to the reading that has its amount rather than to one that has its name.
    """
    if all(match.known for match in matches):
        return matches
    taken = {
        before.id
        for match in matches
        for before in (match.known, match.replaces)
        if before
        and (_has_same_price(before.offer, match.offer) or edits.repriced(before, match.offer))
    }
    pairs = [
        (old, n)
        for old in known
        if old.is_current and old.id not in taken
        for n, match in enumerate(matches)
        if match.known is None
    ]
    pairs.sort(key=lambda pair: _unlikeness(pair[0].offer, matches[pair[1]].offer))
    joined = _pair_greedily(pairs, lambda old, n: edits.is_reread(old, matches[n].offer))
    ids = {old.id for old in joined.values()}
    return [
        Match(match.offer, match.identity, joined.get(n))
        if n in joined or ids & _matched_ids([match])
        else match
        for n, match in enumerate(matches)
    ]


def _has_same_price(old: Offer, new: Offer) -> bool:
    currencies = {old.currency, new.currency} - {None}
    return old.amount == new.amount and len(currencies) < 2


def _unlikeness(old: Offer, new: Offer) -> tuple[bool, ...]:
    return old.amount != new.amount, not are_named_alike(old, new), terms_of(old) != terms_of(new)
