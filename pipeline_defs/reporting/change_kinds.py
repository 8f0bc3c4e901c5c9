"""One table of how each kind of change is labelled, worded, reported and alerted on.

The dashboard, the report, briefs and alerts all read it. docs/contributing/extending.md has
the steps for adding a kind.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from pipeline_defs.db.tables.reporting import Trigger
from pipeline_defs.db.tables.tracking import ChangeKind
from pipeline_defs.extraction.offers import Kind


class Topic(StrEnum):
    """What a report counts, in the order of its sections."""

    RISE = "price rise"
    CUT = "price cut"
    PRICING = "other price change"
    PACKAGING = "packaging change"
    LAUNCH = "launch"
    AVAILABILITY = "availability change"
    JOB = "job ad"


@dataclass(frozen=True, kw_only=True)
class KindStyle:
    # The text and colour of its badge.
    label: str
    tone: Literal["good", "warn", "bad", "muted"]
    # What follows the offer's name in a sentence. `Change.clause` lists the placeholders.
    predicate: str
    # What stands beside the badge: old → new amount, old ⇄ new, one amount, or old → new text.
    shows: Literal["move", "alternation", "amount", "text"]
    topic: Topic
    # The alert rules that it can fire, besides `any_change`.
    triggers: tuple[Trigger, ...] = ()
    # For plans and services, where the words for a product do not fit.
    plan_label: str | None = None
    plan_predicate: str | None = None

    def label_for(self, offer_kind: str | None) -> str:
        return (offer_kind not in (None, Kind.PRODUCT) and self.plan_label) or self.label


KIND_STYLES: dict[str, KindStyle] = {
    ChangeKind.PRICE_UP: KindStyle(
        label="Price rise",
        tone="bad",
        predicate="rose from {old} to {new}{by}",
        shows="move",
        topic=Topic.RISE,
        triggers=(Trigger.PERCENT,),
    ),
    ChangeKind.PRICE_DOWN: KindStyle(
        label="Price cut",
        tone="good",
        predicate="fell from {old} to {new}{by}",
        shows="move",
        topic=Topic.CUT,
        triggers=(Trigger.PERCENT, Trigger.TARGET_PRICE),
    ),
    ChangeKind.OFFER_ADDED: KindStyle(
        label="Added",
        tone="good",
        predicate="was added at {new}",
        shows="amount",
        topic=Topic.LAUNCH,
        triggers=(Trigger.PLANS, Trigger.TARGET_PRICE),
    ),
    ChangeKind.OFFER_WITHDRAWN: KindStyle(
        label="Withdrawn",
        tone="warn",
        predicate="was withdrawn{was}",
        shows="amount",
        topic=Topic.PACKAGING,
        triggers=(Trigger.PLANS,),
    ),
    ChangeKind.NOW_QUOTE_ONLY: KindStyle(
        label="Now by quote",
        tone="warn",
        predicate="is now priced on request{was}",
        shows="move",
        topic=Topic.PRICING,
    ),
    ChangeKind.OUT_OF_STOCK: KindStyle(
        label="Out of stock",
        tone="warn",
        predicate="went out of stock",
        shows="amount",
        topic=Topic.AVAILABILITY,
        plan_label="Unavailable",
        plan_predicate="is unavailable",
    ),
    ChangeKind.BACK_IN_STOCK: KindStyle(
        label="Back in stock",
        tone="good",
        predicate="came back in stock{at_new}",
        shows="amount",
        topic=Topic.AVAILABILITY,
        triggers=(Trigger.BACK_IN_STOCK, Trigger.TARGET_PRICE),
        plan_label="Available again",
        plan_predicate="is available again{at_new}",
    ),
    ChangeKind.CURRENCY_CHANGED: KindStyle(
        label="Currency changed",
        tone="warn",
        predicate="is now sold in another currency{at_new}",
        shows="move",
        topic=Topic.PRICING,
    ),
    ChangeKind.RENAMED: KindStyle(
        label="Renamed",
        tone="muted",
        predicate="was renamed {new_text}",
        shows="text",
        topic=Topic.PACKAGING,
        triggers=(Trigger.PLANS, Trigger.RENAMED),
    ),
    ChangeKind.TERMS_CHANGED: KindStyle(
        label="Terms changed",
        tone="warn",
        predicate="changed its terms: {edit}",
        shows="text",
        topic=Topic.PACKAGING,
        triggers=(Trigger.TERMS_CHANGED,),
    ),
    ChangeKind.PAGE_CHANGED: KindStyle(
        label="Page changed",
        tone="muted",
        predicate="changed: {edit}",
        shows="text",
        topic=Topic.PACKAGING,
        triggers=(Trigger.PAGE_CHANGED,),
    ),
    ChangeKind.PRICE_TEST: KindStyle(
        label="Price test",
        tone="warn",
        predicate="alternates between {old} and {new}, as in a price test",
        shows="alternation",
        topic=Topic.PRICING,
        triggers=(Trigger.PRICE_TEST,),
    ),
}

# The kinds whose two amounts are comparable, and so have a percentage.
RISES_AND_CUTS = (ChangeKind.PRICE_UP, ChangeKind.PRICE_DOWN)
