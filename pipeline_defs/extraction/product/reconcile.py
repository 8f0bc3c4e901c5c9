"""Decides between the price in a page's markup and the one that its buy box shows."""

from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal

from pipeline_defs.extraction.markup.values import Variant
from pipeline_defs.extraction.money import tax_factor
from pipeline_defs.extraction.offers import Availability, Method, Offer
from pipeline_defs.extraction.product.buy_box import BuyBox
from pipeline_defs.extraction.product.claims import Claims
from pipeline_defs.extraction.product.ranking import CERTAIN, LIKELY, ShownPrice
from pipeline_defs.extraction.product.roles import PriceRole
from pipeline_defs.extraction.text import differ_only_in_size

_SELLING = frozenset({PriceRole.PLAIN, PriceRole.CURRENT, PriceRole.REGULAR})
# Beyond this factor, two amounts are not rival prices for one thing.
_PLAUSIBLE_FACTOR = 3
_CENT = Decimal("0.01")
_NEAR_LINES = 15


@dataclass(frozen=True, slots=True)
class Reconciled:
    """The variants, with the one that a shopper sees first at their head."""

    variants: tuple[Variant, ...]
    # The page shows the first variant's amount as its price.
    shown: bool
    doubtful: bool = False


def reconcile(claims: Claims, box: BuyBox) -> Reconciled:
    """Confirm, correct or doubt the markup's price. `claims` must have at least one variant."""
    first = claims.selected or _default_variant(claims)
    price = box.price
    if price is None:
        return _unseen(claims, first)
    amount = price.mention.amount

    # The page may draw its default variant whatever the URL says, and leave the rest to scripts.
    if claims.selected and amount != first.amount and _variant_at(claims, amount):
        return Reconciled(_led_by(claims, first, first), shown=True)
    if match := (first if first.amount == amount else _variant_at(claims, amount)):
        return Reconciled(_led_by(claims, match, _confirmed(match, price)), shown=True)
    if first.amount == amount * 100 and first.offer.method is not Method.META:
        in_units = tuple(_scaled(variant, _CENT) for variant in _led_by(claims, first, first))
        return Reconciled((_confirmed(in_units[0], price), *in_units[1:]), shown=True)
    if _overrules(price, first, claims, box):
        first = claims.selected or _variant_at(claims, price.list_amount) or first
        explained = _is_explained(price, first, claims, box) or (
            price.score >= CERTAIN and _is_beside_name(price) and _is_plausible(price, first)
        )
        return Reconciled(_overruled(claims, first, price), shown=True, doubtful=not explained)
    unseen = _unseen(claims, first)
    is_contested = price.score >= LIKELY and price.mention.role in _SELLING
    is_seen = not box.roles_of(first.amount).isdisjoint(_SELLING)
    return replace(
        unseen, shown=is_seen, doubtful=not is_seen and (is_contested or unseen.doubtful)
    )


def _default_variant(claims: Claims) -> Variant:
    """The variant whose price the other sources repeat, and which can be bought if any can."""
    repeated = {p.variants[0].amount for p in claims.products if len(p.variants) == 1}
    return min(
        claims.variants,
        key=lambda v: (v.offer.availability is Availability.OUT_OF_STOCK, v.amount not in repeated),
    )


def _variant_at(claims: Claims, amount: Decimal | None) -> Variant | None:
    matches = [variant for variant in claims.variants if variant.amount == amount]
    in_stock = (v for v in matches if v.offer.availability is not Availability.OUT_OF_STOCK)
    return next(in_stock, matches[0] if matches else None)


def _led_by(claims: Claims, old: Variant, new: Variant) -> tuple[Variant, ...]:
    """The variants with `old` removed and `new` put first."""
    return (new, *(variant for variant in claims.variants if variant is not old))


def _unseen(claims: Claims, first: Variant) -> Reconciled:
    """With no price shown, the sources of markup can only be checked against each other."""
    own = {variant.amount for variant in claims.variants}
    others = [p.variants[0].amount for p in claims.products if p.variants and not p.assumed]
    if first.may_be_cents and first.amount / 100 in others:
        return Reconciled(
            tuple(_scaled(v, _CENT) for v in _led_by(claims, first, first)), shown=False
        )
    disagree = first.high_amount is None and any(amount not in own for amount in others)
    return Reconciled(_led_by(claims, first, first), shown=False, doubtful=disagree)


def _confirmed(variant: Variant, price: ShownPrice) -> Variant:
    offer = variant.offer
    confirmed = replace(
        offer,
        currency=_currency(variant, price),
        list_amount=price.list_amount or offer.list_amount,
        evidence=price.mention.evidence,
    )
    return variant._replace(offer=confirmed)


def _currency(variant: Variant, price: ShownPrice) -> str | None:
    """Themes hard-code USD, so a sign that cannot mean the stated currency overrules it."""
    stated, meanings = variant.offer.currency, price.mention.possible_currencies
    return stated if stated and (stated in meanings or not meanings) else price.mention.currency


def _scaled(variant: Variant, factor: Decimal) -> Variant:
    listed = variant.offer.list_amount
    offer = replace(
        variant.offer,
        amount=(variant.amount * factor).quantize(_CENT, ROUND_HALF_UP),
        list_amount=listed and (listed * factor).quantize(_CENT, ROUND_HALF_UP),
    )
    return variant._replace(offer=offer, may_be_cents=False)


def _overrules(price: ShownPrice, first: Variant, claims: Claims, box: BuyBox) -> bool:
    """Whether the shown price replaces a different one in the markup."""
    if price.mention.role is PriceRole.NET:
        return price.score >= LIKELY and _is_explained(price, first, claims, box)
    if price.mention.role not in _SELLING or price.score < LIKELY:
        return False
    if _is_explained(price, first, claims, box):
        return True
    # Where the box shows the stated amount at all, it is likelier that its role was misread.
    if box.roles_of(first.amount) - {PriceRole.OTHER_PRODUCT} or not price.mention.sign:
        return False
    is_converted = _currency(first, price) != first.offer.currency
    is_rival = is_converted or _is_plausible(price, first)
    if _is_beside_name(price):
        return is_rival or price.score >= CERTAIN
    # Meta tags are often stale, and an amount beside a list price is rarely anything else.
    if first.offer.method is Method.META and price.list_amount:
        return price.score >= CERTAIN
    return is_rival and price.score >= CERTAIN and 0 <= price.mention.line < _NEAR_LINES


def _is_shown_without_tax(price: ShownPrice, first: Variant, box: BuyBox) -> bool:
    """Whether the page shows only the net price and marks up the gross, as trade shops do."""
    return not box.roles_of(first.amount) and bool(tax_factor(price.mention.amount, first.amount))


def _is_beside_name(price: ShownPrice) -> bool:
    return price.score >= CERTAIN - 1 and price.mention.is_beside_name


def _is_plausible(price: ShownPrice, first: Variant) -> bool:
    return 1 / _PLAUSIBLE_FACTOR < price.mention.amount / first.amount < _PLAUSIBLE_FACTOR


def _is_explained(price: ShownPrice, first: Variant, claims: Claims, box: BuyBox) -> bool:
    """Whether there is a known reason for markup to differ from the price shown."""
    amount, roles = price.mention.amount, box.roles_of(first.amount)
    if price.list_amount in claims.amounts or amount in claims.amounts:
        return True
    if PriceRole.OPENING_BID in roles and price.mention.role is PriceRole.CURRENT:
        return amount > first.amount
    if roles == {PriceRole.MEMBERS}:
        return amount > first.amount and _is_plausible(price, first)
    if price.mention.role is PriceRole.NET:
        return _is_shown_without_tax(price, first, box)
    # A dot before three digits can be read two ways, and the page shows which is meant.
    smaller, larger = sorted((amount, first.amount))
    if larger >= 1000 and abs(larger - smaller * 1000) < 10:
        return True
    is_marked = price.mention.in_price_element or price.score >= LIKELY + 1
    if is_marked and roles.isdisjoint(_SELLING) and tax_factor(first.amount, amount):
        return True
    if price.score < CERTAIN or not roles.isdisjoint(_SELLING):
        return False
    return (
        (not roles.isdisjoint((PriceRole.STRUCK, PriceRole.FORMER)) and amount < first.amount)
        or (PriceRole.INSTALMENT in roles and amount > 2 * first.amount)
        or PriceRole.UNIT in roles
        or first.amount < amount < (first.high_amount or 0)
    )


def _overruled(claims: Claims, first: Variant, price: ShownPrice) -> tuple[Variant, ...]:
    """The shown price under the markup's name and SKU, so that the offer keeps its history."""
    amount = price.mention.amount
    listed = price.list_amount or first.offer.list_amount
    offer = replace(
        first.offer,
        amount=amount,
        currency=_currency(first, price),
        list_amount=listed if listed and listed > amount else None,
        starting_at=price.starting_at,
        method=Method.BUY_BOX,
        evidence=price.mention.evidence,
    )
    lead, *others = _led_by(claims, first, first._replace(offer=offer))
    if factor := tax_factor(first.amount, amount):
        others = [_scaled(variant, factor) for variant in others]
    elif price.list_amount == first.amount:
        others = [_on_sale(v, offer) if _is_another_size(v, first) else v for v in others]
    elif price.mention.role is PriceRole.NET and (factor := tax_factor(amount, first.amount)):
        others = [_scaled(variant, 1 / factor) for variant in others]
    return (lead, *others)


def _is_another_size(variant: Variant, first: Variant) -> bool:
    """A sale usually covers every size at one price, but often only one colour."""
    names = (variant.offer.name, first.offer.name)
    return variant.amount == first.amount and differ_only_in_size(*names)


def _on_sale(variant: Variant, sale: Offer) -> Variant:
    offer = replace(sale, name=variant.offer.name, sku=variant.offer.sku)
    return variant._replace(offer=replace(offer, availability=variant.offer.availability))
