"""Reads a tab as people keep it: under title rows or with no header, with links in any cell."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pipeline_defs.clients.sheets.grid import Row
from pipeline_defs.intake.columns import Header, Role, lettered_column, read_header
from pipeline_defs.intake.websites import company_website, home_page
from pipeline_defs.links.linkedin import Link, distinct
from pipeline_defs.links.scrub import scrub

_PLACEHOLDER = re.compile(
    r"\W*|n\.?/?a\.?|k\.a\.|none|null|nan|unknown|tb[acd]|confidential|#[a-z/0]+[!?]?",
    re.IGNORECASE,
)
_URL = re.compile(r"(?:https?://|www\.)\S+", re.IGNORECASE)


class SheetRow(NamedTuple):
    """A row with nothing secret left in it, and what it says of the company behind its links."""

    number: int
    cells: Sequence[str]
    links: Sequence[Link]
    company: str | None
    website: str | None
    company_slug: str | None
    title: str | None
    notes: str | None


class _CleanRow(NamedTuple):
    number: int
    cells: list[str]
    links: dict[int, list[Link]]
    targets: dict[int, list[str]]


def read_table(
    rows: Iterable[Row],
    configured: Mapping[Role, str],
    warn: Callable[[str], None],
    *,
    is_delimited: bool = False,
) -> Iterator[SheetRow]:
    """Every row that is neither empty nor a header. `warn` hears once of each doubtful thing."""
    header = Header()
    columns = _columns(header, configured)
    in_data = warned_of_width = False
    for raw in rows:
        row = _clean(raw)
        if not (row.links or row.cells):
            continue
        if not row.links or not (header.is_sure or in_data or _names_an_object(row)):
            candidate = read_header(raw.cells, configured)
            if _is_header(candidate, header, row, in_data):
                header, columns = candidate, _columns(candidate, configured)
                for name in header.repeated_names:
                    warn(
                        f"row {row.number} names two columns {name!r}; the first filled one counts"
                    )
                continue
        in_data = in_data or bool(row.links)
        if is_delimited and len(row.cells) > header.width > 1 and not warned_of_width:
            warned_of_width = True
            warn(
                f"row {row.number} has more cells than the header, so its values may have "
                "shifted; put quotes around a value that holds the delimiter"
            )
        yield _describe(row, header, columns)
    for role, name in configured.items():
        if in_data and not columns[role]:
            warn(f"no column is named {name!r}, which SHEETS_CONFIG gives for the {role}")


def _names_an_object(row: _CleanRow) -> bool:
    """A header may link to a search, or show an example, but to no one job, post or company."""
    links = (link for found in row.links.values() for link in found)
    return any(not link.identity.startswith("other:") for link in links)


def _is_header(candidate: Header, current: Header, row: _CleanRow, in_data: bool) -> bool:
    """A header is wider than the titles above it, or has more known names.

    A table further down needs a sure one.
    """
    if candidate.score == 0 or any(_URL.match(cell) for cell in row.cells):
        return False
    is_wider = candidate.filled_cells > current.filled_cells and candidate.score >= current.score
    knows_more = candidate.score > current.score and not current.columns.get(Role.COMPANY)
    return candidate.is_sure or ((is_wider or knows_more) and not (in_data or row.links))


def _columns(header: Header, configured: Mapping[Role, str]) -> dict[Role, Sequence[int]]:
    columns = {role: header.columns.get(role, ()) for role in Role}
    for role, name in configured.items():
        if not columns[role] and (column := lettered_column(name)) is not None:
            columns[role] = [column]
    return columns


def _clean(row: Row) -> _CleanRow:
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
    return _CleanRow(row.number, cells, links, targets)


def _is_cut_short(shown: Link, target: Link) -> bool:
    """Whether a cell shows only the start of its target, as in `linkedin.com/jobs/vi…`."""
    if shown.identity == target.identity:
        return False
    return shown.identity.startswith("other:") or target.url.startswith(shown.url)


def _describe(row: _CleanRow, header: Header, columns: Mapping[Role, Sequence[int]]) -> SheetRow:
    links = [link for column in sorted(row.links) for link in row.links[column]]
    company = _first(row, columns[Role.COMPANY], _name_in)
    return SheetRow(
        number=row.number,
        cells=row.cells,
        links=distinct(links) if len(links) > 1 else links,
        company=company,
        website=_website(row, header, columns, company),
        company_slug=_company_slug(row, links, columns[Role.COMPANY]),
        title=_first(row, columns[Role.TITLE], _name_in),
        notes=_first(row, columns[Role.NOTES], str),
    )


def _first(row: _CleanRow, columns: Iterable[int], read: Callable[[str], str | None]) -> str | None:
    """The value of the first of these cells that has one."""
    for column in columns:
        if column < len(row.cells) and (value := read(row.cells[column])):
            return value
    return None


@lru_cache(maxsize=1024)
def _name_in(text: str) -> str | None:
    """What a cell says besides URLs, on one line."""
    if _URL.search(text):
        text = _URL.sub("", text).strip(" \n-–|,:(<")
    name = unicodedata.normalize("NFC", " ".join(text.split()))
    return None if _PLACEHOLDER.fullmatch(name) else name


def _website(
    row: _CleanRow, header: Header, columns: Mapping[Role, Sequence[int]], company: str | None
) -> str | None:
    if website := _first(row, columns[Role.WEBSITE], lambda text: company_website(text, company)):
        return website
    # People link a label or the company's name to its site, or write the address in its place.
    named = (*columns[Role.WEBSITE], *columns[Role.COMPANY])
    urls = [url for column in named for url in row.targets.get(column, ())]
    urls += [url for text in _texts(row, columns[Role.COMPANY]) for url in _URL.findall(text)]
    for url in urls:
        if website := company_website(url, company):
            return website
    if columns[Role.WEBSITE]:
        return None
    unnamed = header.address_columns if header.score else range(len(row.cells))
    texts = _texts(row, (column for column in unnamed if column not in row.links))
    homes = {home_page(text, company) for text in texts} - {None}
    return homes.pop() if len(homes) == 1 else None


def _texts(row: _CleanRow, columns: Iterable[int]) -> list[str]:
    return [row.cells[column] for column in columns if column < len(row.cells)]


def _company_slug(row: _CleanRow, links: list[Link], company_columns: Sequence[int]) -> str | None:
    """The row's company link. Of several, only the one in the company column can be trusted."""
    slugs = {link.company_slug for link in links if link.company_slug}
    if len(slugs) > 1:
        beside_name = (link for column in company_columns for link in row.links.get(column, ()))
        slugs = {link.company_slug for link in beside_name if link.company_slug}
    return slugs.pop() if len(slugs) == 1 else None
