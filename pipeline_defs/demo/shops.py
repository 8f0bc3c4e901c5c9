"""The demo's two invented shops, and what they charge on a given day.

Everything is a pure function of the date. The sale and the sell-outs repeat every four weeks,
so that any 30 days contain all of them.
"""

import zlib
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal

from babel.dates import format_date

CYCLE_DAYS = 28
_SALE_DAYS = range(16, 20)
_SALE_SHARE = Decimal("0.8")
# No two neighbours are equal, so a price changes at the end of every interval.
_STEPS = (0, 1, 2, 1, 0, -1)
_CENT = Decimal("0.01")


@dataclass(frozen=True)
class SampleVariant:
    sku: str
    label: str | None
    amount: Decimal
    list_amount: Decimal | None
    in_stock: bool


@dataclass(frozen=True)
class SampleProduct:
    slug: str
    name: str
    blurb: str
    variants: tuple[SampleVariant, ...]


@dataclass(frozen=True)
class _Article:
    sku: str
    slug: str
    name: str
    blurb: str
    usual: str
    step: str = "0"
    interval_days: int = CYCLE_DAYS
    # Each variant's label and surcharge.
    sizes: tuple[tuple[str | None, int], ...] = ((None, 0),)
    sold_out_days: range = range(0)


# fmt: off
_OUTFITTERS = (
    _Article("FH-PACK", "ridgeline-pack", "Ridgeline Pack", "A roll-top pack in waxed canvas.",
             "129", "5", 11, sizes=(("28 L", 0), ("38 L", 20), ("50 L", 45))),
    _Article("FH-TENT", "larch-tent", "Larch Tent", "Three seasons, two doors, one pole.",
             "349", "10", 17, sizes=(("2 person", 0), ("3 person", 70))),
    _Article("FH-STOVE", "ember-stove", "Ember Stove", "Boils a litre in under four minutes.",
             "64.50", "2.50", 9, sold_out_days=range(4, 9)),
    _Article("FH-QUILT", "down-quilt", "Heron Down Quilt", "Warm to the first frost.", "219"),
    _Article("FH-LAMP", "headlamp", "Owlet Headlamp", "Forty hours on one charge.",
             "39.95", "2", 13),
    _Article("FH-MUG", "enamel-mug", "Enamel Camp Mug", "It chips, and looks better so.", "16"),
)
_ROASTERY = (
    _Article("MR-101", "hausmischung", "Hausmischung 1 kg", "Kakao, Haselnuss, wenig Säure.",
             "27.90", "1", 8),
    _Article("MR-102", "espresso-nachtzug", "Espresso Nachtzug 500 g", "Dunkel und dicht.",
             "16.40", "0.50", 12),
    _Article("MR-201", "handmuehle", "Handmühle Kiesel", "Kegelmahlwerk aus Stahl.",
             "89", sold_out_days=range(21, 26)),
    _Article("MR-301", "siebtraeger", "Siebträger Aurora", "Zwei Kessel, ein Hebel.",
             "1249", "50", 15),
)
# fmt: on


def outfitter_products(day: date) -> list[SampleProduct]:
    on_sale = day_of_cycle(day) in _SALE_DAYS
    return [_product(article, day, on_sale) for article in _OUTFITTERS]


def roastery_products(day: date, months: int = 2) -> list[SampleProduct]:
    """The permanent range, and the seasonal roasts of the last few months."""
    articles = list(_ROASTERY)
    month = day.replace(day=1)
    for _ in range(months):
        name = f"Monatsröstung {format_date(month, 'MMMM y', locale='de')}"
        slug = f"monatsroestung-{month:%Y-%m}"
        articles.append(_Article(f"MR-{month:%y%m}", slug, name, "Eine kleine Ernte.", "12.90"))
        month = (month - timedelta(days=1)).replace(day=1)
    return [_product(article, day, on_sale=False) for article in articles]


def release_days(day: date) -> list[date]:
    """The days of the software firm's release notes in the past year, one a fortnight."""
    latest = day - timedelta(days=day.toordinal() % 14)
    return [latest - timedelta(weeks=2 * back) for back in range(26)]


def _product(article: _Article, day: date, on_sale: bool) -> SampleProduct:
    moved = Decimal(article.step) * steps(article.sku, day, article.interval_days)
    variants = []
    for label, surcharge in article.sizes:
        usual = (Decimal(article.usual) + moved + surcharge).quantize(_CENT)
        variants.append(
            SampleVariant(
                sku=f"{article.sku}-{label.split()[0]}" if label else article.sku,
                label=label,
                amount=(usual * _SALE_SHARE).quantize(_CENT) if on_sale else usual,
                list_amount=usual if on_sale else None,
                in_stock=day_of_cycle(day) not in article.sold_out_days,
            )
        )
    return SampleProduct(article.slug, article.name, article.blurb, tuple(variants))


def day_of_cycle(day: date) -> int:
    return day.toordinal() % CYCLE_DAYS


def steps(name: str, day: date, interval_days: int) -> int:
    """How many steps a price is above its usual amount on that day. The name staggers it."""
    interval = (day.toordinal() + zlib.crc32(name.encode())) // interval_days
    return _STEPS[interval % len(_STEPS)]
