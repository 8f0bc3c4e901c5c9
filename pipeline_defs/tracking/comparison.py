"""Compares a reading with the stored offers: which is which, and what the site edited.

It also holds back what needs a second look. What it lets through becomes the check's record.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from pipeline_defs.extraction.offers import Offer
from pipeline_defs.tracking.edits import Edits
from pipeline_defs.tracking.identity import Match, match_offers
from pipeline_defs.tracking.known import KnownOffer, is_sold_out
from pipeline_defs.tracking.records import Edit, EditKind
from pipeline_defs.tracking.successors import with_rereadings, with_successors

_LARGE_MOVE = Decimal("0.5")
# A price that follows an exchange rate is never quite the same twice.
_CONFIRMING_MARGIN = Decimal("0.02")
_WITHDRAWAL = "withdrawal"
_ADDITION = "addition"


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One new snapshot. Its edits get their offer's id when it is recorded."""

    offer: Offer
    identity: str
    position: int
    known: KnownOffer | None
    edits: Sequence[Edit] = ()

    def has(self, kind: EditKind) -> bool:
        return any(edit.kind is kind for edit in self.edits)


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    entries: Sequence[Entry] = ()
    # Of offers that have left, and of the page's other text.
    edits: Sequence[Edit] = ()
    # What was seen but not stored, by offer id or identity, for the next check to confirm.
    unconfirmed: Mapping[str, str] = field(default_factory=dict)
    # Read once more at an amount that a user marked wrong.
    rejected: Sequence[Offer] = ()
    # Some standing offer gets no snapshot, so a 304 must not vouch for it.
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
    """`awaited` is what the check before left unconfirmed. `spared` are never withdrawn.

    Nothing is held back of a reading that a person has confirmed.
    """
    matches = with_rereadings(match_offers(known, seen), known, edits)
    matches = with_successors(matches, known, edits)
    accounted = {each.id for match in matches for each in (match.known, match.replaces) if each}
    unseen = [each for each in known if each.id not in accounted and not each.is_withdrawn]
    kept = {m.known.id for m in match_offers(known, spared) if m.known} if unseen else set()
    missing = [each for each in unseen if each.id not in kept]
    departures, unconfirmed = [], {}
    for each in missing:
        is_awaited = awaited.get(str(each.id)) == _WITHDRAWAL
        if not each.stands:
            departures.append(Edit(EditKind.SUPERSEDED, each.read_as))
        elif not (is_awaited or edits.removed(each)):
            departures.append(Edit(EditKind.DROPPED, each.read_as))
        elif is_awaited or is_confirmed:
            departures.append(Edit(EditKind.WITHDRAWN, each.read_as))
        else:
            unconfirmed[str(each.id)] = _WITHDRAWAL
    # A page that is served in error both lacks offers and has strange ones.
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
        edits=departures,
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
            if each.stands
        ]
    )


def withdraw_all(known: Sequence[KnownOffer]) -> Comparison:
    return Comparison(edits=[Edit(EditKind.WITHDRAWN, e.read_as) for e in known if e.stands])


def is_rejected(match: Match) -> bool:
    return match.known is not None and match.offer.amount in match.known.memory.rejected


def entry_for(match: Match, position: int, edits: Sequence[Edit] = ()) -> Entry:
    known = match.known
    offer = _filled_in(match.offer, known.offer) if known else match.offer
    return Entry(offer=offer, identity=match.identity, position=position, known=known, edits=edits)


def in_their_old_order(entries: Sequence[Entry], known: Sequence[KnownOffer]) -> list[Entry]:
    """Offers that get no snapshot keep their places, so no other may move into one."""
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
        is_back = before is not None and not any(each.stands or each.is_dropped for each in known)
        is_baseline = not any(each.snapshot_id for each in known)
        if not is_baseline and (is_back or is_awaited or edits.added(new, before)):
            yield Edit(EditKind.ADDED, old_version_id=edits.last_version_id)
        return
    is_awaited = is_awaited or _confirms(new, awaited.get(str(before.id)))
    if match.replaces:
        is_edit = before.stands and (is_awaited or edits.repriced(before, new))
        yield Edit(EditKind.CURRENCY if is_edit else EditKind.REREAD, replaces=before.read_as)
    if before.stands:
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
    """An offer keeps the labels that the page leaves unsaid today. No amount gets a currency so."""
    if new.amount is None:
        new = replace(new, period=old.period, billed=old.billed, per_seat=old.per_seat)
        new = replace(new, unit=old.unit, one_time=old.one_time, symbol=old.symbol)
        new = replace(new, currency=new.currency or old.currency)
    name, sku = new.name or old.name, new.sku or old.sku
    return new if (name, sku) == (new.name, new.sku) else replace(new, name=name, sku=sku)


def _is_surprising(before: KnownOffer, entry: Entry) -> bool:
    """A large move, or a price that goes away, as it does when its currency changes."""
    old, new = before.offer.amount, entry.offer.amount
    if entry.has(EditKind.CURRENCY):
        return True
    is_move = entry.has(EditKind.PRICE) or (entry.has(EditKind.ADDED) and before.is_dropped)
    return is_move and old is not None and (new is None or abs(new - old) > _LARGE_MOVE * old)


def _claim(offer: Offer) -> str:
    return "quote" if offer.amount is None else f"{offer.currency or '?'} {offer.amount:f}"


def _confirms(offer: Offer, awaited: str | None) -> bool:
    amount = offer.amount
    if awaited is None or amount is None:
        return awaited == _claim(offer)
    currency, _, earlier = awaited.partition(" ")
    if currency != (offer.currency or "?"):
        return False
    return abs(amount - Decimal(earlier)) <= _CONFIRMING_MARGIN * amount
