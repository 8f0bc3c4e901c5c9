"""What reading a page yields."""

from dataclasses import dataclass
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


class Method(StrEnum):
    """Where an offer was read."""

    JSON_LD = "json_ld"
    MICRODATA = "microdata"
    META = "meta"
    EMBEDDED_STATE = "embedded_state"
    BUY_BOX = "buy_box"
    PLAN_CARD = "plan_card"
    PLAN_TABLE = "plan_table"
    RECIPE = "recipe"
    MODEL = "model"


class PageOutcome(StrEnum):
    """How a page's HTML alone can end a check."""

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
    method: Method
    evidence: str

    def json_fields(self) -> dict[str, str | bool | None]:
        """The offer as every command and export prints it. Amounts are decimal strings."""
        return {
            "name": self.name,
            "sku": self.sku,
            "amount": _decimal_string(self.amount),
            "currency": self.currency,
            "list_amount": _decimal_string(self.list_amount),
            "period": self.period and self.period.value,
            "billed": self.billed and self.billed.value,
            "per_seat": self.per_seat,
            "unit": self.unit,
            "starting_at": self.starting_at,
            "availability": self.availability and self.availability.value,
            "method": self.method.value,
            "evidence": self.evidence,
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """A page's offers. On a product page, the first is the one that a shopper sees first."""

    outcome: PageOutcome
    offers: tuple[Offer, ...] = ()
    title: str | None = None
    # Why there is no offer, in words for the user.
    reason: str | None = None
    # The sources disagree, or the page seems to sell something at a price that no rule could
    # pin down. Only such a page is worth a question to the model.
    doubtful: bool = False


def _decimal_string(amount: Decimal | None) -> str | None:
    # str() would write a small usage price as 1.5E-7.
    return None if amount is None else f"{amount:f}"
