"""The results of reading a page: its offers, their terms and the page's outcome."""

from dataclasses import dataclass, fields
from decimal import Decimal
from enum import StrEnum


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    YEAR = "year"


class Billing(StrEnum):
    MONTHLY = "monthly"
    ANNUALLY = "annually"


class Availability(StrEnum):
    IN_STOCK = "in_stock"
    OUT_OF_STOCK = "out_of_stock"
    PREORDER = "preorder"


class Kind(StrEnum):
    PRODUCT = "product"
    # Also a service on a price list.
    PLAN = "plan"
    # A metered rate that is the page's main price.
    USAGE = "usage"
    # An extra, an overage rate or a set-up fee.
    ADD_ON = "add_on"


class Method(StrEnum):
    """Where on the page an offer was read, or what read it."""

    JSON_LD = "json_ld"
    MICRODATA = "microdata"
    META = "meta"
    EMBEDDED_STATE = "embedded_state"
    BUY_BOX = "buy_box"
    PLAN_CARD = "plan_card"
    PLAN_TABLE = "plan_table"
    RECIPE = "recipe"
    MODEL = "model"
    # By a person, though the page does not show the amount.
    TYPED = "typed"


MARKUP = frozenset({Method.JSON_LD, Method.MICRODATA, Method.META, Method.EMBEDDED_STATE})
ASSISTED = frozenset({Method.RECIPE, Method.MODEL})


class PageOutcome(StrEnum):
    """The outcomes of a check that can be told from the page's HTML."""

    PRICED = "priced"
    QUOTE_ONLY = "quote_only"
    NO_PRICE = "no_price"
    NEEDS_JS = "needs_js"
    BLOCKED = "blocked"
    GONE = "gone"


@dataclass(frozen=True, slots=True, kw_only=True)
class Offer:
    """One product variant, or one plan on one billing term. "Contact sales" has no amount."""

    name: str | None = None
    sku: str | None = None
    amount: Decimal | None
    currency: str | None = None
    list_amount: Decimal | None = None
    period: Period | None = None
    billed: Billing | None = None
    per_seat: bool = False
    unit: str | None = None
    starting_at: bool = False
    availability: Availability | None = None
    kind: Kind = Kind.PRODUCT
    one_time: bool = False
    # The currency as the page writes it.
    symbol: str | None = None
    # A plan's limits and features, as the page's own lines.
    includes: tuple[str, ...] = ()
    method: Method
    evidence: str

    def json_fields(self) -> dict[str, object]:
        """The offer as every command and export prints it. Amounts are decimal strings."""
        return {field.name: _as_json(getattr(self, field.name)) for field in fields(self)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """A page's offers. On a product page, the first is the one that a shopper sees first."""

    outcome: PageOutcome
    offers: tuple[Offer, ...] = ()
    title: str | None = None
    # Why there is no offer, in words for the user.
    reason: str | None = None
    # The chance that every offer given is right.
    confidence: float = 1.0
    # A check stores no price of it. `offers` still holds the best reading, for a person to review.
    doubtful: bool = False
    # It is a reading of plans or a price list, rather than of a shop's page.
    is_pricing_page: bool = False
    # There is no offer because the page lists several products.
    is_listing: bool = False
    # The page has a billing switch, and its HTML holds the prices of only one side.
    is_one_sided: bool = False


def _as_json(value: object) -> object:
    if isinstance(value, Decimal):
        # str() would write a small usage price as 1.5E-7.
        return f"{value:f}"
    if isinstance(value, StrEnum):
        return value.value
    return list(value) if isinstance(value, tuple) else value
