"""A page as rows of text inside a tree of boxes, hidden panels included.

Plans are told apart by what encloses what, and the annual half of a billing switch is usually
hidden, so the visible lines alone are not enough.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.lines import Line, visible_lines
from pipeline_defs.extraction.plans.columns import column_count
from pipeline_defs.extraction.plans.fragments import (
    are_amount_and_cents,
    are_sign_and_number,
    is_amount,
)
from pipeline_defs.extraction.visibility import UNRENDERED_TAGS, Attributes, hides

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
# No walk towards the root goes further, so that a deeply nested page stays cheap.
_MAX_CLIMB = 40
_MAX_MARK_LENGTH = 400
_ICON_FONT = re.compile(r"material-(?:icons|symbols)")
_DIGIT = re.compile(r"\d")
_TERM_MARK = re.compile(r"month|annual|year")
_MAX_NODES_IN_CELL = 8


@dataclass(eq=False, slots=True)
class Box:
    """An element. It and all inside it have the numbers from `start` up to `stop`."""

    tag: str
    attributes: Attributes
    parent: "Box | None" = field(repr=False)
    start: int
    stop: int = 0
    hidden: bool = False
    # Its place among its parent's children.
    position: int = 0
    children: list["Box"] = field(default_factory=list, repr=False)

    @property
    def marks(self) -> str:
        """What the page's author calls the element: its classes, id and design-tool name."""
        get = self.attributes.get
        words = f"{get('class') or ''} {get('id') or ''} {get('data-framer-name') or ''}"
        return words[:_MAX_MARK_LENGTH].lower()

    def holds(self, other: "Box") -> bool:
        return self.start <= other.start < self.stop

    def lineage(self, limit: int = _MAX_CLIMB) -> Iterator["Box"]:
        """The box, then its ancestors below `<body>`."""
        box = self
        while limit and box.parent is not None:
            yield box
            box, limit = box.parent, limit - 1

    def parts(self, limit: int) -> list["Box"]:
        """The box, then the boxes inside it, outermost first."""
        parts = [self]
        for part in parts:
            parts += part.children[: limit - len(parts)]
        return parts

    def depth_in(self, outer: "Box") -> int:
        return sum(1 for box in self.lineage() if outer.holds(box))

    def is_styled_like(self, other: "Box") -> bool:
        """Whether the two share half their classes, or have none."""
        ours, theirs = (
            set((box.attributes.get("class") or "")[:_MAX_MARK_LENGTH].split())
            for box in (self, other)
        )
        return 2 * len(ours & theirs) >= min(len(ours), len(theirs)) and bool(ours) == bool(theirs)

    def is_set_like(self, other: "Box") -> bool:
        return self.tag == other.tag and self.is_styled_like(other)

    def shared_with(self, other: "Box") -> "Box":
        """The smallest box that holds both."""
        box = self
        while box.parent is not None and not box.holds(other):
            box = box.parent
        return box

    def widest_without(self, *others: "Box") -> "Box":
        """The largest box around this one that holds none of the others."""
        widest = self
        for box in self.lineage():
            if any(box.holds(other) for other in others):
                break
            widest = box
        return widest


@dataclass(frozen=True, slots=True)
class Run:
    """One text node's share of a row."""

    start: int
    text: str
    box: Box
    node: LexborNode


@dataclass(eq=False, slots=True)
class Row:
    """Text that a browser sets on one line."""

    text: str
    runs: list[Run]
    box: Box
    order: int
    index: int = 0

    def run_at(self, offset: int) -> Run:
        return self.runs[max(0, bisect_right(self.runs, offset, key=lambda run: run.start) - 1)]

    @property
    def heading_level(self) -> int | None:
        return next((int(box.tag[1]) for box in self.box.lineage(4) if box.tag in HEADINGS), None)


class Outline:
    """All the rows of a page, in the order of its source."""

    def __init__(self, body: LexborNode) -> None:
        self.boxes, places, hidden_roots = _walk(body)
        rows = [
            row
            for root in (body, *hidden_roots)
            for line in visible_lines(root)
            if (whole := _row_of(line, places))
            for row in _split_inline_cards(whole, places)
        ]
        rows.sort(key=lambda row: row.order)
        self.rows = _join_split_prices(rows)
        for index, row in enumerate(self.rows):
            row.index = index
        self._orders = [row.order for row in self.rows]

    def span(self, box: Box) -> range:
        """The indexes of the rows that begin inside a box."""
        return range(bisect_left(self._orders, box.start), bisect_left(self._orders, box.stop))

    def rows_in(self, box: Box, limit: int) -> list[Row]:
        return [self.rows[index] for index in self.span(box)[:limit]]

    def before(self, row: Row, limit: int) -> list[Row]:
        """The rows before this one, nearest first."""
        return self.rows[max(0, row.index - limit) : row.index][::-1]

    def after(self, row: Row, limit: int) -> list[Row]:
        return self.rows[row.index + 1 : row.index + 1 + limit]


def _walk(body: LexborNode) -> tuple[list[Box], dict[int, tuple[int, Box]], list[LexborNode]]:
    """Every box, each text node's number and box, and the elements that hide themselves."""
    box = Box("body", {}, None, 0)
    boxes = [box]
    places: dict[int, tuple[int, Box]] = {}
    hidden_roots: list[LexborNode] = []
    pending: list[LexborNode | None] = []
    node, count = body.first_child, 1
    while node is not None or pending:
        if node is None:
            box.stop = count
            _add_grid_lines(box)
            box, node = box.parent or box, pending.pop()
            continue
        tag = node.tag or ""
        if tag == "-text":
            places[node.mem_id] = count, box
        elif node.is_element_node and tag not in UNRENDERED_TAGS:
            attributes = node.attributes
            hides_itself = bool(attributes) and hides(attributes)
            if hides_itself and not box.hidden and not _DIGIT.search(node.text()):
                # With no figure it holds no price, but as an empty box it still fills a column.
                _add_box(Box(tag, attributes, box, count, count + 1, hidden=True), box)
                node, count = node.next, count + 1
                continue
            if hides_itself:
                hidden_roots.append(node)
            child = Box(tag, attributes, box, count, hidden=box.hidden or hides_itself)
            _add_box(child, box)
            boxes.append(child)
            pending.append(node.next)
            box, node, count = child, node.first_child, count + 1
            continue
        node, count = node.next, count + 1
    box.stop = count
    return boxes, places, hidden_roots


def _add_box(box: Box, parent: Box) -> None:
    box.position = len(parent.children)
    parent.children.append(box)


def _add_grid_lines(grid: Box) -> None:
    """Give a CSS grid of small cells the lines that a table would have."""
    cells = grid.children
    if len(cells) < 4 or grid.stop - grid.start > _MAX_NODES_IN_CELL * len(cells):
        return
    columns = column_count(grid.attributes, [(cell.tag, cell.attributes) for cell in cells])
    if columns < 2 or len(cells) % columns or len(cells) == columns:
        return
    grid.children = []
    for first in range(0, len(cells), columns):
        inside = cells[first : first + columns]
        line = Box("div", {}, grid, inside[0].start, inside[-1].stop, grid.hidden)
        _add_box(line, grid)
        for cell in inside:
            cell.parent = line
            _add_box(cell, line)


def _row_of(line: Line, places: dict[int, tuple[int, Box]]) -> Row | None:
    runs: list[Run] = []
    length = 0
    starts = [run.start for run in line.runs]
    for (_, node, _), start, end in zip(line.runs, starts, (*starts[1:], None), strict=True):
        # "Â " is what becomes of a no-break space that was encoded twice.
        box, text = places[node.mem_id][1], line.text[start:end].replace("Â ", " ")
        if not text or _ICON_FONT.search(box.attributes.get("class") or ""):
            continue
        if runs and _are_two_rates(runs[-1], text, box):
            text = f" · {text}"
        elif runs and _set_apart(runs[-1], text, box):
            text = f" {text}"
        runs.append(Run(length, text, box, node))
        length += len(text)
    return _row(runs, places) if runs else None


def _row(runs: list[Run], places: dict[int, tuple[int, Box]]) -> Row:
    if shift := runs[0].start:
        runs = [Run(run.start - shift, run.text, run.box, run.node) for run in runs]
    text = "".join(run.text for run in runs).rstrip()
    return Row(text, runs, runs[0].box.shared_with(runs[-1].box), places[runs[0].node.mem_id][0])


def _split_inline_cards(row: Row, places: dict[int, tuple[int, Box]]) -> list[Row]:
    """Part links or labels that each hold a name and a price: a style sheet makes them blocks."""
    if len(row.runs) < 4 or not _DIGIT.search(row.text):
        return [row]
    parts = [[row.runs[0]]]
    for previous, run in pairwise(row.runs):
        sides = previous.box.widest_without(run.box), run.box.widest_without(previous.box)
        is_edge = sides[0] is not sides[1] and all(
            side.tag in ("a", "label") and len(side.children) > 1 for side in sides
        )
        if is_edge and run.text.strip():
            text = run.text.lstrip()
            parts.append([Run(run.start + len(run.text) - len(text), text, run.box, run.node)])
        else:
            parts[-1].append(run)
    return [_row(runs, places) for runs in parts]


def _are_two_rates(previous: Run, text: str, box: Box) -> bool:
    """Whether touching digits are a monthly and an annual rate, of which one is shown."""
    is_touching = previous.text[-1].isdigit() and text[0].isdigit() and previous.box is not box
    return is_touching and previous.box.marks != box.marks and bool(_TERM_MARK.search(box.marks))


def _set_apart(previous: Run, text: str, box: Box) -> bool:
    """Whether two touching elements are separate words, which a style sheet spaces out."""
    left = previous.text
    if previous.box is box or not (left[-1].isalnum() and text[0].isalnum()):
        return False
    # Animated text gives each character an element.
    return not (left[-1].isdigit() and text[0].isdigit()) and len(left) + len(text.strip()) > 2


def _join_split_prices(rows: list[Row]) -> list[Row]:
    """Join a currency sign, its number and its cents where each has a block of its own."""
    joined = rows[:1]
    has_its_sign = False
    for row in rows[1:]:
        first = joined[-1]
        # In "$5", "USD", "1 user", the code belongs to the amount before it.
        has_its_sign |= first.text.isalpha() and len(joined) > 1 and is_amount(joined[-2].text)
        is_cents = are_amount_and_cents(first.text, row.text) and _is_near(
            first.runs[-1].box, row, 2
        )
        has_its_sign = (
            not has_its_sign
            and are_sign_and_number(first.text, row.text)
            and _is_near(first.box, row, 5)
        )
        if not has_its_sign and not is_cents:
            joined.append(row)
            continue
        first.text += "." if is_cents and row.text.isdigit() else ""
        shift = len(first.text)
        first.runs += [Run(run.start + shift, run.text, run.box, run.node) for run in row.runs]
        first.text += row.text
        first.box = first.box.shared_with(row.box)
    return joined


def _is_near(box: Box, row: Row, levels: int) -> bool:
    return box.hidden == row.box.hidden and any(b.holds(row.box) for b in box.lineage(levels))
