"""Compares a page's offers with those stored, and holds back what needs a second look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from pipeline_defs.db.tables.tracking import ChangeKind
from pipeline_defs.extraction.offers import Availability, Offer
from pipeline_defs.tracking.identity import Match, match_offers
from pipeline_defs.tracking.pages import KnownOffer

_LARGE_MOVE = Decimal("0.5")
# A price that follows an exchange rate is never quite the same twice.
_CONFIRMING_MARGIN = Decimal("0.02")
_WITHDRAWAL = "withdrawal"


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
    # What was seen but not stored, by offer id, for the next check to confirm.
    unconfirmed: Mapping[str, str] = field(default_factory=dict)
    # Read once more at the amount that a user marked wrong.
    rejected: Sequence[Offer] = ()
    # Some standing offer gets no snapshot, so a 304 must not vouch for it.
    is_partial: bool = False


def compare(
    known: Sequence[KnownOffer],
    seen: Sequence[Offer],
    awaited: Mapping[str, str],
    spared: Sequence[Offer] = (),
) -> Comparison:
    """`awaited` is what the check before left unconfirmed. `spared` are never withdrawn."""
    matches = match_offers(known, seen)
    accounted = {each.id for match in matches for each in (match.known, match.replaces) if each}
    unseen = [each for each in known if each.id not in accounted and not each.is_withdrawn]
    kept = {m.known.id for m in match_offers(known, spared) if m.known} if unseen else set()
    missing = [each for each in unseen if each.id not in kept]
    unconfirmed = {
        str(each.id): _WITHDRAWAL
        for each in missing
        if each.stands and awaited.get(str(each.id)) != _WITHDRAWAL
    }
    # A page that is served in error both lacks offers and has strange ones.
    holds_additions = bool(unconfirmed)
    withdrawn = [each for each in missing if each.stands and str(each.id) not in unconfirmed]
    is_baseline = not any(each.snapshot_id for each in known)

    entries, rejected = [], []
    for position, match in enumerate(matches):
        entry = _entry(match, position, is_baseline)
        before = entry.before
        if is_rejected(match):
            rejected.append(match.offer)
        elif before and _is_surprising(entry) and not _confirms(entry, awaited.get(str(before.id))):
            unconfirmed[str(before.id)] = _claim(entry.offer)
        elif not (holds_additions and ChangeKind.OFFER_ADDED in entry.changes):
            entries.append(entry)
    is_partial = bool(unconfirmed or rejected) or len(missing) < len(unseen)
    if is_partial:
        entries = _in_their_old_order(entries, known)
    replaced = [e.before for e in entries if e.before and e.before is not e.known]
    return Comparison(
        entries=entries,
        withdrawn=withdrawn,
        superseded=[*replaced, *(each for each in missing if not each.stands)],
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


def _entry(match: Match, position: int, is_baseline: bool) -> Entry:
    known, before = match.known, match.replaces or match.known
    sold_out = is_sold_out(match.offer.availability, before.sold_out if before else None)
    changes = []
    if before is None or before.is_withdrawn:
        changes = [] if is_baseline else [ChangeKind.OFFER_ADDED]
    elif before.stands:
        moved = price_change(before.offer.amount, match.offer.amount)
        if kind := ChangeKind.CURRENCY_CHANGED if match.replaces else moved:
            changes.append(kind)
        if before.sold_out is not None and sold_out != before.sold_out:
            changes.append(ChangeKind.OUT_OF_STOCK if sold_out else ChangeKind.BACK_IN_STOCK)
    return Entry(
        offer=_filled_in(match.offer, known.offer) if known else match.offer,
        identity=match.identity,
        position=position,
        sold_out=sold_out,
        known=known,
        before=before if before and not before.is_withdrawn else None,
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


def _confirms(entry: Entry, awaited: str | None) -> bool:
    amount = entry.offer.amount
    if awaited is None or amount is None:
        return awaited == _claim(entry.offer)
    currency, _, earlier = awaited.partition(" ")
    if currency != (entry.offer.currency or "?"):
        return False
    return abs(amount - Decimal(earlier)) <= _CONFIRMING_MARGIN * amount
