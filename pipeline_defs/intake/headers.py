"""Splits a tab into its tables: finds each header, among titles above it and data below it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pipeline_defs.clients.sheets.grid import Row
from pipeline_defs.intake.clean_rows import URL, CleanRow, clean_row
from pipeline_defs.intake.columns import Header, Role, read_header
from pipeline_defs.intake.layout import Layout, find_layout
from pipeline_defs.intake.websites import home_page

# So many of a table's rows are held back, to tell its columns by their values.
_SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 20
_TITLE = Layout(is_title=True)


def rows_with_layout(
    rows: Iterable[Row], configured: Mapping[Role, str]
) -> Iterator[tuple[Layout, CleanRow]]:
    """Each row that is neither empty nor a header, with the layout of its table."""
    header = Header()
    held: list[CleanRow] = []
    layout: Layout | None = None
    in_data = False
    for row in map(clean_row, rows):
        if not (row.links or row.cells):
            continue
        if found := _new_header(row, header, configured, in_data):
            if in_data or header.is_sure or (header.filled_cells > 1 and header.columns):
                yield from _table(header, held, configured)
            else:
                yield from ((_TITLE, title) for title in held)
            header, held, layout = found, [], None
        elif layout:
            yield layout, row
        else:
            held.append(row)
            in_data = in_data or bool(row.links) or len(held) > _MOST_TITLE_ROWS
            if len(held) == _SAMPLE_ROWS:
                table = _table(header, held, configured)
                yield from table
                held, layout = [], table[-1][0]
    yield from _table(header, held, configured)


def _new_header(
    row: CleanRow, current: Header, configured: Mapping[Role, str], in_data: bool
) -> Header | None:
    """A header is wider than the titles above it, or has more known names.

    A table further down needs a sure one.
    """
    if row.links and (current.is_sure or in_data or _names_an_object(row)):
        return None
    if any(map(URL.match, row.cells)):
        return None
    found = read_header(row.cells, configured)
    if found.is_sure:
        return found
    if not found.score or row.links or in_data or _has_address(row):
        return None
    is_wider = found.filled_cells > current.filled_cells and found.score >= current.score
    knows_more = found.score > current.score and Role.COMPANY not in current.columns
    return found if is_wider or knows_more else None


def _table(
    header: Header, rows: Sequence[CleanRow], configured: Mapping[Role, str]
) -> list[tuple[Layout, CleanRow]]:
    start = next((index for index, row in enumerate(rows) if _has_address(row)), 0)
    # A header of unknown names shows only by its place: it is the last row above the addresses.
    is_headed = start and len(rows[start - 1].cells) > len(header.names) and not header.is_sure
    if is_headed:
        header = Header(rows[start - 1].cells)
    titles, body = (rows[: start - 1], rows[start:]) if is_headed else ((), rows)
    layout = find_layout(header, body, configured)
    return [(_TITLE, row) for row in titles] + [(layout, row) for row in body]


def _has_address(row: CleanRow) -> bool:
    return bool(row.links) or any(home_page(cell, None) for cell in row.cells)


def _names_an_object(row: CleanRow) -> bool:
    """A header may link to a search, or show an example, but to no one job, post or company."""
    links = (link for found in row.links.values() for link in found)
    return any(not link.identity.startswith("other:") for link in links)
