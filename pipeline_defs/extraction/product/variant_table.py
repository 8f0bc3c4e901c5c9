"""Reads a table that has one of the product's variants in each row, and no markup to say so."""

from pipeline_defs.extraction.currencies import PageLocale
from pipeline_defs.extraction.lexicon import anywhere, has_stem, stems
from pipeline_defs.extraction.lines import Box, Line, PageText
from pipeline_defs.extraction.markup.values import MAX_OFFERS, Variant, full_name, text_of
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.offers import Method, Offer
from pipeline_defs.extraction.product.buy_box import BuyBox, availability_in
from pipeline_defs.extraction.product.roles import PriceRole, Surroundings, role_of
from pipeline_defs.extraction.text import excerpt
from pipeline_defs.extraction.visibility import is_struck

# A cell's shown lines, under its column's heading in lower case.
_Cell = tuple[str, list[Line]]
_MAX_CELL_LINES = 6
_MAX_COLUMNS = 12
_LINES_BELOW_A_RANGE = 30
_CHARGES = (
    PriceRole.CHARGE,
    PriceRole.SAVING,
    PriceRole.INSTALMENT,
    PriceRole.MEMBERS,
    PriceRole.CHOICE,
    PriceRole.NET,
)


def read_variant_table(box: BuyBox, name: str | None) -> tuple[Variant, ...]:
    """The rows of the buy box's first table of prices, if each names a different option."""
    if box.price and box.price.starting_at:
        box.scan.read_to(box.price.mention.line + _LINES_BELOW_A_RANGE)
    own = (s.box for s in box.scan.mentions if s.role is not PriceRole.OTHER_PRODUCT)
    table = next((b for inner in own for b in inner.lineage(8) if b.tag == "table"), None)
    # A table that holds the product's name too is the page's layout.
    if table is None or box.scan.inspector.holds_heading(table):
        return ()
    page, locale = PageText(table.node), box.scan.document.locale

    def shown(cell: Box) -> list[Line]:
        return [line for line in page.lines_in(cell, _MAX_CELL_LINES) if not line.hidden]

    rows = [list(map(shown, row.children[:_MAX_COLUMNS])) for row in page.boxes if row.tag == "tr"]
    heads = [_text(cell).lower() for cell in rows[0]] if rows else []
    if any(find_money(head, locale) for head in heads):
        heads = [""] * len(heads)
    cells = (list(zip(heads, row, strict=False)) for row in rows[:MAX_OFFERS])
    offers = [offer for row in cells if (offer := _offer(row, name, locale))]
    is_distinct = len({offer.name for offer in offers}) == len(offers) > 1
    return tuple(Variant(offer=offer) for offer in offers) if is_distinct else ()


def _offer(row: list[_Cell], name: str | None, locale: PageLocale) -> Offer | None:
    """The row's first price, named by the cells before it."""
    amounts = [
        (column, money, _role(head, line, money.start, money.end))
        for column, (head, lines) in enumerate(row)
        for line in lines
        for money in find_money(line.text, locale)
    ]
    selling = [entry for entry in amounts if entry[2] in (PriceRole.PLAIN, PriceRole.CURRENT)]
    selling = selling or [
        entry for entry in amounts if entry[2] in (PriceRole.REGULAR, PriceRole.NET)
    ]
    if not selling or not selling[0][1].amount:
        return None
    price, labels = selling[0][1], row[: amounts[0][0]]
    skus = [_text(lines) for head, lines in row if stems("shops.sku").match(head)]
    option = " / ".join(filter(None, (_text(c) for _, c in labels if _text(c) not in skus)))
    if not (option or skus) or any(map(_is_no_option, labels)):
        return None
    former = (
        money.amount for _, money, role in amounts if role in (PriceRole.STRUCK, PriceRole.REGULAR)
    )
    lines = [line for _, cell in row for line in cell]
    return Offer(
        name=text_of(full_name(name, option or skus[0])),
        sku=text_of(skus),
        amount=price.amount,
        currency=price.currency,
        list_amount=next((amount for amount in former if amount > price.amount), None),
        availability=availability_in(lines),
        method=Method.BUY_BOX,
        evidence=excerpt(_text(lines)),
    )


def _role(head: str, line: Line, start: int, end: int) -> PriceRole:
    before, after = line.text[max(0, start - 45) : start].lower(), line.text[end : end + 40].lower()
    return role_of(before or head, after, Surroundings(struck=is_struck(line.run_at(start).node)))


def _is_no_option(cell: _Cell) -> bool:
    """A quantity, a seller or a label such as "You save" makes no variant."""
    head, text = cell[0], _text(cell[1]).lower()
    is_label = text.endswith(":") or has_stem("shops.price", text)
    is_ladder = stems("shops.other-column").match(head) or anywhere("shops.quantities").match(text)
    return bool(is_label or is_ladder or role_of(text[-45:], "", Surroundings()) in _CHARGES)


def _text(lines: list[Line]) -> str:
    return " ".join(line.text for line in lines)
