"""Turns parsed HTML into the lines of text that a browser would show, in a tree of boxes.

`visible_lines` is lazy and can start anywhere, so a product page pays only for the lines around its
heading. `PageText` holds all lines of a page, hidden ones included.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.currencies import SIGNS
from pipeline_defs.extraction.visibility import UNRENDERED_TAGS, Attributes, hides

_INLINE_TAGS = frozenset(
    {"a", "abbr", "b", "bdi", "bdo", "big", "code", "data", "del", "em", "font", "i", "ins"}
    | {"label", "link", "mark", "meta", "nobr", "s", "small", "span", "strike", "strong", "sub"}
    | {"sup", "time", "u", "var", "wbr"}
)
HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
_CENTS = re.compile(r"[.,]? ?\d\d(?: ?[^\w\s%.,/:-]| ?[^\W\d]{2,3}\.?)?")
_WHOLE_AMOUNT_AT_END = re.compile(r"(?<![\d.,])\d{1,6}(?:[.,' ]\d{3})* ?[.,]? ?$")
_CENTS_CLASS = re.compile(r"cent(?!er|r)|decimal|fraction|penny|pence|minor|sup", re.IGNORECASE)
_NUMBER = re.compile(r"\d[\d.,' ]{0,14}[-–]?")
_SIGNED_UNITS = re.compile(r"[$£€] ?\d[\d,.]{0,7}")
_SIGN_AND_TERMS = re.compile(r"([^\s/\d]{1,4})(?: ?/| \D|$)")
_LEADING_SIGNS = frozenset({"$", "£", "¥", "￥", "₹", "R$", "US$", "Rs.", "Rp", "CHF", "RM"})
_MAX_FRAGMENT_LENGTH = 24
_FRAGMENT_LEVELS = 5
_MAX_MARKS_LENGTH = 400
_START = attrgetter("start")
LINE_INDEX = attrgetter("index")


@dataclass(eq=False, slots=True)
class Box:
    """An element. Its `children` and the `span` of its lines are set only within a `PageText`."""

    node: LexborNode = field(repr=False)
    tag: str
    attributes: Attributes
    parent: "Box | None" = field(repr=False)
    depth: int = 0
    hidden: bool = False
    children: list["Box"] = field(default_factory=list, repr=False)
    span: range = range(0)
    # Caches of the properties below, which are read many times for each box.
    _style: Hashable = None
    _marks: str | None = None

    @property
    def style(self) -> Hashable:
        """A key that is equal for elements that come from one place in a template."""
        if self._style is None:
            parent = self.parent or self
            own, outer = (_first_class(box.attributes.get("class")) for box in (self, parent))
            # With no class to go by, only the depth tells one paragraph from another.
            self._style = self.tag, own, parent.tag, 0 if own else (outer, self.depth)
        return self._style

    @property
    def marks(self) -> str:
        """The names that the author gave the element: classes, id and Framer name, lower-cased."""
        if self._marks is None:
            get = self.attributes.get
            names = f"{get('class') or ''} {get('id') or ''} {get('data-framer-name') or ''}"
            self._marks = names[:_MAX_MARKS_LENGTH].lower()
        return self._marks

    def lineage(self, limit: int = 40) -> Iterator["Box"]:
        """The box, then its ancestors below the root."""
        box = self
        while limit and box.parent is not None:
            yield box
            box, limit = box.parent, limit - 1

    def shared_with(self, other: "Box") -> "Box":
        """The smallest box that holds both."""
        box = self
        while box is not other:
            if box.depth < other.depth:
                box, other = other, box
            assert box.parent is not None, "the boxes of one walk have one root"
            box = box.parent
        return box

    def is_within(self, tags: Container[str], levels: int) -> bool:
        """Whether it, or one of its nearest ancestors, has one of the tags."""
        return any(box.tag in tags for box in self.lineage(levels))

    def holds(self, other: "Box") -> bool:
        return self.depth <= other.depth and self.shared_with(other) is self


class TextRun(NamedTuple):
    """The part of a line that comes from one text node."""

    start: int
    node: LexborNode
    box: Box


@dataclass(eq=False, slots=True)
class Line:
    """Text that a browser sets on one line, with white space collapsed."""

    text: str
    runs: list[TextRun]
    # Its place in a `PageText`.
    index: int = 0

    @property
    def hidden(self) -> bool:
        return self.runs[0].box.hidden

    @property
    def box(self) -> Box:
        """The smallest box that holds all of it."""
        return self.runs[0].box.shared_with(self.runs[-1].box)

    @property
    def heading_level(self) -> int:
        """0 for a line that is in no heading."""
        levels = (HEADING_LEVELS.get(box.tag) for box in self.runs[0].box.lineage(4))
        return next(filter(None, levels), 0)

    def run_at(self, offset: int) -> TextRun:
        """The run that holds the character at this offset."""
        return self.runs[max(0, bisect_right(self.runs, offset, key=_START) - 1)]

    def pieces(self) -> Iterator[tuple[TextRun, str]]:
        """Each run with its text."""
        ends = [*(run.start for run in self.runs[1:]), len(self.text)]
        return ((run, self.text[run.start : end]) for run, end in zip(self.runs, ends, strict=True))


def visible_lines(root: LexborNode, start: LexborNode | None = None) -> Iterator[Line]:
    """The lines shown inside `root`, from `start` on.

    `root` and the ancestors of `start` are taken as shown, whatever their attributes say.
    """
    return _joined(_lines(_text_nodes(Box(root, root.tag or "", {}, None), start, is_whole=False)))


def box_of(element: LexborNode, root: LexborNode) -> Box:
    """The box of an element that was found by a search rather than by a walk."""
    around = _box_around(element, Box(root, root.tag or "", {}, None))
    return Box(element, element.tag or "", element.attributes, around, around.depth + 1)


@dataclass(slots=True)
class _Text:
    """A text node that is not blank, with its white space collapsed."""

    node: LexborNode
    box: Box
    text: str
    starts_line: bool
    is_spaced: bool

    @property
    def looks_like_cents(self) -> bool:
        return len(self.text) <= 8 and _CENTS.fullmatch(self.text) is not None


def _text_nodes(box: Box, start: LexborNode | None, is_whole: bool) -> Iterator[_Text]:
    """Walk the text nodes under a box, from `start` on.

    With `is_whole`, hidden elements are entered too, and each box is given its children.
    """
    node = box.node.first_child
    if start is not None and start.mem_id != box.node.mem_id:
        box, node = _box_around(start, box), start
    # Whether a block's edge was passed since the last shown text, and since the last hidden text.
    edges, spaced = [False, False], False
    while node is not None or box.parent is not None:
        if node is None:
            edges[box.hidden] |= box.tag not in _INLINE_TAGS
            node, box = box.node.next, box.parent or box
            continue
        tag = node.tag or ""
        if tag == "-text":
            # "Â" is what encoding a no-break space twice leaves before it.
            raw = (node.text_content or "").replace("Â\xa0", " ")
            if text := " ".join(raw.split()):
                yield _Text(node, box, text, edges[box.hidden], spaced or raw[0].isspace())
                edges[box.hidden] = False
            spaced = not text or raw[-1].isspace()
        elif node.is_element_node and tag not in UNRENDERED_TAGS:
            child = node.first_child
            attributes = node.attributes if is_whole or child is not None else {}
            hides_itself = bool(attributes) and hides(attributes)
            hidden = box.hidden or hides_itself
            edges[hidden] |= hides_itself or tag not in _INLINE_TAGS
            if is_whole or not (hidden or child is None):
                inner = Box(node, tag, attributes, box, box.depth + 1, hidden)
                if is_whole:
                    box.children.append(inner)
                node, box = child, inner
                continue
        node = node.next


def _box_around(node: LexborNode, root: Box) -> Box:
    ancestors = []
    ancestor = node.parent
    while ancestor is not None and ancestor.mem_id != root.node.mem_id:
        ancestors.append(ancestor)
        ancestor = ancestor.parent
    box = root
    for ancestor in reversed(ancestors):
        box = Box(ancestor, ancestor.tag or "", ancestor.attributes, box, box.depth + 1)
    return box


def _lines(texts: Iterator[_Text]) -> Iterator[Line]:
    """Group text nodes into lines. Hidden text gets its own line, after the one it interrupts."""
    shown: list[_Text] = []
    hidden: list[list[_Text]] = []
    for text in texts:
        if text.box.hidden:
            if not hidden or _breaks(hidden[-1], text):
                hidden.append([])
            hidden[-1].append(text)
        elif shown and not _breaks(shown, text):
            shown.append(text)
        else:
            yield from map(_line, filter(None, (shown, *hidden)))
            shown, hidden = [text], []
    yield from map(_line, filter(None, (shown, *hidden)))


def _breaks(line: list[_Text], text: _Text) -> bool:
    """Whether this text starts a new line. Cents in a block of their own do not."""
    if not (text.starts_line and text.looks_like_cents):
        return text.starts_line
    return not _are_cents("".join(t.text for t in line[-3:]), line[-1], text)


def _line(texts: list[_Text]) -> Line:
    first = texts[0]
    if len(texts) == 1:
        return Line(first.text, [TextRun(0, first.node, first.box)])
    pieces = [first.text]
    for previous, text in pairwise(texts):
        if text.looks_like_cents and _are_cents("".join(pieces[-3:]), previous, text):
            mark = text.text[0] if text.text[0] in ".," else "," if pieces[-1][-1] == "," else "."
            pieces[-1] = pieces[-1].rstrip("., ")
            pieces.append(mark + text.text.lstrip("., "))
        else:
            pieces[-1] += _gap(previous, text)
            pieces.append(text.text)
    runs, length = [], 0
    for text, piece in zip(texts, pieces, strict=True):
        runs.append(TextRun(length, text.node, text.box))
        length += len(piece)
    return Line("".join(pieces), runs)


def _gap(left: _Text, right: _Text) -> str:
    """The separator between two texts of a line. CSS often spaces out elements that touch."""
    # Animated text gives each character an element.
    is_one_word = left.box is right.box or len(left.text) == len(right.text) == 1
    if left.text[-1].isdigit() and right.text[0].isdigit():
        return "" if is_one_word and not right.is_spaced else " · "
    are_words = left.text[-1].isalnum() and right.text[0].isalnum() and right.text not in ("k", "K")
    return " " if right.is_spaced or (are_words and not is_one_word) else ""


def _are_cents(before: str, previous: _Text, text: _Text) -> bool:
    """Whether this text is the "50" of `68<sup>50</sup>`."""
    if not _WHOLE_AMOUNT_AT_END.search(before[-24:]):
        return False
    if text.text[0] in ".," or previous.box is text.box:
        return text.text[0] in ".,"
    if before[-1] in ".," or text.box.tag == "sup" or _CENTS_CLASS.search(text.box.marks):
        return True
    # Two elements that are named for billing terms hold two rates, of which one is shown.
    if any(word in text.box.marks for word in ("month", "year", "annual")):
        return False
    if text.starts_line:
        wrapper = text.box.parent
        is_amount = _NUMBER.fullmatch(previous.text) or _SIGNED_UNITS.fullmatch(previous.text)
        is_beside = wrapper is not None and wrapper is previous.box.parent
        is_marked = wrapper is not None and (
            "price" in wrapper.marks or getattr(wrapper.node.first_child, "text", str)() in SIGNS
        )
        return bool(is_amount and is_beside and is_marked)
    return not (text.is_spaced or text.text[-1].isalpha())


def _joined(lines: Iterator[Line]) -> Iterator[Line]:
    """The same lines, except that a currency sign on a line of its own joins its number."""
    held: list[Line] = []
    for line in lines:
        if len(line.text) <= _MAX_FRAGMENT_LENGTH and len(held) < 12 and _is_fragment(line.text):
            held.append(line)
        elif held:
            yield from _with_signs_joined([*held, line])
            held = []
        else:
            yield line
    yield from _with_signs_joined(held)


def _is_fragment(text: str) -> bool:
    return text.rpartition(" ")[2] in SIGNS or _NUMBER.fullmatch(text) is not None


def _with_signs_joined(lines: list[Line]) -> list[Line]:
    joined: list[Line] = []
    while lines:
        line = lines.pop(0)
        sign = _SIGN_AND_TERMS.match(line.text)
        follows = bool(sign and sign[1] in SIGNS and joined and _NUMBER.fullmatch(joined[-1].text))
        last_word = line.text.rpartition(" ")[2]
        leads = last_word in SIGNS and not any(map(str.isdigit, line.text))
        leads = leads and bool(lines) and lines[0].text[0].isdigit() and _are_near(line, lines[0])
        # In "$5", "USD", "1 user", the code belongs to the amount before it.
        is_code = last_word.isalpha() and bool(joined) and joined[-1].text[-1].isdigit()
        if leads and (last_word in _LEADING_SIGNS or not (follows or is_code)):
            line = _concatenated(line, "", lines.pop(0))
        elif follows and _are_near(joined[-1], line):
            line = _concatenated(joined.pop(), " ", line)
        joined.append(line)
    return joined


def _are_near(first: Line, second: Line) -> bool:
    one, other = first.runs[-1].box, second.runs[0].box
    shared = one.shared_with(other)
    is_close = one.depth - shared.depth <= _FRAGMENT_LEVELS
    return is_close and one.hidden == other.hidden and shared.tag not in ("table", "tbody")


def _concatenated(left: Line, gap: str, right: Line) -> Line:
    shift = len(left.text) + len(gap)
    moved = [run._replace(start=run.start + shift) for run in right.runs]
    return Line(left.text + gap + right.text, left.runs + moved)


class PageText:
    """All lines and boxes of a page. Building it costs several times as much as parsing."""

    def __init__(self, body: LexborNode) -> None:
        self.root = Box(body, "body", {}, None)
        # Hidden lines too, since one side of a billing switch is hidden.
        self.lines = list(_joined(_lines(_text_nodes(self.root, None, is_whole=True))))
        # Each box comes before those inside it.
        self.boxes = [self.root]
        for box in self.boxes:
            self.boxes += box.children
        for index, line in enumerate(self.lines):
            line.index = index
            for run in line.runs:
                _cover(run.box, range(index, index + 1))
        for box in reversed(self.boxes):
            if box.span and box.parent is not None:
                _cover(box.parent, box.span)
        self.headings = [line for line in self.lines if line.heading_level]

    def lines_in(self, box: Box, limit: int) -> list[Line]:
        return self.lines[box.span.start : min(box.span.stop, box.span.start + limit)]

    def before(self, line: Line, limit: int) -> list[Line]:
        """The lines before this one, nearest first."""
        return self.lines[max(0, line.index - limit) : line.index][::-1]

    def after(self, line: Line, limit: int) -> list[Line]:
        return self.lines[line.index + 1 : line.index + 1 + limit]

    def headings_before(self, line: Line, limit: int) -> list[Line]:
        """Nearest first."""
        place = bisect_left(self.headings, line.index, key=LINE_INDEX)
        return self.headings[max(0, place - limit) : place][::-1]


def _cover(box: Box, span: range) -> None:
    """Extend a box's span to include these lines."""
    known = box.span or span
    box.span = range(min(known.start, span.start), max(known.stop, span.stop))


@lru_cache(maxsize=4096)
def _first_class(classes: str | None) -> str:
    """The first class, without the number that site builders append for each element."""
    first = (classes or "")[:80].split()[:1]
    return "".join(first).rstrip("0123456789-")
