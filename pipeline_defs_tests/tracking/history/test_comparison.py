"""Identity and changes, with no database."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from pipeline_defs.extraction.offers import Billing, Method, Offer, Period
from pipeline_defs.tracking.history import comparison
from pipeline_defs.tracking.history.identity import identity_of
from pipeline_defs.tracking.history.known import KnownOffer, price_change
from pipeline_defs.tracking.history.records import EditKind


def offer(name, amount, **fields):
    fields = {"currency": "USD" if amount is not None else None} | fields
    amount = None if amount is None else Decimal(amount)
    return Offer(name=name, amount=amount, method=Method.PLAN_CARD, evidence="", **fields)


def plan(name, amount, billed=None, **fields):
    return offer(name, amount, period=Period.MONTH, billed=billed and Billing(billed), **fields)


def stored(offers):
    return [
        KnownOffer(
            id=n,
            read_as=n,
            description_id=n,
            identity=identity_of(each),
            position=n,
            first_seen_at=datetime(2026, 1, 1, tzinfo=UTC),
            offer=each,
            snapshot_id=n + 1,
        )
        for n, each in enumerate(offers)
    ]


def compare(known, seen, awaited):
    """As for a reader whose every difference is the site's."""
    return comparison.compare(known, seen, awaited, AllEdits())


class AllEdits:
    removed = added = repriced = restocked = staticmethod(lambda *_: True)
    is_reread = renamed = rebased = staticmethod(lambda *_: False)
    reworded_features = staticmethod(lambda *_: ([], []))
    last_version_id = None


def told(entry):
    if entry.has(EditKind.PRICE):
        return price_change(entry.known.offer.amount, entry.offer.amount)
    return "offer_added" if entry.has(EditKind.ADDED) else entry.edits[0].kind


def confirmed_changes(old, new):
    known = stored(old)
    second = compare(known, new, compare(known, new, {}).unconfirmed)
    assert not second.unconfirmed
    moves = [f"{told(entry)} {entry.offer.name}" for entry in second.entries if entry.edits]
    return moves + [f"offer_{edit.kind} {old[edit.offer_id].name}" for edit in second.edits]


CASES = {
    "plans swap places and prices": (
        [plan("Basic", 10), plan("Pro", 12)],
        [plan("Pro", 10), plan("Basic", 12)],
        ["price_down Pro", "price_up Basic"],
    ),
    "case and marks in a name": ([plan("Pro™ Plan", 10)], [plan("PRO  plan", 10)], []),
    "a plus makes another plan": (
        [plan("Pro", 10)],
        [plan("Pro+", 10)],
        ["offer_added Pro+", "offer_withdrawn Pro"],
    ),
    "an annual rate is not the monthly one": (
        [plan("Pro", 10)],
        [plan("Pro", 8, "annually"), plan("Pro", 10, "monthly")],
        ["offer_added Pro"],
    ),
    "a price per seat is another offer": (
        [plan("Pro", 10)],
        [plan("Pro", 9, per_seat=True)],
        ["offer_added Pro", "offer_withdrawn Pro"],
    ),
    "contact sales": (
        [plan("Pro", 10, "monthly"), plan("Pro", 8, "annually")],
        [offer("Pro", None)],
        ["now_quote_only Pro", "offer_withdrawn Pro"],
    ),
    "a quote gets a price": ([offer("Max", None)], [plan("Max", 99)], ["offer_added Max"]),
    "free no more": ([plan("Basic", 0)], [plan("Basic", 5)], ["price_up Basic"]),
    "a currency that is unknown today": ([offer("Mug", 5)], [offer("Mug", 5, currency=None)], []),
    "one of two currencies goes": (
        [offer("Mug", 5), offer("Mug", 4, currency="EUR")],
        [offer("Mug", 5)],
        ["offer_withdrawn Mug"],
    ),
    "variants of a renamed product": (
        [offer("Mug - Blue", 5), offer("Mug - Red", 6)],
        [offer("Big cup / Red", 7), offer("Big cup / Blue", 5)],
        ["price_up Big cup / Red"],
    ),
    "namesakes with their own SKUs": (
        [offer("Mug", 5, sku="A"), offer("Mug", 6, sku="B")],
        [offer("Mug", 5, sku="A"), offer("Mug", 7, sku="C")],
        ["offer_added Mug", "offer_withdrawn Mug"],
    ),
    "another name and another SKU": (
        [offer("Mug", 5, sku="A")],
        [offer("Jug", 6, sku="B")],
        ["offer_added Jug", "offer_withdrawn Mug"],
    ),
    "another product at the same address": (
        [offer("Blue kettle", 20)],
        [offer("Blue toaster", 35)],
        ["offer_added Blue toaster", "offer_withdrawn Blue kettle"],
    ),
    "another product in the same sizes": (
        [offer("Shirt S", 20), offer("Shirt M", 21)],
        [offer("Jacket S", 50), offer("Jacket M", 55)],
        [
            *("offer_added Jacket S", "offer_added Jacket M"),
            *("offer_withdrawn Shirt S", "offer_withdrawn Shirt M"),
        ],
    ),
    "a product's name grows as its price rises": (
        [offer("Steel kettle", 20)],
        [offer("Steel kettle, 1.5 l", 22)],
        ["price_up Steel kettle, 1.5 l"],
    ),
    "an offer shown twice": ([offer("Mug", 5)], [offer("Mug", 5), offer("mug", 6)], []),
}


@pytest.mark.parametrize(("old", "new", "changes"), CASES.values(), ids=CASES)
def test_changes(old, new, changes):
    assert confirmed_changes(old, new) == changes


def test_while_a_withdrawal_is_unconfirmed_nothing_is_added_or_reordered():
    known = stored([plan("Basic", 5), plan("Pro", 10)])
    first = compare(known, [plan("Pro", 11), plan("Strange", 1)], {})
    assert [(entry.offer.name, entry.position) for entry in first.entries] == [("Pro", 1)]
    assert (first.edits, list(first.unconfirmed)) == (
        [],
        ["0", identity_of(plan("Strange", 1))],
    )


@pytest.mark.parametrize(("second", "is_confirmed"), [("30.10", True), ("45", False)])
def test_a_jump_is_confirmed_only_by_much_the_same_amount(second, is_confirmed):
    known = stored([offer("Gold", 10)])
    awaited = compare(known, [offer("Gold", 30)], {}).unconfirmed
    assert bool(compare(known, [offer("Gold", second)], awaited).entries) is is_confirmed
