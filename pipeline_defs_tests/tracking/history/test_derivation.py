"""Stepping, replaying and undoing agree, whatever a site and a person do."""

import random
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

import pytest

from pipeline_defs.db.tables.catalog import CheckOutcome
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import Availability, Kind, Method, Offer, Period, Reading
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.tracking.checks import FetchInfo, Observation, conclude
from pipeline_defs.tracking.history import corrections
from pipeline_defs.tracking.history.records import OfferFields
from pipeline_defs.tracking.history.storage import replay
from pipeline_defs.tracking.pages import load_page
from pipeline_defs.tracking.recording import record
from pipeline_defs.tracking.versions import PageVersion
from pipeline_defs.upkeep.backup import restore_backup
from pipeline_defs_tests.released.history import HISTORY
from testkit.stand_ins.plans import card, pricing_page

NAMES = ("Alder", "Birch", "Cedar", "Elm")
AMOUNTS = (10, 12, 12, 10, 30, None)
SIGNS = {"USD": "US$", "EUR": "€"}


def rows(shop):
    """Every derived row, whole."""
    return [
        shop.sql(f"SELECT * FROM {table} ORDER BY id")
        for table in ("offers", "price_snapshots", "price_changes")
    ]


def shown(shop):
    """What users see, with ids."""
    changes = "to_jsonb(c) - 'is_quiet' FROM price_changes AS c WHERE retracted_at IS NULL"
    return [
        shop.sql("SELECT * FROM offers WHERE latest_snapshot_id IS NOT NULL ORDER BY id"),
        shop.sql("SELECT * FROM price_snapshots WHERE marked_wrong_at IS NULL ORDER BY id"),
        shop.sql(f"SELECT {changes} ORDER BY id"),
        shop.sql("SELECT outcome, reason, last_priced_at FROM tracked_items"),
        shop.sql("SELECT best_reading FROM check_states"),
    ]


class RandomHistory:
    def __init__(self, shop, seed):
        self.shop, self.rng = shop, random.Random(seed)
        self.item = shop.track("/pricing", "pricing")
        self.plans = {name: {"amount": 10, "currency": "USD", "seats": 1} for name in NAMES[:2]}

    def edit_the_site(self):
        rng, name = self.rng, self.rng.choice(NAMES)
        plan = self.plans.setdefault(name, {"amount": 12, "currency": "USD", "seats": 1})
        edits = [{"amount": rng.choice(AMOUNTS)}] * 5 + [
            {"currency": rng.choice([*SIGNS])},
            {"seats": rng.randint(1, 3)},
            {"stock": rng.choice([*Availability])},
        ]
        plan |= rng.choice(edits)
        if rng.random() < 0.2 and len(self.plans) > 1:
            self.plans.setdefault(rng.choice(NAMES), self.plans.pop(name))

    def check(self):
        self.edit_the_site()
        self.shop.db.clock.advance(timedelta(days=self.rng.choice([1, 1, 1, 8])))
        offers, cards = [], []
        for name, plan in self.plans.items():
            amount, currency, feature = plan["amount"], plan["currency"], f"{plan['seats']} desks"
            price = f"{SIGNS[currency]}{amount}/month" if amount else "Contact sales"
            terms = {"currency": currency, "period": Period.MONTH} if amount else {}
            cards.append(card(name, price, feature))
            offers.append(
                Offer(
                    name=name,
                    amount=amount and Decimal(amount),
                    availability=plan.get("stock"),
                    includes=(feature,),
                    kind=Kind.PLAN,
                    method=Method.PLAN_CARD,
                    evidence=price,
                    **terms,
                )
            )
        url, now = self.shop.site.url("/pricing"), self.shop.db.now()
        seen = {
            "source": FetchInfo(url=url, fetched_at=now),
            "version": PageVersion(parse_page(pricing_page(*cards), url)),
        }
        doubtful = Reading(outcome="priced", offers=tuple(offers), doubtful=True)
        finding = self.rng.choice(
            [Observation(outcome=CheckOutcome.PRICED, offers=tuple(offers), **seen)] * 6
            + [
                Observation(outcome=CheckOutcome.PRICED, offers=tuple(offers[:1]), **seen),
                Observation(outcome=CheckOutcome.NO_PRICE, best_reading=doubtful, **seen),
                Observation(outcome=CheckOutcome.GONE),
            ]
        )
        for _ in range(self.rng.choice([1, 2, 2])):
            page = self.shop.db.transact(load_page, self.item)
            assert self.shop.db.transact(record, [conclude(page, finding, now)])

    def correct(self):
        """Makes a correction, and returns its id unless it was refused or changed nothing."""
        rng, made = self.rng, self.shop.column("SELECT id FROM corrections")

        def any_of(table):
            return rng.choice(self.shop.column(f"SELECT id FROM {table} ORDER BY id")[-8:] or [0])

        amount = rng.choice([*AMOUNTS, 77])
        fix = rng.choice([{"name": "Oak"}, {"currency": "CAD"}, {"amount": amount}])
        added = OfferFields(name=rng.choice(NAMES), amount=amount)
        function, *arguments = rng.choice(
            [
                *[(corrections.mark_wrong, any_of("price_snapshots"))] * 3,
                *[(corrections.fix_offer, any_of("offers"), OfferFields(**fix))] * 2,
                (corrections.add_offer, self.item, added),
                (corrections.accept_reading, self.item),
                (corrections.ignore_offer, any_of("offers")),
                (corrections.join_offers, any_of("offers"), any_of("offers")),
            ]
        )
        with suppress(InputError):
            self.shop.db.transact(function, *arguments, self.shop.db.now())
        return next(iter({*self.shop.column("SELECT id FROM corrections")} - {*made}), None)

    def undo(self, correction_id):
        self.shop.db.transact(corrections.undo, correction_id, self.shop.db.now())


@pytest.mark.parametrize("seed", range(2))
def test_any_random_history_equals_its_replay_and_an_undo_restores_it(shop, seed):
    history, made = RandomHistory(shop, seed), []
    alerting = "SELECT id FROM price_changes WHERE NOT is_quiet"
    for _ in range(25):
        history.check()
        stepped = rows(shop)
        shop.db.transact(replay, history.item, shop.db.now())
        assert rows(shop) == stepped

        before, alerts = shown(shop), set(shop.column(alerting))
        if history.rng.random() < 0.6 and (correction_id := history.correct()):
            made.append(correction_id)
            if history.rng.random() < 0.4:
                history.undo(made.pop())
                assert shown(shop) == before
        elif made and history.rng.random() < 0.3:
            history.undo(made.pop(history.rng.randrange(len(made))))
        assert set(shop.column(alerting)) <= alerts
    assert len(shop.column("SELECT DISTINCT kind FROM price_changes")) > 3
    assert len(shop.column("SELECT DISTINCT kind FROM corrections")) > 1


def test_a_replay_of_the_released_versions_history_changes_nothing(shop):
    restore_backup(shop.db, HISTORY, overwrite=True)
    queries = [
        "SELECT id, offer_id, amount::int, currency, marked_wrong_at FROM price_snapshots",
        "SELECT id, kind, old_amount, new_amount, old_text, retracted_at FROM price_changes",
        "SELECT id, name, latest_snapshot_id, withdrawn_at, sold_out, rejected_amount FROM offers",
    ]
    stored = [sorted(shop.sql(query)) for query in queries]
    assert (len(stored[0]), [each.amount for each in stored[0] if each[-1]]) == (16, [11, 11, 19])
    assert len({kind for kind, *_ in shop.changes}) == 7
    shop.db.transact(replay, shop.item.id, shop.db.now())
    assert [sorted(shop.sql(query)) for query in queries] == stored

    shop.db.transact(corrections.undo, 3, shop.db.now())
    assert ("price_up", "18", "19") in shop.changes
