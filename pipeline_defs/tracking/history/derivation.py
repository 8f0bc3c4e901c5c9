"""Derives an item's offers, current prices and changes from its checks and corrections.

`derive` is pure. A daily check calls it with the stored offers and one new check. A correction or
an undo calls it with no offers and every check (a replay). Both give the same result.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from pipeline_defs.db.tables.tracking import ChangeKind
from pipeline_defs.tracking.history.known import (
    CitedPrice,
    KnownOffer,
    Memory,
    is_sold_out,
    move,
    price_change,
)
from pipeline_defs.tracking.history.records import (
    UNPRICED,
    Amendments,
    CheckRecord,
    Edit,
    EditKind,
    Snapshot,
    Undo,
    with_labels,
)

_AMOUNT_EDITS = frozenset(
    {EditKind.ADDED, EditKind.PRICE, EditKind.CURRENCY, EditKind.REREAD, EditKind.BASIS}
)
_MOVES = frozenset({EditKind.ADDED, EditKind.PRICE, EditKind.CURRENCY})
_REMOVALS = frozenset({EditKind.WITHDRAWN, EditKind.DROPPED, EditKind.SUPERSEDED})
_TEXT_CHANGES = {EditKind.NAME: ChangeKind.RENAMED, EditKind.FEATURES: ChangeKind.TERMS_CHANGED}


@dataclass(frozen=True, slots=True, kw_only=True)
class DerivedChange:
    """A row of `price_changes`, before it is stored."""

    check_id: int
    changed_at: datetime
    kind: ChangeKind
    offer_id: int | None
    old: CitedPrice
    new: CitedPrice
    currency: str | None = None
    old_currency: str | None = None


@dataclass(frozen=True, slots=True)
class Filing:
    """The columns of a snapshot that corrections decide."""

    offer_id: int
    currency: str | None
    marked_wrong_at: datetime | None


@dataclass(frozen=True, slots=True)
class History:
    offers: dict[int, KnownOffer]
    # For the given checks only: filings by snapshot id, and changes in order.
    filings: dict[int, Filing]
    changes: list[DerivedChange]


def derive(
    checks: Iterable[CheckRecord], amendments: Amendments, offers: Iterable[KnownOffer] = ()
) -> History:
    """Applies the checks, in order, to an item that had `offers` before them."""
    history = History({each.id: each for each in offers}, {}, [])
    # By offer id. Undoing a user's reading also invalidates what later checks read by its recipe.
    undone_readings: dict[int, Undo] = {}
    for check in checks:
        undo = amendments.undone.get(check.correction_id or 0)
        for offer_id in (each.read_as for each in check.snapshots if check.correction_id):
            earlier = (
                undone_readings.pop(offer_id, None)
                if undo is None
                else undone_readings.get(offer_id)
            )
            if undo:
                undone_readings[offer_id] = max(undo, earlier or undo)
        void = {
            key: each.at for key, each in undone_readings.items() if check.id <= each.last_check_id
        }
        _Step(history, check, amendments).apply(void, is_undone=undo is not None)
    return history


class _Step:
    """Applies one check to a history, in place."""

    def __init__(self, history: History, check: CheckRecord, amendments: Amendments) -> None:
        self._history, self._offers = history, history.offers
        self._check, self._amendments = check, amendments
        self._read = {snapshot.read_as for snapshot in check.snapshots}
        self._seen: set[int] = set()
        self._reported_texts: set[object] = set()

    def apply(self, void: Mapping[int, datetime], *, is_undone: bool) -> None:
        """`void` maps each offer whose snapshot an undo invalidated to the time of that undo."""
        edits: dict[int | None, list[Edit]] = {}
        for edit in self._check.edits:
            edits.setdefault(edit.offer_id, []).append(edit)
        for snapshot in self._check.snapshots:
            if snapshot.read_as in void:
                self._void(snapshot, void[snapshot.read_as])
            else:
                self._apply_snapshot(snapshot, edits.get(snapshot.read_as, ()))
        for edit in () if is_undone else self._check.edits:
            if edit.kind in _REMOVALS and (known := self._unseen(edit.offer_id)):
                self._withdraw(known, edit.kind)
            elif edit.kind is EditKind.TEXT:
                old = CitedPrice(evidence=edit.old_text, version_id=edit.old_version_id)
                new = CitedPrice(evidence=edit.new_text, version_id=self._check.version_id)
                self._report(ChangeKind.PAGE_CHANGED, None, old, new)

    def _void(self, snapshot: Snapshot, undone_at: datetime) -> None:
        own = snapshot.read_as
        self._offers.setdefault(own, self._withdrawn(self._unpriced(own, snapshot)))
        self._history.filings[snapshot.id] = Filing(own, snapshot.offer.currency, undone_at)

    def _apply_snapshot(self, snapshot: Snapshot, edits: Sequence[Edit]) -> None:
        known = self._offer_for(snapshot)
        self._seen.add(known.id)
        marked_at = self._amendments.wrong.get(snapshot.id)
        currency = self._amendments.fixed(known.id, snapshot.offer).currency
        self._history.filings[snapshot.id] = Filing(known.id, currency, marked_at)
        seen = replace(
            _described(known, snapshot),
            offer=snapshot.offer,
            snapshot_id=snapshot.id,
            version_id=self._check.version_id,
            feature_list_id=snapshot.feature_list_id,
            withdrawn_at=None,
            is_dropped=False,
        )
        self._report_text_edits(known, seen, edits)
        if marked_at:
            self._offers[known.id] = self._reject(known, seen, snapshot, edits)
        else:
            self._offers[known.id] = self._accept(known, seen, (*known.memory.pending, *edits))

    def _offer_for(self, snapshot: Snapshot) -> KnownOffer:
        """Follows joins, unless the page shows both offers: then each keeps its snapshots."""
        own, final = snapshot.read_as, self._amendments.final_id(snapshot.read_as)
        known = self._offers.get(own) or self._unpriced(own, snapshot)
        if final == own or final in self._read or final in self._seen:
            return known
        self._offers[own] = self._withdrawn(known)
        return self._offers.get(final) or self._unpriced(final, snapshot)

    def _accept(self, known: KnownOffer, seen: KnownOffer, edits: Sequence[Edit]) -> KnownOffer:
        """The offer after a valid snapshot. Reports any change of its price or stock."""
        kinds, before, swing = {edit.kind for edit in edits}, known, None
        former = next((self._unseen(edit.replaces) for edit in edits if edit.replaces), None)
        if former:
            self._offers[former.id] = self._withdrawn(former)
        if former and not known.is_current:
            before = former
            if EditKind.CURRENCY in kinds:
                self._report(ChangeKind.CURRENCY_CHANGED, seen, former.price, seen.price, former)
        elif EditKind.BASIS in kinds:
            self._report(ChangeKind.TERMS_CHANGED, seen, known.price, seen.price)
        elif known.is_current and (kinds & _MOVES or known.offer.amount == seen.offer.amount):
            moved = move(known.memory.swing, known.price, seen.price, self._check.checked_at)
            swing = moved.swing
            if moved.kind:
                self._report(moved.kind, seen, moved.old, seen.price)
        elif added := next((edit for edit in edits if edit.kind is EditKind.ADDED), None):
            self._report_addition(known, seen, added)
        # An amount from a user is no evidence that the page has stopped giving the wrong ones.
        rejected = known.memory.rejected if self._check.correction_id else ()
        rejected = tuple(amount for amount in rejected if amount != seen.offer.amount)
        sold_out = self._stock(before, seen, edits)
        return replace(seen, sold_out=sold_out, memory=Memory(rejected, (), swing))

    def _reject(
        self, known: KnownOffer, seen: KnownOffer, snapshot: Snapshot, edits: Sequence[Edit]
    ) -> KnownOffer:
        """The offer after a snapshot that is marked wrong. Its name and stock still apply."""
        amount, memory = seen.offer.amount, known.memory
        pending = [edit for edit in edits if edit.kind in _AMOUNT_EDITS]
        if known.is_current and amount == known.offer.amount:
            # The amount equals the last valid one, so the mark is about the stock.
            pending += (edit for edit in edits if edit.kind is EditKind.STOCK)
        else:
            memory = replace(memory, rejected=tuple(dict.fromkeys((*memory.rejected, amount))))
            unpriced = replace(seen, offer=replace(seen.offer, amount=None))
            known = replace(known, sold_out=self._stock(known, unpriced, edits))
        if any(edit.kind is EditKind.NAME for edit in edits):
            known = _described(known, snapshot)
        if not known.is_current and any(edit.replaces for edit in edits):
            known = self._withdrawn(known)
        pending = list(dict.fromkeys((*memory.pending, *pending)))
        return replace(known, memory=replace(memory, pending=tuple(pending)))

    def _stock(self, before: KnownOffer, seen: KnownOffer, edits: Sequence[Edit]) -> bool | None:
        sold_out = is_sold_out(seen.offer.availability, before.sold_out)
        is_edited = any(edit.kind is EditKind.STOCK for edit in edits)
        if is_edited and before.sold_out not in (None, sold_out):
            kind = ChangeKind.OUT_OF_STOCK if sold_out else ChangeKind.BACK_IN_STOCK
            self._report(kind, seen, before.price, seen.price)
        return sold_out

    def _withdraw(self, known: KnownOffer, how: EditKind) -> None:
        was_announced = all(edit.kind is not EditKind.ADDED for edit in known.memory.pending)
        if how is EditKind.WITHDRAWN and (known.is_current or was_announced):
            now = CitedPrice(version_id=self._check.version_id)
            self._report(ChangeKind.OFFER_WITHDRAWN, known, known.price, now)
        known = replace(known, is_dropped=how is EditKind.DROPPED, memory=Memory())
        self._offers[known.id] = self._withdrawn(known)

    def _report_addition(self, known: KnownOffer, seen: KnownOffer, edit: Edit) -> None:
        """An offer that the reader had only missed returns as a price move."""
        was_priced = known.is_dropped and known.snapshot_id is not None
        if was_priced and (kind := price_change(known.offer.amount, seen.offer.amount)):
            self._report(kind, seen, known.price, seen.price)
        else:
            absent = CitedPrice(version_id=edit.old_version_id)
            self._report(ChangeKind.OFFER_ADDED, seen, absent, seen.price)

    def _report_text_edits(
        self, known: KnownOffer, seen: KnownOffer, edits: Sequence[Edit]
    ) -> None:
        """A plan has one offer per billing term, but an edit of it is reported once."""
        for edit in edits:
            if edit.kind in _TEXT_CHANGES and not self._amendments.hides(known.id):
                key = (seen.offer.name, edit.kind, edit.old_text, edit.new_text)
                if key not in self._reported_texts:
                    self._reported_texts.add(key)
                    old = CitedPrice(None, edit.old_text, known.snapshot_id, known.version_id)
                    new = CitedPrice(None, edit.new_text, seen.snapshot_id, seen.version_id)
                    self._report(_TEXT_CHANGES[edit.kind], seen, old, new)

    def _report(
        self,
        kind: ChangeKind,
        known: KnownOffer | None,
        old: CitedPrice,
        new: CitedPrice,
        former: KnownOffer | None = None,
    ) -> None:
        if known and self._amendments.hides(known.id):
            return
        currency, old_currency = (
            self._amendments.fixed(each.id, each.offer).currency if each else None
            for each in (known, former)
        )
        self._history.changes.append(
            DerivedChange(
                check_id=self._check.id,
                changed_at=self._check.checked_at,
                kind=kind,
                offer_id=known.id if known else None,
                old=old,
                new=new,
                currency=currency,
                old_currency=old_currency,
            )
        )

    def _unseen(self, read_as: int | None) -> KnownOffer | None:
        """The current offer that checks record under this id, unless this check read it."""
        for known in self._offers.values() if read_as not in self._read else ():
            if known.read_as == read_as and not (known.is_withdrawn or known.id in self._seen):
                return known
        return None

    def _withdrawn(self, known: KnownOffer) -> KnownOffer:
        return replace(known, withdrawn_at=known.withdrawn_at or self._check.checked_at)

    def _unpriced(self, offer_id: int, snapshot: Snapshot) -> KnownOffer:
        return KnownOffer(
            id=offer_id,
            read_as=snapshot.read_as,
            description_id=snapshot.description_id,
            identity=snapshot.identity,
            position=snapshot.position,
            first_seen_at=self._check.checked_at,
            offer=with_labels(UNPRICED, snapshot.offer),
        )


def _described(known: KnownOffer, snapshot: Snapshot) -> KnownOffer:
    """The offer with the snapshot's name and terms, and its price unchanged."""
    if known.description_id == snapshot.description_id:
        return known
    return replace(
        known,
        read_as=snapshot.read_as,
        description_id=snapshot.description_id,
        identity=snapshot.identity,
        position=snapshot.position,
        offer=with_labels(known.offer, snapshot.offer),
    )
