"""A spreadsheet's row with its LinkedIn links found, and nothing secret left in its URLs."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from pipeline_defs.clients.sheets.grid import Row
from pipeline_defs.links.linkedin import Link
from pipeline_defs.links.scrub import scrub

URL = re.compile(r"(?:https?://|www\.)\S+", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"\W*|n\.?/?a\.?|k\.a\.|none|null|nan|unknown|tb[acd]|confidential|#[a-z/0]+[!?]?",
    re.IGNORECASE,
)


class CleanRow(NamedTuple):
    """`links` and `targets`, the URLs hidden behind text, are by column."""

    number: int
    cells: list[str]
    links: dict[int, list[Link]]
    targets: dict[int, list[str]]

    def texts(self, columns: Iterable[int]) -> list[str]:
        return [self.cells[column] for column in columns if column < len(self.cells)]


def clean_row(row: Row) -> CleanRow:
    cells = []
    links: dict[int, list[Link]] = {}
    for column, cell in enumerate(row.cells):
        text, found = scrub(cell)
        cells.append(text.strip())
        if found:
            links[column] = list(found)
    targets: dict[int, list[str]] = {}
    for column, urls in row.targets.items():
        for text, found in map(scrub, urls):
            targets.setdefault(column, []).append(text)
            if found:
                shown = links.get(column, [])
                links[column] = [link for link in shown if not _is_cut_short(link, found[0])]
                links[column] += found
    while cells and not cells[-1]:
        cells.pop()
    return CleanRow(row.number, cells, links, targets)


def is_placeholder(text: str) -> bool:
    """Whether a cell is empty, or says that it is: `n/a`, `-`, `#REF!`."""
    return _PLACEHOLDER.fullmatch(text) is not None


@lru_cache(maxsize=1024)
def name_in(text: str) -> str | None:
    """What a cell says besides URLs, on one line."""
    if URL.search(text):
        text = URL.sub("", text).strip(" \n-–|,:(<")
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    return None if is_placeholder(name) else name


def _is_cut_short(shown: Link, target: Link) -> bool:
    """Whether a cell shows only the start of its target, as in `linkedin.com/jobs/vi…`."""
    if shown.identity == target.identity:
        return False
    return shown.identity.startswith("other:") or target.url.startswith(shown.url)
