"""Reads one opened source: the path that `inspect sheet` and the pipeline share."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from pipeline_defs.clients.sheets.grid import Spreadsheet
from pipeline_defs.intake.config import Source
from pipeline_defs.intake.table import SheetRow, read_table
from pipeline_defs.intake.tabs import Calendar, TabMonths, assign_months, passed_over, undated_tabs


@dataclass(frozen=True)
class Tab:
    name: str
    position: int
    month: str
    rows: Iterator[SheetRow]


class Reading:
    """`notices` says what was passed over or doubtful; it grows as the rows are read."""

    def __init__(
        self, source: Source, sheet: Spreadsheet, calendar: Calendar, earlier: TabMonths
    ) -> None:
        self._source = source
        self._sheet = sheet
        self.title = sheet.title
        by_name = assign_months(sheet.title, sheet.tabs, source.year, calendar, earlier)
        self.undated_tabs = undated_tabs(sheet.tabs, by_name, source.year)
        self.chosen = {tab: m for tab, m in source.tab_months.items() if tab in self.undated_tabs}
        months = {**by_name.by_tab, **self.chosen}
        self.assigned = replace(by_name, by_tab={t: months[t] for t in sheet.tabs if t in months})
        self.passed_over = passed_over(sheet.tabs, self.assigned, calendar)
        self.notices = [
            f"tab {tab!r} was passed over: {reason}" for tab, reason in self.passed_over.items()
        ]
        self.notices += [
            f"tab {tab!r} was filed under {month}, but an export may have cut the year from its "
            "name; shorten the name, or choose its month on the dashboard"
            for tab, month in self.assigned.by_tab.items()
            if tab in self.undated_tabs and tab not in self.chosen
        ]
        self.notices += sheet.caveats

    @property
    def months(self) -> set[str]:
        return {month for tab, month in self.assigned.by_tab.items() if tab not in self.passed_over}

    @property
    def undated_months(self) -> set[str]:
        """The months that tabs were given for want of one in their names."""
        return set(filter(None, [self.assigned.sole_month, *self.chosen.values()]))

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
        """With what an earlier reading said of the tabs that this one left alone."""
        unread = set(self.assigned.by_tab).difference(self.passed_over, (tab.name for tab in read))
        starts = tuple(map(_in_tab, unread))
        return list(dict.fromkeys([*self.notices, *(n for n in earlier if n.startswith(starts))]))

    def _warn(self, tab: str, text: str) -> None:
        self.notices.append(_in_tab(tab) + text)


def _in_tab(tab: str) -> str:
    return f"in tab {tab!r}, " if tab else ""
