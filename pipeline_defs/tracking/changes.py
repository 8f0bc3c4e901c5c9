"""Compares a page's offers with those stored, and holds back what needs a second look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from pipeline_defs.db.tables.tracking import ChangeKind
from pipeline_defs.extraction.offers import Availability, Offer
from pipeline_defs.tracking.edits import Edits
from pipeline_defs.tracking.identity import Match, are_named_alike, match_offers, terms_of
from pipeline_defs.tracking.pages import KnownOffer

_LARGE_MOVE = Decimal("0.5")
# A price that follows an exchange rate is never quite the same twice.
_CONFIRMING_MARGIN = Decimal("0.02")
_WITHDRAWAL = "withdrawal"
_ADDITION = "addition"


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One new snapshot, with the changes that it shows."""

    offer: Offer
    identity: str
    position: int
    sold_out: bool | None
    known: KnownOffer | None
    # What `changes` are measured from: `known`, or the offer in the former currency.
    before: KnownOffer | None = None
    changes: Sequence[ChangeKind] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    entries: Sequence[Entry] = ()
    withdrawn: Sequence[KnownOffer] = ()
    # They leave the page with no change of their own to report.
    superseded: Sequence[KnownOffer] = ()
    # They leave the reading, though the page may still show them.
    dropped: Sequence[KnownOffer] = ()
    # What was seen but not stored, by offer id or identity, for the next check to confirm.
    unconfirmed: Mapping[str, str] = field(default_factory=dict)
    # Read once more at the amount that a user marked wrong.
    rejected: Sequence[Offer] = ()
    # Some standing offer gets no snapshot, so a 304 must not vouch for it.
    is_partial: bool = False


def compare(
    known: Sequence[KnownOffer],
    seen: Sequence[Offer],
    awaited: Mapping[str, str],
    edits: Edits,
    spared: Sequence[Offer] = (),
) -> Comparison:
    """`awaited` is what the check before left unconfirmed. `spared` are never withdrawn."""
    matches = _with_rereadings(match_offers(known, seen), known, edits)
    accounted = {each.id for match in matches for each in (match.known, match.replaces) if each}
    unseen = [each for each in known if each.id not in accounted and not each.is_withdrawn]
    kept = {m.known.id for m in match_offers(known, spared) if m.known} if unseen else set()
    missing = [each for each in unseen if each.id not in kept]
    withdrawn = [e for e in missing if e.stands and awaited.get(str(e.id)) == _WITHDRAWAL]
    lost = [each for each in missing if each.stands and each not in withdrawn]
    unconfirmed = {str(each.id): _WITHDRAWAL for each in lost if edits.removed(each)}
    dropped = [each for each in lost if str(each.id) not in unconfirmed]
    # A page that is served in error both lacks offers and has strange ones.
    holds_additions = bool(unconfirmed)

    entries, rejected = [], []
    for position, match in enumerate(matches):
        entry = _entry(match, position, _changes(match, known, awaited, edits))
        before = entry.before
        if is_rejected(match):
            rejected.append(match.offer)
        elif (
            before
            and _is_surprising(entry)
            and not _confirms(entry.offer, awaited.get(str(before.id)))
        ):
            unconfirmed[str(before.id)] = _claim(entry.offer)
        elif holds_additions and ChangeKind.OFFER_ADDED in entry.changes:
            unconfirmed[entry.identity] = _ADDITION
        else:
            entries.append(entry)
    is_partial = bool(unconfirmed or rejected) or len(missing) < len(unseen)
    if is_partial:
        entries = _in_their_old_order(entries, known)
    replaced = [e.before for e in entries if e.before and e.before is not e.known]
    return Comparison(
        entries=entries,
        withdrawn=withdrawn,
        superseded=[*replaced, *(each for each in missing if not each.stands)],
        dropped=dropped,
        unconfirmed=unconfirmed,
        rejected=rejected,
        is_partial=is_partial,
    )


def repeat(known: Sequence[KnownOffer]) -> Comparison:
    """The same prices again, for a page that has not been modified."""
    return Comparison(
        entries=[
            Entry(
                offer=each.offer,
                identity=each.identity,
                position=each.position,
                sold_out=each.sold_out,
                known=each,
            )
            for each in known
            if each.stands
        ]
    )


def is_rejected(match: Match) -> bool:
    amount = match.offer.amount
    return amount is not None and match.known is not None and match.known.rejected_amount == amount


def price_change(old: Decimal | None, new: Decimal | None) -> ChangeKind | None:
    if old == new:
        return None
    if new is None:
        return ChangeKind.NOW_QUOTE_ONLY
    if old is None:
        return ChangeKind.OFFER_ADDED
    return ChangeKind.PRICE_UP if new > old else ChangeKind.PRICE_DOWN


def is_sold_out(availability: str | None, was_sold_out: bool | None) -> bool | None:
    """Silence changes nothing, and to be open for pre-orders is not to be back in stock."""
    if availability is None:
        return was_sold_out
    if availability == Availability.PREORDER:
        return bool(was_sold_out)
    return availability == Availability.OUT_OF_STOCK


def _in_their_old_order(entries: Sequence[Entry], known: Sequence[KnownOffer]) -> list[Entry]:
    """Offers that are held back keep their places, so no other may move into one."""
    end = max(each.position for each in known) + 1
    return [
        replace(entry, position=entry.before.position if entry.before else end + entry.position)
        for entry in entries
    ]


def _with_rereadings(
    matches: list[Match], known: Sequence[KnownOffer], edits: Edits
) -> list[Match]:
    """The matches, with each offer that is only named or termed differently joined to its history.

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
        if old.stands and old.id not in taken
        for n, match in enumerate(matches)
        if match.known is None
    ]
    pairs.sort(key=lambda pair: _unlikeness(pair[0].offer, matches[pair[1]].offer))
    joined: dict[int, KnownOffer] = {}
    ids: set[int] = set()
    for old, n in pairs:
        if n not in joined and old.id not in ids and edits.is_reread(old, matches[n].offer):
            joined[n] = old
            ids.add(old.id)
    return [
        Match(match.offer, match.identity, joined.get(n))
        if n in joined or any(each and each.id in ids for each in (match.known, match.replaces))
        else match
        for n, match in enumerate(matches)
    ]


def _has_same_price(old: Offer, new: Offer) -> bool:
    currencies = {old.currency, new.currency} - {None}
    return old.amount == new.amount and len(currencies) < 2


def _unlikeness(old: Offer, new: Offer) -> tuple[bool, ...]:
    return old.amount != new.amount, not are_named_alike(old, new), terms_of(old) != terms_of(new)


def _changes(
    match: Match, known: Sequence[KnownOffer], awaited: Mapping[str, str], edits: Edits
) -> list[ChangeKind]:
    """What the site changed about an offer. Any other difference starts a new baseline."""
    new, before = match.offer, match.replaces or match.known
    is_awaited = awaited.get(match.identity) == _ADDITION
    if before is None or before.is_withdrawn:
        if not any(each.snapshot_id for each in known):
            return []
        # A page that was gone may come back just as it was.
        is_back = before is not None and not any(each.stands or each.is_dropped for each in known)
        if not (is_back or is_awaited or edits.added(new)):
            return []
        moved = before and before.is_dropped and price_change(before.offer.amount, new.amount)
        return [moved or ChangeKind.OFFER_ADDED]
    if not before.stands:
        return []
    changes = []
    moved = price_change(before.offer.amount, new.amount)
    kind = ChangeKind.CURRENCY_CHANGED if match.replaces else moved
    is_awaited = is_awaited or _confirms(new, awaited.get(str(before.id)))
    if kind and (is_awaited or edits.repriced(before, new)):
        changes.append(kind)
    sold_out = is_sold_out(new.availability, before.sold_out)
    if before.sold_out not in (None, sold_out) and edits.restocked(before, new):
        changes.append(ChangeKind.OUT_OF_STOCK if sold_out else ChangeKind.BACK_IN_STOCK)
    return changes


def _entry(match: Match, position: int, changes: Sequence[ChangeKind]) -> Entry:
    known, before = match.known, match.replaces or match.known
    sold_out = is_sold_out(match.offer.availability, before.sold_out if before else None)
    is_measured = before and (not before.is_withdrawn or {*changes} - {ChangeKind.OFFER_ADDED})
    return Entry(
        offer=_filled_in(match.offer, known.offer) if known else match.offer,
        identity=match.identity,
        position=position,
        sold_out=sold_out,
        known=known,
        before=before if is_measured else None,
        changes=changes,
    )


def _filled_in(new: Offer, old: Offer) -> Offer:
    """An offer keeps what the page leaves unsaid today, since its history is labelled by it."""
    if new.amount is None:
        new = replace(new, period=old.period, billed=old.billed, per_seat=old.per_seat)
        new = replace(new, unit=old.unit, one_time=old.one_time, symbol=old.symbol)
    return replace(
        new,
        name=new.name or old.name,
        sku=new.sku or old.sku,
        currency=new.currency or old.currency,
    )


def _is_surprising(entry: Entry) -> bool:
    """A large move, or a price that goes away, as it does when its currency changes."""
    if entry.before is None or not entry.changes:
        return False
    old, new = entry.before.offer.amount, entry.offer.amount
    if {ChangeKind.CURRENCY_CHANGED, ChangeKind.NOW_QUOTE_ONLY} & set(entry.changes):
        return True
    return old is not None and new is not None and abs(new - old) > _LARGE_MOVE * old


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
