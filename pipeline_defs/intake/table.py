"""Reads a tab as people keep it: under title rows or with no header, with links in any cell."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from pipeline_defs.clients.sheets.grid import Row
from pipeline_defs.intake.clean_rows import URL, CleanRow, is_placeholder, name_in
from pipeline_defs.intake.columns import Role
from pipeline_defs.intake.headers import rows_with_layout
from pipeline_defs.intake.layout import Layout
from pipeline_defs.intake.websites import company_website, home_page
from pipeline_defs.links.linkedin import Link, distinct

# What stands under a table, in its first column: a sum, a `Label: value`, a footnote, a sentence.
_REMARK = re.compile(
    r"(?:(?:grand |sub)?totals?|sum|summe|gesamt|razem|итого|合計)\b[\W\d]*$|.*:(?:\s|$)|[#*]"
    r"|\d+ (?:rows|records|results|companies)\b|(?:exported|generated|updated|last updated) "
    r"|(?:\S+\s+){9}",
    re.IGNORECASE,
)
_ROWS_NAMED = 5


class SheetRow(NamedTuple):
    """A row with nothing secret left in it, and what it says of a company.

    A title above the table, or a remark under it, has no company and no website.
    """

    number: int
    cells: Sequence[str]
    links: Sequence[Link]
    company: str | None
    website: str | None
    company_slug: str | None
    title: str | None
    notes: str | None
    pricing_page: str | None
    groups: Sequence[str]


def read_table(
    rows: Iterable[Row],
    configured: Mapping[Role, str],
    warn: Callable[[str], None],
    *,
    is_delimited: bool = False,
) -> Iterator[SheetRow]:
    """Every row that is neither empty nor a header. `warn` hears once of each doubtful thing."""
    doubts: dict[str, None] = {}
    counts: Counter[str] = Counter()
    first_rows: dict[str, list[int]] = {}
    for layout, row in rows_with_layout(rows, configured):
        described = describe(row, layout)
        if layout.doubts:
            doubts.update(dict.fromkeys(layout.doubts))
        for fault in _faults(row, layout, described, is_delimited):
            counts[fault] += 1
            if counts[fault] <= _ROWS_NAMED:
                first_rows.setdefault(fault, []).append(row.number)
        yield described
    for doubt in doubts:
        warn(doubt)
    for fault, numbers in first_rows.items():
        more = f" and {counts[fault] - len(numbers):,} more" if counts[fault] > _ROWS_NAMED else ""
        warn(f"row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}{more}: {fault}")


def describe(row: CleanRow, layout: Layout) -> SheetRow:
    columns = layout.columns
    links = [link for column in sorted(row.links) for link in row.links[column]]
    company = _first(row, columns[Role.COMPANY], name_in)
    website = _first(row, columns[Role.WEBSITE], lambda text: company_website(text, company))
    if not (links or website) and any(map(_REMARK.match, row.texts(columns[Role.COMPANY]))):
        company = None
    elif not website:
        website = _website_elsewhere(row, layout, company)
    return SheetRow(
        number=row.number,
        cells=row.cells,
        links=distinct(links) if len(links) > 1 else links,
        company=company,
        website=website,
        company_slug=_company_slug(row, links, columns[Role.COMPANY]),
        title=_first(row, columns[Role.TITLE], name_in),
        notes=_first(row, columns[Role.NOTES], str),
        pricing_page=_pricing_page(row, columns[Role.PRICING_PAGE], company, website),
        groups=_groups(row, layout) if columns[Role.GROUP] else (),
    )


def _faults(row: CleanRow, layout: Layout, read: SheetRow, is_delimited: bool) -> Iterator[str]:
    if is_delimited and len(row.cells) > len(layout.header.names) > 1:
        yield (
            "there are more cells than in the header, so values may have shifted; "
            "put quotes around a value that holds the delimiter"
        )
    if is_delimited and not row.links:
        texts = row.texts(layout.header.link_columns)
        if any("." not in text and not is_placeholder(text) for text in texts):
            yield "the link is only text; CSV loses a link behind text, so save the file as .xlsx"
    if not read.website and _is_filled(row, layout.columns[Role.WEBSITE]):
        yield "the website was not used, since it is not the address of a company's own site"
    if not read.pricing_page and _is_filled(row, layout.columns[Role.PRICING_PAGE]):
        yield "the pricing page was not used, since it is not an address on a company's own site"
    if not (read.links or read.company or read.website or read.pricing_page or layout.is_title):
        yield "skipped, for want of a LinkedIn link, a website or a company's name"


def _is_filled(row: CleanRow, columns: Sequence[int]) -> bool:
    texts = row.texts(column for column in columns if column not in row.links) if columns else ()
    return not all(map(is_placeholder, texts))


def _first(row: CleanRow, columns: Iterable[int], read: Callable[[str], str | None]) -> str | None:
    """The value of the first of these cells that has one."""
    for column in columns:
        if column < len(row.cells) and (value := read(row.cells[column])):
            return value
    return None


def _website_elsewhere(row: CleanRow, layout: Layout, company: str | None) -> str | None:
    """People link a label or the company's name to its site, or write the address in its place."""
    columns, header = layout.columns, layout.header
    named = (*columns[Role.WEBSITE], *columns[Role.COMPANY])
    urls = [url for column in named for url in row.targets.get(column, ())]
    urls += [url for text in row.texts(columns[Role.COMPANY]) for url in URL.findall(text)]
    for url in urls:
        if website := company_website(url, company):
            return website
    if columns[Role.WEBSITE] or layout.is_website_chosen or not (row.links or company):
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


def _groups(row: CleanRow, layout: Layout) -> Sequence[str]:
    groups = (
        group
        for column in sorted(layout.columns[Role.GROUP])
        for text in row.texts([column])
        for group in _groups_in(text, layout.name(column))
    )
    return tuple(dict.fromkeys(groups))


@lru_cache(maxsize=1024)
def _groups_in(text: str, heading: str) -> list[str]:
    """A bare `1` or `A` says nothing without its column's name, so it becomes `Tier 1`."""
    names = filter(None, map(name_in, re.split(r"[,;|\n]", text)))
    return [f"{heading} {n}".strip() if re.fullmatch(r"\d+|[A-Za-z]", n) else n for n in names]


def _company_slug(row: CleanRow, links: list[Link], company_columns: Sequence[int]) -> str | None:
    """The row's company link. Of several, only the one in the company column can be trusted."""
    slugs = {link.company_slug for link in links if link.company_slug}
    if len(slugs) > 1:
        beside_name = (link for column in company_columns for link in row.links.get(column, ()))
        slugs = {link.company_slug for link in beside_name if link.company_slug}
    return slugs.pop() if len(slugs) == 1 else None
