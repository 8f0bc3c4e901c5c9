"""Reads an opened spreadsheet into rows by month, without touching the database.

The pipeline, `pricetrail inspect sheet` and the dashboard's preview all read through `SheetReader`.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from pipeline_defs.clients.sheets.grid import Spreadsheet, column_letters
from pipeline_defs.intake.config import Source
from pipeline_defs.intake.layout import TableLayout, rows_with_layout
from pipeline_defs.intake.rows import SheetRow, parse_row, read_table
from pipeline_defs.intake.tabs import MonthCalendar, assign_months, skipped_tabs, undated_tabs
from pipeline_defs.links.linkedin import Classification

_PREVIEW_ROWS = 8


@dataclass(frozen=True)
class Tab:
    name: str
    position: int
    month: str
    rows: Iterator[SheetRow]


class SheetReader:
    """`notices` tells the user what was skipped or uncertain. It grows as rows are read."""

    def __init__(self, source: Source, sheet: Spreadsheet, calendar: MonthCalendar) -> None:
        self._source = source
        self._sheet = sheet
        named = assign_months(sheet.title, sheet.tabs, source.year, calendar, source.earlier_months)
        self.undated_tabs = undated_tabs(sheet.tabs, named, source.year)
        self._chosen = {t: m for t, m in source.chosen_months.items() if t in self.undated_tabs}
        months = {**named.by_tab, **self._chosen}
        self.assigned = replace(named, by_tab={t: months[t] for t in sheet.tabs if t in months})
        self._skipped = skipped_tabs(sheet.tabs, self.assigned, calendar)
        self.notices = [f"tab {tab!r} was skipped: {why}" for tab, why in self._skipped.items()]
        self.notices += [
            f"tab {tab!r} was filed under {month}, but an export may have cut the year from its "
            "name; shorten the name, or choose its month on the dashboard"
            for tab, month in self.assigned.by_tab.items()
            if tab in self.undated_tabs and tab not in self._chosen
        ]
        self.notices += sheet.caveats

    @property
    def months(self) -> set[str]:
        return {month for tab, month in self.assigned.by_tab.items() if tab not in self._skipped}

    @property
    def undated_months(self) -> set[str]:
        """The months assigned to tabs whose names have none."""
        return set(filter(None, [self.assigned.sole_month, *self._chosen.values()]))

    def tabs(self, months: Collection[str]) -> list[Tab]:
        """The tabs of these months, in the spreadsheet's order."""
        wanted = self.months.intersection(months)
        names = [tab for tab, month in self.assigned.by_tab.items() if month in wanted]
        tabs = []
        for name, cells in zip(names, self._sheet.read(names), strict=True):
            warn = partial(self._warn, name)
            rows = read_table(cells, self._source.columns, warn, is_delimited=not name)
            tabs.append(Tab(name, self._sheet.tabs.index(name), self.assigned.by_tab[name], rows))
        return tabs

    def notices_after(self, earlier: Iterable[str], read: Collection[Tab]) -> list[str]:
        """This read's notices, plus the `earlier` ones about tabs that it did not read."""
        unread = set(self.assigned.by_tab).difference(self._skipped, (tab.name for tab in read))
        starts = tuple(map(_in_tab, unread))
        return list(dict.fromkeys([*self.notices, *(n for n in earlier if n.startswith(starts))]))

    def _warn(self, tab: str, text: str) -> None:
        self.notices.append(_in_tab(tab) + text)


def _in_tab(tab: str) -> str:
    return f"in tab {tab!r}, " if tab else ""


@dataclass(frozen=True, slots=True)
class InspectedLink:
    """A link where it first appears, with the first company and website in any of its rows."""

    url: str
    identity: str
    classification: Classification
    company_hint: str | None
    company: str | None
    website: str | None
    tab: str | None
    row: int


@dataclass(frozen=True)
class Inspection:
    links: Sequence[InspectedLink]
    notices: Sequence[str]


def inspect_source(source: Source, sheet: Spreadsheet, calendar: MonthCalendar) -> Inspection:
    """The distinct links that a run would find in the spreadsheet."""
    reader = SheetReader(source, sheet, calendar)
    sightings: dict[str, list[tuple[str, InspectedLink]]] = {}
    without_link: dict[str, None] = {}
    for tab in reader.tabs(reader.months):
        for row in tab.rows:
            if not row.links and (name := row.company or row.website or row.pricing_page):
                without_link[name] = None
            for link in row.links:
                seen = InspectedLink(
                    url=link.url,
                    identity=link.identity,
                    classification=link.classification,
                    company_hint=link.company_hint,
                    company=row.company,
                    website=row.website,
                    tab=tab.name or None,
                    row=row.number,
                )
                sightings.setdefault(link.identity, []).append((tab.month, seen))
    if without_link:
        first = ", ".join(map(repr, islice(without_link, 3)))
        count = f"{len(without_link):,}, such as {first}"
        reader.notices.append(f"companies in rows with no link, which a run reads too: {count}")
    elif not sightings:
        reader.notices.append("no LinkedIn link was found")
    return Inspection([_merge_sightings(seen) for seen in sightings.values()], reader.notices)


def _merge_sightings(sightings: list[tuple[str, InspectedLink]]) -> InspectedLink:
    links = [link for _, link in sorted(sightings, key=lambda sighting: sighting[0])]
    return replace(
        links[0],
        company_hint=next((link.company_hint for link in links if link.company_hint), None),
        company=next((link.company for link in links if link.company), None),
        website=next((link.website for link in links if link.website), None),
    )


@dataclass(frozen=True)
class Preview:
    """The first rows of a tab as a run would read them, for the user to check its columns."""

    tab: str
    layout: TableLayout
    # Each column's label, by the name or letter under which a choice of it is stored.
    columns: Mapping[str, str]
    rows: Sequence[SheetRow]
    notices: Sequence[str]


def preview_tab(
    source: Source, sheet: Spreadsheet, tab: str | None, calendar: MonthCalendar
) -> Preview:
    """Without a tab, it shows the first that would be read."""
    reader = SheetReader(source, sheet, calendar)
    if tab is None or tab not in sheet.tabs:
        tab = next(iter(reader.assigned.by_tab), sheet.tabs[0])
    [cells] = sheet.read([tab])
    table = (pair for pair in rows_with_layout(cells, source.columns) if not pair[0].is_title)
    first = list(islice(table, _PREVIEW_ROWS))
    layout = first[0][0] if first else TableLayout()
    width = max([len(layout.header.names), *(len(row.cells) for _, row in first)])
    return Preview(
        tab=tab,
        layout=layout,
        columns={_column_key(layout, column): layout.label(column) for column in range(width)},
        rows=[parse_row(row, its_layout) for its_layout, row in first],
        notices=[*layout.warnings, *reader.notices],
    )


def _column_key(layout: TableLayout, column: int) -> str:
    """Prefers the column's name to its letter, since a name survives moving the column."""
    return layout.name(column) if layout.header.has_unique_name(column) else column_letters(column)
