"""Finds the pieces of text that could name a price."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from pipeline_defs.extraction.candidates import Candidate
from pipeline_defs.extraction.lexicon import any_of
from pipeline_defs.extraction.lines import Box, Line

_MAX_LENGTH = 110
_MAX_RUNS = 6
_MAX_AMOUNTS = 8
_SEPARATOR = re.compile(r"[:：](?!\d)| [-–—|·•=] | ?[(（]|[.!?] ")
_LEADING = re.compile(
    r"(?:/ ?[a-z]+ (?=[A-Z])|[\W_]*\d{1,2}[.)] ?(?=[^\W\d])"
    r"|[^\w(\[¿]+|(?:and|or|for|the) (?=[A-Z\d]))*"
)
_TRAILING = re.compile(
    rf"(?:(?<=\s)(?:{any_of('terms.starting')}|{any_of('plans.lead-in')})\b|[^\w)\]）+%])+$"
)
_CAPITALISED = re.compile(r"(?<!\w)[A-Z][\w+-]+(?: [A-Z\d][\w+-]*){0,3}")


class Part(StrEnum):
    """Which part of its line a label is."""

    WHOLE = "whole"
    BEFORE_AMOUNT = "before_amount"
    AFTER_AMOUNT = "after_amount"
    ELEMENT = "element"
    OPENING = "opening"
    CAPITALISED = "capitalised"
    # Not on a line: what the site calls itself, which names a price that nothing else does.
    SITE = "site"
    # Not on a line either: the description of a logo.
    PICTURE = "picture"


@dataclass(frozen=True, slots=True, eq=False)
class Label:
    line: Line
    box: Box
    part: Part
    start: int
    text: str


def labels_on(line: Line, amounts: list[Candidate]) -> list[Label]:
    """`amounts` are those written on the line. No label holds one."""
    found: dict[str, Label] = {}
    for part, start, end in _spans(line, amounts[:_MAX_AMOUNTS]):
        if end - start > _MAX_LENGTH or any(a.start < end and start < a.end for a in amounts[:20]):
            continue
        start += len(_LEADING.match(line.text, start, end)[0])  # type: ignore[index]
        text = line.text[start:end]
        if trailing := _TRAILING.search(f" {text.lower()}"):
            text = text[: max(0, trailing.start() - 1)]
        text = text.replace("( ", "(").replace(" )", ")")
        if text:
            found.setdefault(text, Label(line, line.run_at(start).box, part, start, text))
    return list(found.values())


def _spans(line: Line, amounts: list[Candidate]) -> Iterator[tuple[Part, int, int]]:
    text = line.text
    yield Part.WHOLE, 0, len(text)
    previous_end = 0
    for amount in amounts:
        yield Part.BEFORE_AMOUNT, amount.start - len(amount.before), amount.start
        yield Part.BEFORE_AMOUNT, previous_end, amount.start
        yield Part.AFTER_AMOUNT, amount.end, amount.end + len(amount.after)
        previous_end = amount.end
    if len(line.runs) > 1:
        for run, piece in list(line.pieces())[:_MAX_RUNS]:
            yield Part.ELEMENT, run.start, run.start + len(piece)
    if separator := _SEPARATOR.search(text, 2, _MAX_LENGTH):
        yield Part.OPENING, 0, separator.start()
    for amount in amounts:
        names = list(_CAPITALISED.finditer(text, amount.start - len(amount.before), amount.start))
        if names and len(amount.before.split()) > 2 and amount.after.strip():
            yield Part.CAPITALISED, *names[-1].span()
