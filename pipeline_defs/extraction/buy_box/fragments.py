"""Puts together a price whose sign, units and cents each have a block of their own."""

import re
from collections.abc import Iterable, Iterator

from pipeline_defs.extraction.currencies import SIGNS
from pipeline_defs.extraction.text import Line

_NUMBER = re.compile(r"\d[\d.,' ]{0,14}[-–]?")
_SIGNED_UNITS = re.compile(r"[$£€] ?\d[\d,.]{0,7}")
_CENTS = re.compile(r"\d\d(?: ?(?:€|zł|kr|lei))?")
_ANY_NUMBER = re.compile("|".join(p.pattern for p in (_NUMBER, _SIGNED_UNITS, _CENTS)))
_HAS_CENTS = re.compile(r"[.,]\d\d?$")
_LEADING_SIGNS = frozenset({"$", "£", "¥", "￥", "₹", "R$", "US$", "Rs.", "Rp", "CHF", "RM"})


def join_fragments(lines: Iterable[Line]) -> Iterator[Line]:
    """The same lines, except that the pieces of one price become one line."""
    run: list[Line] = []
    for line in lines:
        if len(run) < 12 and len(line.text) < 17 and _is_fragment(line.text):
            run.append(line)
            continue
        if run:
            yield from _assemble(run)
            run = []
        yield line
    yield from _assemble(run)


def _is_fragment(text: str) -> bool:
    return text in SIGNS or _ANY_NUMBER.fullmatch(text) is not None


def _assemble(run: list[Line]) -> list[Line]:
    if len(run) < 2:
        return run
    numbers: list[Line] = []
    for line in run:
        if numbers and _are_units_and_cents(numbers[-1], line):
            units = numbers.pop()
            line = _joined(units, "" if units.text[-1] in ".," else ".", line)
        numbers.append(line)

    joined: list[Line] = []
    while numbers:
        line = numbers.pop(0)
        if line.text in SIGNS:
            has_before = bool(joined and _NUMBER.fullmatch(joined[-1].text))
            has_after = bool(numbers and _NUMBER.fullmatch(numbers[0].text))
            if has_after and (line.text in _LEADING_SIGNS or not has_before):
                line = _joined(line, "", numbers.pop(0))
            elif has_before:
                line = _joined(joined.pop(), " ", line)
        joined.append(line)
    return joined


def _are_units_and_cents(units: Line, cents: Line) -> bool:
    if not _CENTS.fullmatch(cents.text) or _HAS_CENTS.search(units.text):
        return False
    if not (_NUMBER.fullmatch(units.text) or _SIGNED_UNITS.fullmatch(units.text)):
        return False
    element = cents.nodes[0].parent
    wrapper = element.parent if element is not None else None
    return wrapper is not None and "price" in (wrapper.attributes.get("class") or "").lower()


def _joined(left: Line, glue: str, right: Line) -> Line:
    shift = len(left.text) + len(glue)
    starts = (*left.starts, *(start + shift for start in right.starts))
    return Line(left.text + glue + right.text, left.nodes + right.nodes, starts)
