"""Picks, among the amounts around a heading, the one that a shopper takes for the price."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from pipeline_defs.extraction.lexicon import has_stem
from pipeline_defs.extraction.money import tax_factor
from pipeline_defs.extraction.product.roles import PriceRole
from pipeline_defs.extraction.product.scan import PriceMention, Scan
from pipeline_defs.extraction.text import similarity

# A role that is missing here is never the price. The negative ones are, when nothing else is:
# cloth is sold by the metre, and a subscription by the month.
_ROLE_POINTS = {
    PriceRole.CURRENT: 0.5,
    PriceRole.PLAIN: 0.0,
    PriceRole.REGULAR: 0.0,
    PriceRole.FORMER: -2.0,
    PriceRole.NET: 0.0,
    PriceRole.OPENING_BID: -1.5,
    PriceRole.UNIT: -3.5,
    PriceRole.INSTALMENT: -4.5,
    PriceRole.CHOICE: -3.0,
    PriceRole.MEMBERS: -4.0,
    PriceRole.CONDITIONAL: -4.0,
}
# In the order of how surely each is what is charged.
_SELLING = (PriceRole.CURRENT, PriceRole.PLAIN, PriceRole.REGULAR, PriceRole.FORMER)
# Markup often gives one of these as the price, so it does not confirm them.
_MISSTATED = (PriceRole.OPENING_BID, PriceRole.MEMBERS)
_PERCENT = re.compile(r"(?<![\d.,])(\d{1,2})(?:[.,]\d+)? ?%|% ?(\d{1,2})\b")
# The amounts of one price block stand within this many lines of each other.
BLOCK_LINES = 4
_NAMED = 0.45
_BARE = 4
# The least score at which an amount can be reported alone, and at which it overrules markup.
LIKELY = 1.5
CERTAIN = 4.0


@dataclass(frozen=True, slots=True, kw_only=True)
class ShownPrice:
    mention: PriceMention
    score: float
    list_amount: Decimal | None
    starting_at: bool


def shown_price(scan: Scan, stated: Collection[Decimal]) -> ShownPrice | None:
    """The best candidate among the lines read so far. `stated` holds the markup's amounts."""
    candidates = [s for s in scan.mentions if s.role in _ROLE_POINTS and not s.ends_range]
    if not candidates:
        return None
    candidates = _leading_tax_basis(candidates, stated)
    scored, rivals_ahead = [], 0
    for mention in candidates:
        score = _score(mention, scan) - 0.4 * min(rivals_ahead, 4)
        is_confirmed = mention.amount in stated and mention.role not in _MISSTATED
        scored.append((score + 2.5 * is_confirmed, score, mention))
        rivals_ahead += score >= CERTAIN - 1 and mention.line >= 0
    _, score, best = max(scored, key=lambda entry: entry[0])

    block = [s for s in scan.mentions if _in_one_block(s, best)]
    price = _undercutting(best, block, scan, stated) or _struck_for_members(best, block) or best
    higher = [
        s.amount
        for s in block
        if s.amount > price.amount
        and not s.ends_range
        and (
            s.role in (PriceRole.STRUCK, PriceRole.REGULAR, PriceRole.FORMER)
            or _is_unmarked_list_price(s, price, scan)
        )
    ]
    begins_range = any(
        s.ends_range and s.line == price.line and s.amount > price.amount for s in block
    )
    return ShownPrice(
        mention=price,
        score=score if price is best else max(score, _score(price, scan)),
        list_amount=higher[0] if higher else None,
        starting_at=price.starting_at or begins_range,
    )


def _leading_tax_basis(
    candidates: list[PriceMention], stated: Collection[Decimal]
) -> list[PriceMention]:
    """Of a price with and without VAT, keep the one that the shop shows first or emphasises."""
    second = set()
    for net in (s for s in candidates if s.role in (PriceRole.NET, PriceRole.REGULAR)):
        for gross in (s for s in candidates if _is_with_tax(s, net)):
            is_favoured = gross.emphasised > net.emphasised or net.role is PriceRole.REGULAR
            is_favoured |= gross.amount in stated and net.amount not in stated
            second.add(net if is_favoured else max(net, gross, key=candidates.index))
    return [s for s in candidates if s not in second] if second else candidates


def _is_with_tax(gross: PriceMention, net: PriceMention) -> bool:
    if not (_in_one_block(gross, net) and tax_factor(net.amount, gross.amount)):
        return False
    if net.role is PriceRole.REGULAR:
        # A base price below the selling price is the one before tax.
        return (
            gross.role in (PriceRole.PLAIN, PriceRole.CURRENT) and gross.labelled and net.labelled
        )
    # Some platforms class every price as one without tax, and a discount can look like a rate.
    return net.prose > 0 or gross.role not in (PriceRole.REGULAR, PriceRole.FORMER)


def _score(mention: PriceMention, scan: Scan) -> float:
    """How much an amount looks like the price, on the scale of `LIKELY` and `CERTAIN`."""
    score = _ROLE_POINTS[mention.role] + 1
    score += 2.5 if mention.in_price_element else 1.5 * mention.labelled
    score += 0.5 * mention.emphasised - (0 if mention.sign else 0.5)
    # A price stands alone; an amount in a sentence is about something else.
    if mention.prose <= 12:
        score += 1.5
    elif mention.prose <= 24:
        score += 0.7
    elif mention.prose > 45 and not mention.in_price_element:
        score -= 2 if mention.prose < 90 else 4
    # A maker's own page says "Model X starts at $499", and keeps the cart for another.
    if mention.starting_at and similarity(mention.evidence, scan.document.title) >= _NAMED:
        score += 3
    if mention.line < 0:
        return score - 1 + 0.25 * mention.line
    following = "\n".join(ln.text for ln in scan.lines[mention.line :][:8] if len(ln.text) < 60)
    score += score > -1 and has_stem("shops.buy", following)
    if not (mention.in_price_element or mention.labelled) and mention.role is PriceRole.PLAIN:
        note = " ".join(line.text[:60] for line in scan.lines[mention.line :][:2])
        score += has_stem("shops.price-note", note)
    return score - min(mention.line / 15, 3)


def _in_one_block(mention: PriceMention, other: PriceMention) -> bool:
    same_currency = mention.currency == other.currency or not (mention.sign and other.sign)
    return abs(mention.line - other.line) <= BLOCK_LINES and same_currency


def _undercutting(
    best: PriceMention, block: list[PriceMention], scan: Scan, stated: Collection[Decimal]
) -> PriceMention | None:
    """The sale price beside `best`, where only CSS strikes `best` out."""
    if best.role not in _SELLING:
        return None
    return next((other for other in block if _undercuts(other, best, scan, stated)), None)


def _struck_for_members(best: PriceMention, block: list[PriceMention]) -> PriceMention | None:
    """What is struck out beside a members' price is what everyone else pays."""
    struck = (s for s in block if s.role is PriceRole.STRUCK and s.amount > best.amount)
    public = next(struck, None) if best.role is PriceRole.MEMBERS else None
    return public and public._replace(role=PriceRole.REGULAR)


def _undercuts(
    other: PriceMention, best: PriceMention, scan: Scan, stated: Collection[Decimal]
) -> bool:
    is_lower = best.amount / 10 < other.amount < best.amount
    if not is_lower or other.role not in _SELLING or other.ends_range or other.starting_at:
        return False
    if other.prose > (40 if other.role is PriceRole.CURRENT else 24):
        return False
    is_bare = other.prose <= _BARE
    if _discount_is_shown(best, other, scan) or (best.role is PriceRole.FORMER and is_bare):
        return True
    if best.amount not in stated and _is_the_stressed_row(other, best):
        return True
    return _undercuts_by_its_place(other, best, scan, stated)


def _undercuts_by_its_place(
    other: PriceMention, best: PriceMention, scan: Scan, stated: Collection[Decimal]
) -> bool:
    """With no discount shown, a lower neighbour is the sale price only if nothing else fits."""
    gap = abs(other.line - best.line)
    if gap > 2 or other.amount < best.amount * 3 / 10 or _is_instalment_of(other, best):
        return False
    # A label in a language that is not known here may say "without VAT" or "you save".
    if (
        other.role is PriceRole.PLAIN
        and other.prose > _BARE
        and tax_factor(other.amount, best.amount)
    ):
        return False
    if any(s.amount == best.amount + other.amount for s in scan.mentions):
        return False
    is_marked = _SELLING.index(other.role) < _SELLING.index(best.role)
    if is_marked:
        return True
    if best.role is PriceRole.CURRENT or other.introduced or _is_a_ladder(best, other, scan):
        return False
    if best.amount in stated:
        # Two amounts with nothing else on their line are an old price and a new one.
        is_pair = gap == 0 and other.prose <= 1 and other.role is best.role
        return is_pair and not tax_factor(other.amount, best.amount)
    return gap <= 1 and other.prose <= 12


def _is_the_stressed_row(lower: PriceMention, best: PriceMention) -> bool:
    """In a table of prices, each with its label, the one to pay is in bold or comes last."""
    if not (lower.labelled and best.labelled) or lower.amount < best.amount * 3 / 10:
        return False
    if best.role is PriceRole.CURRENT:
        return lower.role is PriceRole.CURRENT and lower.line > best.line
    return lower.emphasised and not best.emphasised


def _is_a_ladder(top: PriceMention, second: PriceMention, scan: Scan) -> bool:
    """Whether the amounts fall step by step, as those of quantity discounts do."""
    step = second.line - top.line
    return any(
        s.role is second.role and s.line == second.line + step and s.amount < second.amount
        for s in scan.mentions
        if step and s.amount > second.amount / 2
    )


def _is_instalment_of(part: PriceMention, whole: PriceMention) -> bool:
    return part.role is PriceRole.PLAIN and abs(3 * part.amount - whole.amount) < Decimal("0.03")


def _is_unmarked_list_price(higher: PriceMention, price: PriceMention, scan: Scan) -> bool:
    if higher.role not in _SELLING or price.role not in _SELLING:
        return False
    side_by_side = higher.line == price.line and higher.prose <= 12
    return side_by_side or _discount_is_shown(higher, price, scan)


def _discount_is_shown(higher: PriceMention, lower: PriceMention, scan: Scan) -> bool:
    """Whether a percentage or a saving nearby is the gap between the two."""
    gap = higher.amount - lower.amount
    if any(s.role is PriceRole.SAVING and s.amount == gap for s in scan.mentions):
        return True
    first, last = sorted((higher.line, lower.line))
    nearby = " ".join(line.text[:80] for line in scan.lines[max(0, first - 1) : max(0, last + 2)])
    percents = (int(a or b) for a, b in _PERCENT.findall(nearby))
    return any(abs(percent - 100 * gap / higher.amount) <= 1 for percent in percents)
