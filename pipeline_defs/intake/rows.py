"""Extracts the company, website, links and other fields from each row of a tab."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pipeline_defs.clients.sheets.grid import Row
from pipeline_defs.intake.headers import ColumnRole
from pipeline_defs.intake.layout import (
    URL_IN_TEXT,
    CleanRow,
    TableLayout,
    is_placeholder,
    name_in,
    rows_with_layout,
)
from pipeline_defs.links.linkedin import LinkedInLink, distinct
from pipeline_defs.links.websites import company_website, home_page

# What stands under a table, in its first column: a sum, a `Label: value`, a footnote, a sentence.
_FOOTER = re.compile(
    r"(?:(?:grand |sub)?totals?|sum|summe|gesamt|razem|итого|合計)\b[\W\d]*$|.*:(?:\s|$)|[#*]"
    r"|\d+ (?:rows|records|results|companies)\b|(?:exported|generated|updated|last updated) "
    r"|(?:\S+\s+){9}",
    re.IGNORECASE,
)
_MAX_ROWS_LISTED = 5


class SheetRow(NamedTuple):
    """A row's scrubbed cells, and the fields that were found in them.

    A title above the table, or a footer under it, has no company and no website.
    """

    number: int
    cells: Sequence[str]
    links: Sequence[LinkedInLink]
    company: str | None
    website: str | None
    company_slug: str | None
    title: str | None
    notes: str | None
    pricing_page: str | None
    groups: Sequence[str]


def read_table(
    rows: Iterable[Row],
    configured: Mapping[ColumnRole, str],
    warn: Callable[[str], None],
    *,
    is_delimited: bool = False,
) -> Iterator[SheetRow]:
    """Yields every row that is neither empty nor a header, then calls `warn` once per problem."""
    warnings: dict[str, None] = {}
    rows_by_problem: dict[str, list[int]] = {}
    for layout, row in rows_with_layout(rows, configured):
        parsed = parse_row(row, layout)
        if layout.warnings:
            warnings.update(dict.fromkeys(layout.warnings))
        for problem in _row_problems(row, layout, parsed, is_delimited):
            rows_by_problem.setdefault(problem, []).append(row.number)
        yield parsed
    for warning in warnings:
        warn(warning)
    for problem, numbers in rows_by_problem.items():
        listed, rest = numbers[:_MAX_ROWS_LISTED], numbers[_MAX_ROWS_LISTED:]
        more = f" and {len(rest):,} more" if rest else ""
        warn(f"row{'s' * (len(listed) > 1)} {', '.join(map(str, listed))}{more}: {problem}")


def parse_row(row: CleanRow, layout: TableLayout) -> SheetRow:
    columns = layout.columns
    links = [link for column in sorted(row.links) for link in row.links[column]]
    company = _first(row, columns[ColumnRole.COMPANY], name_in)
    website = _first(row, columns[ColumnRole.WEBSITE], lambda text: company_website(text, company))
    if not (links or website) and any(map(_FOOTER.match, row.texts(columns[ColumnRole.COMPANY]))):
        company = None
    elif not website:
        website = _website_elsewhere(row, layout, company)
    return SheetRow(
        number=row.number,
        cells=row.cells,
        links=distinct(links) if len(links) > 1 else links,
        company=company,
        website=website,
        company_slug=_company_slug(row, links, columns[ColumnRole.COMPANY]),
        title=_first(row, columns[ColumnRole.TITLE], name_in),
        notes=_first(row, columns[ColumnRole.NOTES], str),
        pricing_page=_pricing_page(row, columns[ColumnRole.PRICING_PAGE], company, website),
        groups=_groups(row, layout) if columns[ColumnRole.GROUP] else (),
    )


def _row_problems(
    row: CleanRow, layout: TableLayout, parsed: SheetRow, is_delimited: bool
) -> Iterator[str]:
    if is_delimited and len(row.cells) > len(layout.header.names) > 1:
        yield (
            "there are more cells than in the header, so values may have shifted; "
            "put quotes around a value that holds the delimiter"
        )
    if is_delimited and not row.links:
        texts = row.texts(layout.header.link_columns)
        if any("." not in text and not is_placeholder(text) for text in texts):
            yield "the link is only text; CSV loses a link behind text, so save the file as .xlsx"
    if not parsed.website and _is_filled(row, layout.columns[ColumnRole.WEBSITE]):
        yield "the website was not used, since it is not the address of a company's own site"
    if not parsed.pricing_page and _is_filled(row, layout.columns[ColumnRole.PRICING_PAGE]):
        yield "the pricing page was not used, since it is not an address on a company's own site"
    if not (
        parsed.links or parsed.company or parsed.website or parsed.pricing_page or layout.is_title
    ):
        yield "skipped, since there is no LinkedIn link, website or company name"


def _is_filled(row: CleanRow, columns: Sequence[int]) -> bool:
    texts = row.texts(column for column in columns if column not in row.links) if columns else ()
    return not all(map(is_placeholder, texts))


def _first(row: CleanRow, columns: Iterable[int], read: Callable[[str], str | None]) -> str | None:
    """The value of the first of these cells that has one."""
    for column in columns:
        if column < len(row.cells) and (value := read(row.cells[column])):
            return value
    return None


def _website_elsewhere(row: CleanRow, layout: TableLayout, company: str | None) -> str | None:
    """A website that is linked behind text, written as the company, or in an unnamed column."""
    columns, header = layout.columns, layout.header
    named = (*columns[ColumnRole.WEBSITE], *columns[ColumnRole.COMPANY])
    urls = [url for column in named for url in row.targets.get(column, ())]
    urls += [
        url for text in row.texts(columns[ColumnRole.COMPANY]) for url in URL_IN_TEXT.findall(text)
    ]
    for url in urls:
        if website := company_website(url, company):
            return website
    if columns[ColumnRole.WEBSITE] or layout.is_website_chosen or not (row.links or company):
        return None
    unnamed = header.address_columns if header.score else range(len(row.cells))
    texts = row.texts(column for column in unnamed if column not in row.links)
    homes = {home_page(text, company) for text in texts} - {None}
    return homes.pop() if len(homes) == 1 else None


def _pricing_page(
    row: CleanRow, columns: Sequence[int], company: str | None, website: str | None
) -> str | None:
    for column in columns:
        for text in (*row.targets.get(column, ()), *row.texts([column])):
            if website and re.match(r"/\w", text):
                text = "/".join(website.split("/")[:3]) + text
            if url := company_website(text, company):
                return url
    return None


def _groups(row: CleanRow, layout: TableLayout) -> Sequence[str]:
    groups = (
        group
        for column in sorted(layout.columns[ColumnRole.GROUP])
        for text in row.texts([column])
        for group in _groups_in(text, layout.name(column))
    )
    return tuple(dict.fromkeys(groups))


@lru_cache(maxsize=1024)
def _groups_in(text: str, heading: str) -> list[str]:
    """A bare `1` or `A` says nothing without its column's name, so it becomes `Tier 1`."""
    names = filter(None, map(name_in, re.split(r"[,;|\n]", text)))
    return [f"{heading} {n}".strip() if re.fullmatch(r"\d+|[A-Za-z]", n) else n for n in names]


def _company_slug(
    row: CleanRow, links: list[LinkedInLink], company_columns: Sequence[int]
) -> str | None:
    """The row's company link. Of several, only the one in the company column can be trusted."""
    slugs = {link.company_slug for link in links if link.company_slug}
    if len(slugs) > 1:
        beside_name = (link for column in company_columns for link in row.links.get(column, ()))
        slugs = {link.company_slug for link in beside_name if link.company_slug}
    return slugs.pop() if len(slugs) == 1 else None
