"""Groups a company's offers into plans, and works out what each costs per month. Pure."""

from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal
from functools import cache, lru_cache
from typing import Generic, NamedTuple, Protocol, TypeVar

from pipeline_defs.extraction.currencies import SIGNS, minor_digits
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.offers import Billing, Kind, Period

# A rate per day or hour is paid only when used, so it has no monthly amount.
PAYMENTS_PER_YEAR: dict[str | None, int] = {Period.WEEK: 52, Period.MONTH: 12, Period.YEAR: 1}


class Priced(Protocol):
    """Anything with an offer's name, amount and terms."""

    @property
    def name(self) -> str | None: ...
    @property
    def amount(self) -> Decimal | None: ...
    @property
    def currency(self) -> str | None: ...
    @property
    def period(self) -> str | None: ...
    @property
    def billed(self) -> str | None: ...
    @property
    def per_seat(self) -> bool: ...
    @property
    def unit(self) -> str | None: ...
    @property
    def kind(self) -> str: ...
    @property
    def one_time(self) -> bool: ...


_P = TypeVar("_P", bound=Priced, covariant=True)
_Q = TypeVar("_Q", bound=Priced)
_TENTH = Decimal("0.1")


class Plan(NamedTuple, Generic[_P]):
    """One plan, with its offer on each billing term.

    `main` is the offer on monthly billing if there is one, and otherwise the plan's only offer.
    `annual` is the offer on annual billing, which may be `main` itself.
    """

    main: _P
    # Of `main`, unrounded. None unless it is paid and recurs.
    per_month: Decimal | None = None
    annual: _P | None = None
    # What annual billing saves, to one decimal. None unless the page gives both rates.
    annual_discount_percent: Decimal | None = None

    @property
    def is_free(self) -> bool:
        return self.main.amount == 0

    @property
    def is_free_tier(self) -> bool:
        """Free, and not merely for a trial."""
        return self.is_free and not words("trials.trial").search((self.main.name or "").lower())

    @property
    def is_quote_only(self) -> bool:
        return self.main.amount is None


def per_month(offer: Priced) -> Decimal | None:
    """The unrounded amount per month, or None if the offer does not recur."""
    payments = PAYMENTS_PER_YEAR.get(offer.period)
    if offer.amount is None or offer.one_time or payments is None:
        return None
    return offer.amount * payments / 12


def group_into_plans(offers: Iterable[_P], kind: Kind = Kind.PLAN) -> list[Plan[_P]]:
    """The offers of one kind, in their order, with each plan's monthly and annual rates joined."""
    plans: list[Plan[_P]] = []
    unpaired: dict[tuple[object, ...], list[int]] = {}
    annual_periods: dict[object, str | None] = {}
    unpaid: set[tuple[object, ...]] = set()
    for offer in offers:
        if offer.kind != kind:
            continue
        if not (amount := per_month(offer)):
            # A page with a billing toggle shows its free and quote-only plans on both terms.
            if offer.amount or not offer.name or (offer.name, offer.amount) not in unpaid:
                plans.append(Plan(offer))
            unpaid.add((offer.name, offer.amount))
            continue
        is_annual = offer.period == Period.YEAR or offer.billed == Billing.ANNUALLY
        key = (_name_without_term(offer.name), offer.currency, offer.per_seat, offer.unit)
        # "$7 a month, billed annually" and "$84 a year" are one rate, stated twice.
        if is_annual and annual_periods.setdefault(key, offer.period) != offer.period:
            continue
        # Tiers that share a name pair up in their order.
        if waiting := unpaired.get((key, not is_annual)):
            place = waiting.pop(0)
            other = plans[place].main
            plans[place] = _on_both_terms(*((other, offer) if is_annual else (offer, other)))
        else:
            unpaired.setdefault((key, is_annual), []).append(len(plans))
            plans.append(Plan(offer, amount, offer if is_annual else None))
    return plans


def _on_both_terms(monthly: _Q, annual: _Q) -> Plan[_Q]:
    full, reduced = per_month(monthly), per_month(annual)
    if not full or not reduced or reduced > full:
        return Plan(monthly, full, annual)
    return Plan(monthly, full, annual, ((1 - reduced / full) * 100).quantize(_TENTH, ROUND_HALF_UP))


@lru_cache(maxsize=4096)
def _name_without_term(name: str | None) -> str:
    """So that "Pro (monthly)" and "Pro Annual" are one plan."""
    text = (name or "").lower()
    for term in ("billed-monthly", "billed-annually", "monthly", "yearly", "one-term"):
        text = words(f"terms.{term}").sub("", text)
    return "".join(letter for letter in text if letter.isalnum() or letter == "+")


def resolve_currency(
    currency: str | None, symbol: str | None, company_currency: str | None = None
) -> tuple[str | None, bool]:
    """The currency that an offer counts in, and whether that is only assumed.

    The currency that a person set for the company settles any sign that can mean it.
    """
    meanings = SIGNS.get(symbol or "", ())
    if company_currency and (company_currency in meanings or not (currency or meanings)):
        return company_currency, False
    if currency is None and symbol in ("$", "＄"):
        return "USD", True
    return currency, False


def rounded(amount: Decimal, currency: str | None) -> Decimal:
    """To the currency's smallest unit, but never so far that a price becomes zero."""
    result = amount.quantize(_smallest_unit(currency), ROUND_HALF_UP)
    return result or amount.quantize(Decimal(1).scaleb(amount.adjusted() - 1), ROUND_HALF_UP)


@cache
def _smallest_unit(currency: str | None) -> Decimal:
    return Decimal(1).scaleb(-minor_digits(currency))
