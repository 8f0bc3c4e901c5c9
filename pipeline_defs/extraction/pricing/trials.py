"""Finds the length of the free trial that a pricing page offers."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pipeline_defs.extraction.lexicon import any_of, words
from pipeline_defs.extraction.text import excerpt

_DAYS_IN = {"day": 1, "week": 7, "month": 30}
_UNITS = "|".join(f"(?P<{unit}>{any_of(f'trials.{unit}')})" for unit in _DAYS_IN)
_LENGTH = re.compile(rf"(?<![\d.,])(?P<count>\d{{1,3}}|one|two)[\s‐‑–-]?(?:{_UNITS})(?![a-z])")
_SPELLED = {"one": "1", "two": "2"}
_CLAUSE_END = re.compile(r"[.!?;·•|]\s")
# How far the word "trial" may stand from its length, in characters.
_REACH = 40


class Trial(NamedTuple):
    days: int
    evidence: str


def read_trial(lines: Iterable[str]) -> Trial | None:
    """The length that most lines give, with the first line that gives it."""
    found = defaultdict(list)
    for line in lines:
        for clause in _CLAUSE_END.split(line.lower()):
            if days := _days_in(clause):
                found[days].append(Trial(days, excerpt(line)))
    return max(found.values(), key=len)[0] if found else None


def _days_in(clause: str) -> int | None:
    for length in _LENGTH.finditer(clause):
        near = clause[max(0, length.start() - _REACH) : length.end() + _REACH]
        unit = next(unit for unit in _DAYS_IN if length[unit])
        # "2 months free" is a discount for paying yearly, and "14 days free" a trial.
        is_free_days = unit == "day" and words("trials.free-days").search(near)
        is_offered = is_free_days or words("trials.trial").search(near)
        if is_offered and not words("trials.other").search(near):
            return int(_SPELLED.get(length["count"], length["count"])) * _DAYS_IN[unit]
    return None
