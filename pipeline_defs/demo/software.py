"""The demo's invented software companies, and their plans on a given day.

Everything is a pure function of the date. Each company's edits repeat every four weeks, and
the companies are staggered, so that every week has a price move, a new limit and a launch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date

from pipeline_defs.demo.shops import CYCLE_DAYS, day_of_cycle, steps

_SOLO_PLAN_DAYS = range(8, 23)


@dataclass(frozen=True)
class Tier:
    """Amounts are per month, on each billing term. A plan with none is sold by quote."""

    name: str
    blurb: str
    monthly: int | None = None
    annually: int | None = None
    includes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Vendor:
    name: str
    tagline: str
    plans: Callable[[date], list[Tier]]
    group: str | None = None
    # None is a bare `$`, on a page that names no country.
    currency: str | None = "USD"
    per_seat: bool = True
    trial_days: int | None = None


def _is_on(day: date, first_day: int) -> bool:
    """True for the fortnight that starts on this day of the cycle."""
    return (day_of_cycle(day) - first_day) % CYCLE_DAYS < CYCLE_DAYS // 2


_FREE = Tier("Free", "For trying it out.", 0, includes=("Up to 3 editors", "Community support"))
_ENTERPRISE = Tier(
    "Enterprise", "For single sign-on and audits.", includes=("Single sign-on", "Audit log")
)


# fmt: off
def _lumenquill(day: date) -> list[Tier]:
    rise = 2 * steps("team", day, interval_days=19)
    solo = Tier("Solo", "For one writer with one site.", 6, 5, ("One handbook", "Email support"))
    return [
        *[solo] * (day_of_cycle(day) in _SOLO_PLAN_DAYS),
        Tier("Starter", "For a first shared handbook.", 12, 10, ("5 handbooks", "Comments")),
        Tier("Team", "For reviews, roles and versions.", 28 + rise, 23 + rise,
             ("Unlimited handbooks", "Review workflows")),
        _ENTERPRISE,
    ]


def _tomewick(day: date) -> list[Tier]:
    rise, storage = _is_on(day, 2), 50 if _is_on(day, 11) else 20
    scale = Tier("Scale", "For many departments.", 32, 26, ("1 TB of storage", "Priority support"))
    return [
        _FREE,
        Tier("Plus", "For small teams.", 8 + 2 * rise, 6 + 2 * rise,
             (f"{storage} GB of storage", "Guest access")),
        Tier("Business", "For growing teams.", 18, 15, ("250 GB of storage", "Private spaces")),
        *[scale] * _is_on(day, 5),
    ]


def _inkmarrow(day: date) -> list[Tier]:
    rise, guests = _is_on(day, 9), 10 if _is_on(day, 4) else 25
    premium = Tier("Premium", "For regulated teams.", 59, 49, ("Legal holds", "Data residency"))
    return [
        Tier("Standard", "For teams that write daily.", 15 + 4 * rise, 12 + 3 * rise,
             (f"Up to {guests} guests", "Templates")),
        Tier("Pro", "For teams that publish.", 35, 28, ("Unlimited guests", "Custom domain")),
        *[premium] * _is_on(day, 12),
        _ENTERPRISE,
    ]


def _wikiwerft(day: date) -> list[Tier]:
    rise = _is_on(day, 20)
    agency = Tier("Agency", "For client work.", 39, 33, ("Client spaces", "White label"))
    return [
        _FREE,
        Tier("Basic", "For one department.", 12 + rise, 9 + rise, ("Hosted in the EU", "Search")),
        Tier("Professional", "For the whole firm.", 22, 18, ("Approvals", "Read receipts")),
        *[agency] * _is_on(day, 19),
    ]


def _askbramble(day: date) -> list[Tier]:
    rise = 10 * _is_on(day, 14)
    scale = Tier("Scale", "For several brands.", 299, 249, ("10 help centres", "Priority support"))
    return [
        Tier("Starter", "For a first help centre.", 39 + rise, 32 + rise,
             ("100 articles", "Contact form")),
        Tier("Growth", "For busy support teams.", 119, 99, ("Unlimited articles", "Analytics")),
        *[scale] * _is_on(day, 26),
    ]


def _carnetfil(day: date) -> list[Tier]:
    rise = 6 * _is_on(day, 24)
    return [
        Tier("Essential", "For one product.", 24, includes=("2 languages", "Search widget")),
        Tier("Business", "For several markets.", 69 + rise, includes=("12 languages", "Glossary")),
        _ENTERPRISE,
    ]


VENDORS = {
    "lumenquill": Vendor(
        "Lumenquill", "Handbooks that a whole team can keep true.", _lumenquill, trial_days=14),
    "tomewick": Vendor(
        "Tomewick", "The wiki that stays tidy.", _tomewick, "Handbooks"),
    "inkmarrow": Vendor(
        "Inkmarrow", "Write, review and publish.", _inkmarrow, "Handbooks", trial_days=30),
    "wikiwerft": Vendor(
        "Wikiwerft", "A company wiki from Hamburg.", _wikiwerft, "Handbooks", "EUR"),
    "askbramble": Vendor(
        "Askbramble", "Help centres that answer.", _askbramble, "Help centres", None,
        per_seat=False, trial_days=7),
    "carnetfil": Vendor(
        "Carnetfil", "Support articles in every language.", _carnetfil, "Help centres", "EUR",
        per_seat=False, trial_days=21),
}
# fmt: on
