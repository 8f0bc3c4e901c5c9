"""Cleans a page's text for storage, and measures how similar two product names are."""

import re
from collections.abc import Iterable
from functools import lru_cache

_EXCERPT_LENGTH = 160
# Scripts that have no spaces are compared a character at a time.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W_\u0e00-\u0e7f\u3040-\u9fff]+")
_TITLE_SEPARATOR = re.compile(r" [-–—:•·»/] |[|｜]")
_SIZE = re.compile(r"\d{1,2}|\d?x{0,4}[sl]|m|small|medium|large")
# From this similarity up, two names are taken to name the same product.
SIMILAR = 0.5


def excerpt(text: str, start: int = 0, end: int = 0) -> str:
    """A short single-line quotation around `text[start:end]`."""
    begin = max(0, start - max(0, _EXCERPT_LENGTH - (end - start)) // 2)
    return tidy(text[begin : begin + _EXCERPT_LENGTH])


def tidy(text: str) -> str:
    """Collapse white space, and drop the NULs and lone surrogates that Postgres refuses."""
    return " ".join(text.replace("\x00", "").encode(errors="ignore").decode().split())


@lru_cache(maxsize=1024)
def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.casefold()))


def similarity(first: str | None, second: str | None) -> float:
    """From 0, with no word in common, to 1, with all. One name within the other scores high."""
    ours, theirs = _words((first or "")[:300]), _words((second or "")[:300])
    shared = len(ours & theirs)
    if not shared:
        return 0.0
    shorter, longer = sorted((len(ours), len(theirs)))
    # A single word, such as a brand or a category, is within too many names to prove much.
    containment = shared / shorter if shared > 1 else shared / max(shorter, min(longer, 3))
    return (containment + shared / longer) / 2


def best_similarity(name: str | None, others: Iterable[str | None]) -> float:
    return max((similarity(name, other) for other in others), default=0.0)


def squashed(text: str) -> str:
    """A text's letters and digits in lower case, for comparisons that ignore punctuation."""
    return "".join(filter(str.isalnum, text)).casefold()


def differ_only_in_size(first: str | None, second: str | None) -> bool:
    differences = _words(first or "") ^ _words(second or "")
    return bool(differences) and all(map(_SIZE.fullmatch, differences))


def without_site_name(title: str | None) -> str | None:
    """The longer of the first two parts of "Blue mug | Shop" or "Shop: Blue mug"."""
    if not title:
        return None
    first, *rest = _TITLE_SEPARATOR.split(title)
    is_site_first = rest and len(first.split()) == 1 and len(rest[0]) > 2 * len(first)
    return (rest[0] if is_site_first else first).strip() or title
