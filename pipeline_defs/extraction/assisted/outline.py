"""Writes a whole page as the numbered lines of text that are sent to Gemini."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lines import Box, Line
from pipeline_defs.extraction.markup.schema_org import read_json_ld
from pipeline_defs.extraction.pricing.candidates import Candidate, Origin
from pipeline_defs.extraction.pricing.prices import Prices, prices_of
from pipeline_defs.extraction.pricing.switches import clicked_term, panel_term
from pipeline_defs.extraction.text import tidy

LEGEND = (
    "Each line of the page starts with its number. '#' marks a heading, ' | ' parts the cells of "
    "a table row, '~~' encloses a struck amount, and '…' stands for text that was cut. Notes in "
    "square brackets are not the page's words. '[hidden]' text is not shown when the page opens, "
    "as on the other side of a switch or in another tab. '[attribute ...]' is an amount that a "
    "script may put on that line, and '[markup ...]' one that the page declares to search engines."
)
# About 20,000 tokens of English.
MAX_LENGTH = 80_000
_MAX_STRETCH = 1_200
_MAX_DECLARED = 12
_MAX_LINES_IN_ROW = 60


def outline_of(document: Document) -> str:
    """The page as `LEGEND` describes it. Past the limit, lines far from any amount are cut."""
    prices = prices_of(document)
    by_line = defaultdict(list)
    for candidate in prices.candidates:
        by_line[candidate.line.index].append(candidate)
    notes = {s.line.index: f" [opens on: {s.chosen}]" for s in prices.switches.all if s.chosen}
    pieces, previous = [], None
    for line in prices.page.lines:
        text = tidy(_marked(line, by_line.get(line.index, [])) + notes.get(line.index, ""))
        pieces.append(f"{_opening(previous, line)}{text}"[:MAX_LENGTH])
        previous = line
    head = "\n".join([f"Title: {document.title or ''}", *_declared(document)])
    kept = _nearest_to_amounts(prices, pieces, MAX_LENGTH - len(head))
    return head + "".join(
        pieces[index] if index in kept else "\n…" * (index - 1 in kept)
        for index in range(len(pieces))
    )


def shows_money(document: Document) -> bool:
    """Whether there is anything to ask the model about."""
    return any(each.is_money for each in prices_of(document).candidates)


def _opening(previous: Line | None, line: Line) -> str:
    """The line's number or, within a table's row, a bar for each cell that it has moved on."""
    before, cell = previous and _cell_of(previous), _cell_of(line)
    if cell is None or cell.parent is None:
        return f"\n{line.index} "
    place = cell.parent.children.index(cell)
    if before and before.parent is cell.parent:
        return " | " * (place - cell.parent.children.index(before)) or " ; "
    return f"\n{line.index} " + "| " * place


def _cell_of(line: Line) -> Box | None:
    """The table cell of a line. A row that holds whole cards is layout, and does not count."""
    cell = next((box for box in line.box.lineage(8) if box.tag in ("td", "th")), None)
    row = cell and cell.parent
    return cell if row and max(len(row.span), len(row.children)) <= _MAX_LINES_IN_ROW else None


def _marked(line: Line, candidates: list[Candidate]) -> str:
    pieces, position = ["[hidden] " * line.hidden, "#" * line.heading_level, " "], 0
    for price in (each for each in candidates if each.is_written):
        amount = line.text[price.start : price.end]
        pieces.append(_shortened(line.text[position : price.start]))
        pieces.append(f"~~{amount}~~" if price.is_struck else amount)
        position = price.end
    pieces.append(_shortened(line.text[position:]))
    unwritten = (each for each in candidates if each.is_money and not each.is_written)
    pieces += (f" [{each.origin}{each.before[:60]}: {each.amount:f}]" for each in unwritten)
    boxes = [price.box for price in candidates if price.is_written]
    # An attribute that holds the other term's amount says nothing of the one that is shown.
    is_scripted = any(each.origin is Origin.ATTRIBUTE for each in candidates)
    if side := clicked_term(boxes[0]) if boxes else None:
        pieces.append(f" [with the switch on: {side}]")
    elif not is_scripted and (named := dict.fromkeys(filter(None, map(panel_term, boxes)))):
        pieces.append(f" [in an element named: {' / '.join(named)}]")
    return "".join(pieces)


def _shortened(text: str) -> str:
    half = _MAX_STRETCH // 2
    return text if len(text) <= _MAX_STRETCH else f"{text[:half]} … {text[-half:]}"


def _declared(document: Document) -> Iterator[str]:
    """What JSON-LD says of the page's product, which helps to tell its price from others."""
    for product in [p for p in read_json_ld(document) if p.offers and not p.listed][:1]:
        for offer in product.offers[:_MAX_DECLARED]:
            name = (offer.name or product.name or "")[:80]
            yield tidy(f"[markup {name}: {offer.amount} {offer.currency or ''}]")


def _nearest_to_amounts(prices: Prices, pieces: list[str], room: int) -> set[int]:
    priced = [each.line.index for each in prices.candidates if each.is_money]

    def distance(index: int) -> int:
        place = bisect_left(priced, index)
        return min((abs(index - near) for near in priced[max(0, place - 1) : place + 1]), default=0)

    kept = set()
    for index in sorted(range(len(pieces)), key=distance):
        if (cost := len(pieces[index]) + len("\n…")) <= room:
            kept.add(index)
            room -= cost
    return kept
