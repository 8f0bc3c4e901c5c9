"""A page's visible text, line by line, with the way back from a character to its node."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from pipeline_defs.extraction.visibility import UNRENDERED_TAGS, hides

_INLINE_TAGS = frozenset(
    {"a", "abbr", "b", "bdi", "bdo", "big", "code", "data", "del", "em", "font", "i", "ins"}
    | {"label", "link", "mark", "meta", "nobr", "s", "small", "span", "strike", "strong", "sub"}
    | {"sup", "time", "u", "var", "wbr"}
)
_CENTS = re.compile(r"[.,]? ?\d\d(?: ?[^\w\s%.,/:-]| ?[^\W\d]{2,3}\.?)?")
_WHOLE_AMOUNT_AT_END = re.compile(r"(?<![\d.,])\d{1,6}(?:[.,' ]\d{3})* ?[.,]? ?$")
_CENTS_CLASS = re.compile(r"cent(?!er|r)|decimal|fraction|penny|pence|minor|sup", re.IGNORECASE)
_EXCERPT_LENGTH = 160


class Line(NamedTuple):
    """Text that a browser sets on one line, with white space collapsed."""

    text: str
    nodes: tuple[LexborNode, ...]
    starts: tuple[int, ...]

    def node_at(self, offset: int) -> LexborNode:
        """The text node that holds the character at this offset."""
        return self.nodes[max(0, bisect_right(self.starts, offset) - 1)]


def visible_text(root: LexborNode) -> str:
    """The text shown inside an element, one line for each block, with split cents joined."""
    return "\n".join(line.text for line in visible_lines(root))


def visible_lines(root: LexborNode, start: LexborNode | None = None) -> Iterator[Line]:
    """The lines inside `root`, from `start` on. Lazy, so a caller pays only for what it reads.

    `root` and the ancestors of `start` are taken as shown, whatever their attributes say.
    """
    pieces: list[str] = []
    nodes: list[LexborNode] = []
    for node, text, new_block, spaced in _text_nodes(root, start):
        if pieces:
            if len(text) < 9 and _are_cents(text, node, pieces, nodes[-1], new_block or spaced):
                mark = text[0] if text[0] in ".," else "," if pieces[-1][-1] == "," else "."
                pieces[-1] = pieces[-1].rstrip("., ")
                text = mark + text.lstrip("., ")
            elif new_block:
                yield _line(pieces, nodes)
                pieces, nodes = [], []
            elif text[0].isdigit() and pieces[-1][-1:].isdigit():
                pieces[-1] += _between_numbers(nodes[-1], node, pieces[-1], text, spaced)
            elif spaced:
                pieces[-1] += " "
        pieces.append(text)
        nodes.append(node)
    if pieces:
        yield _line(pieces, nodes)


def excerpt(text: str, start: int = 0, end: int = 0) -> str:
    """A short single-line quotation around `text[start:end]`, fit to be stored."""
    begin = max(0, start - max(0, _EXCERPT_LENGTH - (end - start)) // 2)
    return tidy(text[begin : begin + _EXCERPT_LENGTH])


def tidy(text: str) -> str:
    """Collapse white space, and drop the NULs and lone surrogates that Postgres refuses."""
    return " ".join(text.replace("\x00", "").encode(errors="ignore").decode().split())


def _line(pieces: list[str], nodes: list[LexborNode]) -> Line:
    if len(pieces) == 1:
        return Line(pieces[0], (nodes[0],), (0,))
    starts, length = [], 0
    for piece in pieces:
        starts.append(length)
        length += len(piece)
    return Line("".join(pieces), tuple(nodes), tuple(starts))


def _between_numbers(
    before: LexborNode, after: LexborNode, left: str, right: str, spaced: bool
) -> str:
    """Digits in neighbouring elements are two numbers, unless each digit has an element."""
    if not spaced and (len(left) == len(right) == 1 or _same_parent(before, after)):
        return ""
    return " · "


def _same_parent(first: LexborNode, second: LexborNode) -> bool:
    one, other = first.parent, second.parent
    return one is not None and other is not None and one.mem_id == other.mem_id


def _are_cents(
    text: str, node: LexborNode, pieces: list[str], previous: LexborNode, apart: bool
) -> bool:
    """Whether this text is the "50" of `68<sup>50</sup>`."""
    if not _CENTS.fullmatch(text):
        return False
    before = "".join(pieces[-3:])[-24:]
    if not _WHOLE_AMOUNT_AT_END.search(before):
        return False
    if text[0] in ".," or before[-1] in ".,":
        return text[0] in ".," or not _same_parent(previous, node)
    element = node.parent
    if element is None or _same_parent(previous, node):
        return False
    if element.tag == "sup" or _CENTS_CLASS.search(element.attributes.get("class") or ""):
        return True
    return not apart and not text[-1].isalpha()


def _text_nodes(
    root: LexborNode, start: LexborNode | None
) -> Iterator[tuple[LexborNode, str, bool, bool]]:
    """Each shown text node, its text, and whether a block's edge or a space comes before it."""
    # What to visit after each open element, and whether that element is a block.
    pending: list[tuple[LexborNode | None, bool]] = []
    ancestor = start.parent if start is not None and start.mem_id != root.mem_id else None
    while ancestor is not None and ancestor.mem_id != root.mem_id:
        pending.append((ancestor.next, ancestor.tag not in _INLINE_TAGS))
        ancestor = ancestor.parent
    pending.reverse()
    node = root.first_child if start is None or start.mem_id == root.mem_id else start
    new_block = spaced = False
    while True:
        while node is None:
            if not pending:
                return
            node, was_block = pending.pop()
            new_block = new_block or was_block
        tag = node.tag
        if tag == "-text":
            raw = node.text_content or ""
            if raw and not raw.isspace():
                yield node, " ".join(raw.split()), new_block, spaced or raw[0].isspace()
                new_block, spaced = False, raw[-1].isspace()
            else:
                spaced = True
        elif node.is_element_node and tag not in UNRENDERED_TAGS:
            child = node.first_child
            is_block = tag not in _INLINE_TAGS
            if child is None:
                new_block = new_block or is_block
            elif not hides(node.attributes):
                new_block = new_block or is_block
                pending.append((node.next, is_block))
                node = child
                continue
        node = node.next
