"""Picks, among the amounts around a heading, the one that a shopper takes for the price."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

from pipeline_defs.extraction.buy_box.roles import Role
from pipeline_defs.extraction.buy_box.scan import Scan, Sighting
from pipeline_defs.extraction.lexicon import stems
from pipeline_defs.extraction.names import likeness
from pipeline_defs.extraction.tax import tax_factor

# A role that is missing here is never the price. The negative ones are, when nothing else is:
# cloth is sold by the metre, and a subscription by the month.
_ROLE_POINTS = {
    Role.CURRENT: 0.5,
    Role.PLAIN: 0.0,
    Role.REGULAR: 0.0,
    Role.FORMER: -2.0,
    Role.NET: 0.0,
    Role.OPENING_BID: -1.5,
    Role.UNIT: -3.5,
    Role.INSTALMENT: -4.5,
    Role.CHOICE: -3.0,
    Role.MEMBERS: -4.0,
    Role.CONDITIONAL: -4.0,
}
# In the order of how surely each is what is charged.
_SELLING = (Role.CURRENT, Role.PLAIN, Role.REGULAR, Role.FORMER)
# Markup often gives one of these as the price, so it cannot vouch for them.
_MISSTATED = (Role.OPENING_BID, Role.MEMBERS)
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
    sighting: Sighting
    score: float
    list_amount: Decimal | None
    starting_at: bool


def shown_price(scan: Scan, stated: Collection[Decimal]) -> ShownPrice | None:
    """The best candidate so far. `stated` holds the amounts that markup vouches for."""
    candidates = [s for s in scan.sightings if s.role in _ROLE_POINTS and not s.ends_range]
    if not candidates:
        return None
    candidates = _leading_tax_basis(candidates, stated)
    scored, rivals_ahead = [], 0
    for sighting in candidates:
        score = _score(sighting, scan) - 0.4 * min(rivals_ahead, 4)
        is_vouched_for = sighting.amount in stated and sighting.role not in _MISSTATED
        scored.append((score + 2.5 * is_vouched_for, score, sighting))
        rivals_ahead += score >= CERTAIN - 1 and sighting.line >= 0
    _, score, best = max(scored, key=lambda entry: entry[0])

    block = [s for s in scan.sightings if _in_one_block(s, best)]
    price = _undercutting(best, block, scan, stated) or _struck_for_members(best, block) or best
    higher = [
        s.amount
        for s in block
        if s.amount > price.amount
        and not s.ends_range
        and (
            s.role in (Role.STRUCK, Role.REGULAR, Role.FORMER)
            or _is_unmarked_list_price(s, price, scan)
        )
    ]
    begins_range = any(
        s.ends_range and s.line == price.line and s.amount > price.amount for s in block
    )
    return ShownPrice(
        sighting=price,
        score=score if price is best else max(score, _score(price, scan)),
        list_amount=higher[0] if higher else None,
        starting_at=price.starting_at or begins_range,
    )


def _leading_tax_basis(candidates: list[Sighting], stated: Collection[Decimal]) -> list[Sighting]:
    """Of a price with and without VAT, the one without counts only where the shop leads with it."""
    second = set()
    for net in (s for s in candidates if s.role in (Role.NET, Role.REGULAR)):
        for gross in (s for s in candidates if _is_with_tax(s, net)):
            is_favoured = gross.emphasised > net.emphasised or net.role is Role.REGULAR
            is_favoured |= gross.amount in stated and net.amount not in stated
            second.add(net if is_favoured else max(net, gross, key=candidates.index))
    return [s for s in candidates if s not in second] if second else candidates


def _is_with_tax(gross: Sighting, net: Sighting) -> bool:
    if not (_in_one_block(gross, net) and tax_factor(net.amount, gross.amount)):
        return False
    if net.role is Role.REGULAR:
        # A base price below the selling price is the one before tax.
        return gross.role in (Role.PLAIN, Role.CURRENT) and gross.labelled and net.labelled
    # Some platforms class every price as one without tax, and a discount can look like a rate.
    return net.prose > 0 or gross.role not in (Role.REGULAR, Role.FORMER)


def _score(sighting: Sighting, scan: Scan) -> float:
    score = _ROLE_POINTS[sighting.role] + 1
    score += 2.5 if sighting.in_price_element else 1.5 * sighting.labelled
    score += 0.5 * sighting.emphasised - (0 if sighting.sign else 0.5)
    # A price stands alone; an amount in a sentence is about something else.
    if sighting.prose <= 12:
        score += 1.5
    elif sighting.prose <= 24:
        score += 0.7
    elif sighting.prose > 45 and not sighting.in_price_element:
        score -= 2 if sighting.prose < 90 else 4
    # A maker's own page says "Model X starts at $499", and keeps the cart for another.
    if sighting.starting_at and likeness(sighting.evidence, scan.document.title) >= _NAMED:
        score += 3
    if sighting.line < 0:
        return score - 1 + 0.25 * sighting.line
    following = "\n".join(ln.text for ln in scan.lines[sighting.line :][:8] if len(ln.text) < 60)
    score += score > -1 and stems("shops.buy").search(following.lower()) is not None
    if not (sighting.in_price_element or sighting.labelled) and sighting.role is Role.PLAIN:
        note = " ".join(line.text[:60] for line in scan.lines[sighting.line :][:2])
        score += stems("shops.price-note").search(note.lower()) is not None
    return score - min(sighting.line / 15, 3)


def _in_one_block(sighting: Sighting, other: Sighting) -> bool:
    same_currency = sighting.currency == other.currency or not (sighting.sign and other.sign)
    return abs(sighting.line - other.line) <= BLOCK_LINES and same_currency


def _undercutting(
    best: Sighting, block: list[Sighting], scan: Scan, stated: Collection[Decimal]
) -> Sighting | None:
    """The sale price beside `best`, where only a style sheet strikes `best` out."""
    if best.role not in _SELLING:
        return None
    return next((other for other in block if _undercuts(other, best, scan, stated)), None)


def _struck_for_members(best: Sighting, block: list[Sighting]) -> Sighting | None:
    """What is struck out beside a members' price is what everyone else pays."""
    struck = (s for s in block if s.role is Role.STRUCK and s.amount > best.amount)
    public = next(struck, None) if best.role is Role.MEMBERS else None
    return public and public._replace(role=Role.REGULAR)


def _undercuts(other: Sighting, best: Sighting, scan: Scan, stated: Collection[Decimal]) -> bool:
    is_lower = best.amount / 10 < other.amount < best.amount
    if not is_lower or other.role not in _SELLING or other.ends_range or other.starting_at:
        return False
    if other.prose > (40 if other.role is Role.CURRENT else 24):
        return False
    is_bare = other.prose <= _BARE
    if _discount_is_shown(best, other, scan) or (best.role is Role.FORMER and is_bare):
        return True
    if best.amount not in stated and _is_the_stressed_row(other, best):
        return True
    return _undercuts_by_its_place(other, best, scan, stated)


def _undercuts_by_its_place(
    other: Sighting, best: Sighting, scan: Scan, stated: Collection[Decimal]
) -> bool:
    """With no discount shown, only a neighbour that is nothing else can be the sale price."""
    gap = abs(other.line - best.line)
    if gap > 2 or other.amount < best.amount * 3 / 10 or _is_instalment_of(other, best):
        return False
    # A label in a language that is not known here may say "without VAT" or "you save".
    if other.role is Role.PLAIN and other.prose > _BARE and tax_factor(other.amount, best.amount):
        return False
    if any(s.amount == best.amount + other.amount for s in scan.sightings):
        return False
    is_marked = _SELLING.index(other.role) < _SELLING.index(best.role)
    if is_marked:
        return True
    if best.role is Role.CURRENT or other.introduced or _is_a_ladder(best, other, scan):
        return False
    if best.amount in stated:
        # Two amounts with nothing else on their line are an old price and a new one.
        is_pair = gap == 0 and other.prose <= 1 and other.role is best.role
        return is_pair and not tax_factor(other.amount, best.amount)
    return gap <= 1 and other.prose <= 12


def _is_the_stressed_row(lower: Sighting, best: Sighting) -> bool:
    """In a table of prices, each with its label, the one to pay is in bold or comes last."""
    if not (lower.labelled and best.labelled) or lower.amount < best.amount * 3 / 10:
        return False
    if best.role is Role.CURRENT:
        return lower.role is Role.CURRENT and lower.line > best.line
    return lower.emphasised and not best.emphasised


def _is_a_ladder(top: Sighting, second: Sighting, scan: Scan) -> bool:
    """Prices that fall step by step are for larger and larger quantities."""
    step = second.line - top.line
    return any(
        s.role is second.role and s.line == second.line + step and s.amount < second.amount
        for s in scan.sightings
        if step and s.amount > second.amount / 2
    )


def _is_instalment_of(part: Sighting, whole: Sighting) -> bool:
    return part.role is Role.PLAIN and abs(3 * part.amount - whole.amount) < Decimal("0.03")


def _is_unmarked_list_price(higher: Sighting, price: Sighting, scan: Scan) -> bool:
    if higher.role not in _SELLING or price.role not in _SELLING:
        return False
    side_by_side = higher.line == price.line and higher.prose <= 12
    return side_by_side or _discount_is_shown(higher, price, scan)


def _discount_is_shown(higher: Sighting, lower: Sighting, scan: Scan) -> bool:
    """Whether a percentage or a saving nearby is the gap between the two."""
    gap = higher.amount - lower.amount
    if any(s.role is Role.SAVING and s.amount == gap for s in scan.sightings):
        return True
    first, last = sorted((higher.line, lower.line))
    nearby = " ".join(line.text[:80] for line in scan.lines[max(0, first - 1) : max(0, last + 2)])
    percents = (int(a or b) for a, b in _PERCENT.findall(nearby))
    return any(abs(percent - 100 * gap / higher.amount) <= 1 for percent in percents)
