"""Blanks the parts of a text that change while the offer does not: dates, clocks and tokens."""

import hashlib
import re
from collections.abc import Iterable

from pipeline_defs.extraction.plans.vocabulary import any_of

_MONTH = any_of(
    "jan(?:uary?|vier)? feb(?:ruary?|rero)? mar(?:ch|s|zo)? apr(?:il)? may mai jun[ei]? jul[yi]?",
    "aug(?:ust)? sep(?:t|tember|tembre)? o[ck]t(?:ober|obre|ubre)? nov(?:ember|embre)? märz",
    "de[cz](?:ember)? février avril juin juillet août décembre enero abril mayo junio julio agosto",
)
_WEEKDAY = any_of(
    "(?:mon|tues|wednes|thurs|fri|satur|sun)day today tomorrow yesterday tonight",
    "(?:mon|tue|wed|thu|fri|sat|sun)(?=,?_\\d|,?_[a-z]{3}_\\d)",
)
_SPAN = any_of("days? hours? hrs? minutes? mins? seconds? secs? [dhms] tagen? stunden jours")
_SPANS = rf"(?:\d{{1,3}} ?{_SPAN}\b[ ,:]{{0,3}})"
_VOLATILE = re.compile(
    "|".join(
        (
            r"\b\d{4}-\d\d-\d\d(?:[T ][\d:.+Z]{5,20})?",
            r"\b\d{1,2}[./]\d{1,2}[./]\d{2,4}\b",
            rf"\b\d{{1,2}}(?:st|nd|rd|th|\.)? (?:of |de )?{_MONTH}\b\.?(?:,? \d{{4}})?",
            rf"\b{_MONTH}\.? \d{{1,4}}(?:st|nd|rd|th)?\b(?:,? \d{{4}})?",
            rf"\b{_WEEKDAY}\b",
            r"\b\d{1,3}(?: ?: ?\d\d){1,3}\b(?: ?[ap]m)?",
            rf"\b(?:in|within|noch|dans) {_SPANS}{{1,4}}",
            rf"\b{_SPANS}{{1,4}}(?:left|ago|remaining|to go)\b",
            rf"\b{_SPANS}{{2,4}}",
            r"\b\d[\d,.]{0,9}k?\+? (?:people|others|shoppers|reviews?|ratings?|sold|left|views?)\b",
            r"\b(?=[a-f-]{0,40}\d)(?=[\d-]{0,40}[a-f])[\da-f-]{12,}\b",
            r"\b(?=[a-z_]{0,40}\d)(?=\d{0,40}[a-z])\w{20,}",
        )
    ),
    re.IGNORECASE,
)
_BLANK = "◊"
_BLANKS = re.compile(rf"{_BLANK}(?:[\s,]*{_BLANK})*\s*")


def steady(text: str) -> str:
    return _BLANKS.sub(f"{_BLANK} ", _VOLATILE.sub(_BLANK, text)).strip()


def is_volatile(text: str) -> bool:
    return bool(_VOLATILE.search(text))


def digest(parts: Iterable[object]) -> str:
    text = "\n".join(map(str, parts))
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()
