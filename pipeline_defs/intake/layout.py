"""Splits a tab into its tables, and decides what each column of a table holds.

A tab may have title rows, no header, or several tables. Columns are identified by the header's
names and, where those are unknown, by the values in the first rows.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from pipeline_defs.clients.sheets.grid import Row, column_index, column_letters
from pipeline_defs.intake.headers import ColumnRole, Header, letters_of, read_header
from pipeline_defs.links.linkedin import LinkedInLink, scrub
from pipeline_defs.links.sites import site_of
from pipeline_defs.links.websites import company_website, home_page

URL_IN_TEXT = re.compile(r"(?:https?://|www\.)\S+", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"\W*|n\.?/?a\.?|k\.a\.|none|null|nan|unknown|tb[acd]|confidential|#[a-z/0]+[!?]?",
    re.IGNORECASE,
)

_HOW_TO_CHOOSE = "choose the columns on the dashboard's Sheets page, or in SHEETS_CONFIG"
# A shorter name, such as a country code, matches the start of a domain by chance.
_MIN_PREFIX_LENGTH = 4

# How many of a table's rows are buffered, to identify its columns by their values.
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 20


class CleanRow(NamedTuple):
    """A row whose URLs are scrubbed. `links` and the hidden URLs in `targets` are by column."""

    number: int
    cells: list[str]
    links: dict[int, list[LinkedInLink]]
    targets: dict[int, list[str]]

    def texts(self, columns: Iterable[int]) -> list[str]:
        return [self.cells[column] for column in columns if column < len(self.cells)]


def _clean_row(row: Row) -> CleanRow:
    cells = []
    links: dict[int, list[LinkedInLink]] = {}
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
                links[column] = [link for link in shown if not _is_truncated(link, found[0])]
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
    if URL_IN_TEXT.search(text):
        text = URL_IN_TEXT.sub("", text).strip(" \n-–|,:(<")
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    return None if is_placeholder(name) else name


def _is_truncated(shown: LinkedInLink, target: LinkedInLink) -> bool:
    """Whether a cell shows only the start of its target, as in `linkedin.com/jobs/vi…`."""
    if shown.identity == target.identity:
        return False
    return shown.identity.startswith("other:") or target.url.startswith(shown.url)


@dataclass(frozen=True)
class TableLayout:
    """`columns` lists each role's columns, best match first. `warnings` are for the user."""

    header: Header = field(default_factory=Header)
    columns: Mapping[ColumnRole, Sequence[int]] = field(
        default_factory=lambda: dict.fromkeys(ColumnRole, ())
    )
    warnings: Sequence[str] = ()
    is_website_chosen: bool = False
    is_title: bool = False  # For the rows above a table, in which only links count.

    def name(self, column: int) -> str:
        names = self.header.names
        return " ".join(names[column].split()) if column < len(names) else ""

    def label(self, column: int) -> str:
        name = self.name(column)
        return f"column {column_letters(column)}" + (f" ({name!r})" if name else "")


def _find_layout(
    header: Header, sample: Sequence[CleanRow], configured: Mapping[ColumnRole, str]
) -> TableLayout:
    """A configured column takes priority: a header's name, a letter, or "" for no column."""
    columns = {role: header.columns.get(role, ()) for role in ColumnRole}
    warnings: list[str] = []
    layout = TableLayout(
        header, columns, warnings, is_website_chosen=ColumnRole.WEBSITE in configured
    )
    for role, name in configured.items():
        if not columns[role] and re.fullmatch(r"[A-Z]{1,2}", name):
            columns[role] = [column_index(name)]
        elif name and not columns[role]:
            warnings.append(f"no column is named {name!r}, which was chosen for the {role}")
    for role, by_values in (
        (ColumnRole.WEBSITE, _website_columns),
        (ColumnRole.COMPANY, _company_columns),
    ):
        if role not in configured:
            columns[role], warning = by_values(layout, sample)
            warnings += [f"{warning}; {_HOW_TO_CHOOSE}"] if warning else []
        names = [layout.name(column) for column in columns[role]]
        if len(names) > 1 and names[0] == names[1]:
            warnings.append(f"two columns are named {names[0]!r}; the first filled one counts")
    return layout


def _website_columns(layout: TableLayout, sample: Sequence[CleanRow]) -> tuple[Sequence[int], str]:
    """The named columns, unless they hold no website and another column holds home pages."""
    named = layout.columns[ColumnRole.WEBSITE]
    if any(company_website(text, None) for row in sample for text in row.texts(named)):
        return named, ""
    found = [
        column
        for column, texts in _unassigned_columns(layout, sample).items()
        if sum(bool(home_page(text, None)) for text in texts) >= 0.75 * len(texts)
        # One address in every row says where the list came from, as in a `Source` column.
        and (len(set(texts)) > 1 or len(texts) == 1 or not layout.header.score)
    ]
    if not found or (len(found) == 1 and not named):
        return found or named, ""
    labels = " or ".join(map(layout.label, found))
    return named, f"{labels} may hold the website, and was not read as that"


def _company_columns(layout: TableLayout, sample: Sequence[CleanRow]) -> tuple[Sequence[int], str]:
    """The named columns, or else the one whose values match the rows' websites and links."""
    named = layout.columns[ColumnRole.COMPANY]
    unassigned = _unassigned_columns(layout, sample)
    matches: Counter[int] = Counter()
    comparable = 0
    for row in sample:
        if names := _names_in_addresses(row, layout.columns[ColumnRole.WEBSITE]):
            comparable += 1
            matches.update(
                column
                for column, text in enumerate(row.cells)
                if column not in row.links and _matches(text, names)
            )
    # A domain often differs from its company's name, so a match in a third of the rows is enough.
    found = [c for c, count in matches.most_common() if c in unassigned and 3 * count >= comparable]
    if named:
        if not found or any(matches[column] for column in named):
            return named, ""
        taken, other = layout.label(named[0]), layout.label(found[0])
        return named, f"{taken} was read as the company, but {other} matches the rows' addresses"
    if found:
        return found[:1], ""
    maybe = [column for column, texts in unassigned.items() if all(map(_may_be_a_name, texts))]
    if not maybe:
        return (), ""
    labels = " or ".join(map(layout.label, maybe[:3]))
    return (), f"{labels} may hold the company, and was not read as that"


def _unassigned_columns(layout: TableLayout, sample: Sequence[CleanRow]) -> dict[int, list[str]]:
    """The values of each column that has no role, except links and placeholders."""
    taken = {column for columns in layout.columns.values() for column in columns}
    texts: dict[int, list[str]] = {}
    for row in sample:
        for column, text in enumerate(row.cells):
            if column not in taken and column not in row.links and not is_placeholder(text):
                texts.setdefault(column, []).append(text)
    return dict(sorted(texts.items()))


def _names_in_addresses(row: CleanRow, website_columns: Sequence[int]) -> set[str]:
    names = [link.company_hint or "" for links in row.links.values() for link in links]
    websites = filter(None, (company_website(text, None) for text in row.texts(website_columns)))
    names += [site_of(website).partition(".")[0] for website in websites]
    return set(map(letters_of, names)) - {""}


def _matches(text: str, names: set[str]) -> bool:
    """Whether a cell spells one of the names, give or take an ending such as `Ltd` or `hq`."""
    letters = letters_of(text) if _may_be_a_name(text) else ""
    pairs = (sorted((letters, name), key=len) for name in names)
    return any(
        short == long or (len(short) >= _MIN_PREFIX_LENGTH and long.startswith(short))
        for short, long in pairs
    )


def _may_be_a_name(text: str) -> bool:
    is_words = name_in(text) and any(map(str.isalpha, text)) and len(text.split()) <= 6
    return bool(is_words) and "@" not in text and not home_page(text, None)


_TITLE = TableLayout(is_title=True)


def rows_with_layout(
    rows: Iterable[Row], configured: Mapping[ColumnRole, str]
) -> Iterator[tuple[TableLayout, CleanRow]]:
    """Each row that is neither empty nor a header, with the layout of its table."""
    header = Header()
    buffered: list[CleanRow] = []
    layout: TableLayout | None = None
    in_data = False
    for row in map(_clean_row, rows):
        if not (row.links or row.cells):
            continue
        if found := _new_header(row, header, configured, in_data):
            if in_data or header.is_certain or (header.filled_cells > 1 and header.columns):
                yield from _lay_out_table(header, buffered, configured)
            else:
                yield from ((_TITLE, title) for title in buffered)
            header, buffered, layout = found, [], None
        elif layout:
            yield layout, row
        else:
            buffered.append(row)
            in_data = in_data or bool(row.links) or len(buffered) > _MAX_TITLE_ROWS
            if len(buffered) == _SAMPLE_ROWS:
                table = _lay_out_table(header, buffered, configured)
                yield from table
                buffered, layout = [], table[-1][0]
    yield from _lay_out_table(header, buffered, configured)


def _new_header(
    row: CleanRow, current: Header, configured: Mapping[ColumnRole, str], in_data: bool
) -> Header | None:
    """The row as a header, if it starts a table.

    A header is wider than the titles above it, or has more known names. Once data has begun, only a
    certain header starts another table.
    """
    if row.links and (current.is_certain or in_data or _names_an_object(row)):
        return None
    if any(map(URL_IN_TEXT.match, row.cells)):
        return None
    found = read_header(row.cells, configured)
    if found.is_certain:
        return found
    if not found.score or row.links or in_data or _has_address(row):
        return None
    is_wider = found.filled_cells > current.filled_cells and found.score >= current.score
    knows_more = found.score > current.score and ColumnRole.COMPANY not in current.columns
    return found if is_wider or knows_more else None


def _lay_out_table(
    header: Header, rows: Sequence[CleanRow], configured: Mapping[ColumnRole, str]
) -> list[tuple[TableLayout, CleanRow]]:
    """Pairs each buffered row with the table's layout, or marks it as a title."""
    start = next((index for index, row in enumerate(rows) if _has_address(row)), 0)
    # A header of unknown names is recognised by position: it is the last row above the addresses.
    is_headed = start and len(rows[start - 1].cells) > len(header.names) and not header.is_certain
    if is_headed:
        header = Header(rows[start - 1].cells)
    titles, body = (rows[: start - 1], rows[start:]) if is_headed else ((), rows)
    layout = _find_layout(header, body, configured)
    return [(_TITLE, row) for row in titles] + [(layout, row) for row in body]


def _has_address(row: CleanRow) -> bool:
    return bool(row.links) or any(home_page(cell, None) for cell in row.cells)


def _names_an_object(row: CleanRow) -> bool:
    """Whether the row links to a job, post, company or person, which a header never does."""
    links = (link for found in row.links.values() for link in found)
    return any(not link.identity.startswith("other:") for link in links)
