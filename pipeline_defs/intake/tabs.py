"""Decides which month each tab of a spreadsheet belongs to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from pipeline_defs.clients.sheets.grid import is_own_tab
from pipeline_defs.config.months import NamedMonth, month_in, month_key, open_months, year_in

# An .xlsx file allows no longer name, so Google's export cuts one there.
_LONGEST_XLSX_NAME = 31


@dataclass(frozen=True)
class TabMonths:
    """Each tab's month. If no tab is named for a month, they all share `sole_month`."""

    by_tab: Mapping[str, str] = field(default_factory=dict)
    sole_month: str | None = None


@dataclass(frozen=True)
class MonthCalendar:
    """The months that can be read: from PRICETRAIL_FIRST_MONTH to next month."""

    first_month: str
    today: date

    @property
    def months(self) -> list[str]:
        return open_months(self.first_month, self.today)


def assign_months(
    title: str, tabs: Sequence[str], year: int | None, calendar: MonthCalendar, earlier: TabMonths
) -> TabMonths:
    """A tab keeps the month from the `earlier` read, so that `Aug` does not move a year later.

    Only a year in the tab's own name, or in the source's setting, overrides that.
    """
    tabs = [tab for tab in tabs if not is_own_tab(tab)]
    named = {tab: month for tab in tabs if (month := _month_of(tab, calendar.today))}
    if not named:
        sole_month = _sole_month(title, year, calendar, earlier)
        return TabMonths(dict.fromkeys(tabs, sole_month), sole_month)

    newly_dated = {
        month.key(calendar.today)
        for tab, month in named.items()
        if month.year and tab not in earlier.by_tab
    }
    by_tab = {}
    for tab, month in named.items():
        kept = None if month.year or year else _earlier_month(tab, month, tabs, earlier)
        # Last year's `Aug` has become `Aug 2025`, so the tab now called `Aug` is a new one.
        if kept is None or kept in newly_dated:
            kept = month.key(calendar.today, year or year_in(title))
        by_tab[tab] = kept
    return TabMonths(by_tab)


def skipped_tabs(
    tabs: Sequence[str], assigned: TabMonths, calendar: MonthCalendar
) -> dict[str, str]:
    """The tabs that are not read, each with the reason."""
    reasons = {}
    last_month = calendar.months[-1]
    for tab in tabs:
        month = assigned.by_tab.get(tab)
        if month is None and not is_own_tab(tab):
            reasons[tab] = "its name has no month"
        elif month and month < calendar.first_month:
            reasons[tab] = f"{month} is before PRICETRAIL_FIRST_MONTH; set that earlier to read it"
        elif month and month > last_month:
            reasons[tab] = f"{month} is read from the month before it"
    return reasons


def undated_tabs(tabs: Sequence[str], assigned: TabMonths, year: int | None) -> list[str]:
    """In a source with month tabs, the tabs whose names do not settle their month."""
    if assigned.sole_month:
        return []
    return [
        tab
        for tab in tabs
        if not is_own_tab(tab)
        and (tab not in assigned.by_tab or (_may_have_lost_its_year(tab) and not year))
    ]


def _may_have_lost_its_year(tab: str) -> bool:
    return len(tab) == _LONGEST_XLSX_NAME and year_in(tab) is None


def _month_of(tab: str, today: date) -> NamedMonth | None:
    # What is left of `August 2025` may be `August 20`, which is not 2020.
    return month_in(tab.removesuffix("20") if _may_have_lost_its_year(tab) else tab, today)


def _earlier_month(
    tab: str, month: NamedMonth, tabs: Sequence[str], earlier: TabMonths
) -> str | None:
    """The month that this tab had before, under this name or one that no longer exists."""
    if earlier.sole_month:
        return None
    former_names = [tab] if tab in earlier.by_tab else set(earlier.by_tab) - set(tabs)
    keys = [earlier.by_tab[name] for name in former_names]
    return max((key for key in keys if int(key[5:]) == month.number), default=None)


def _sole_month(title: str, year: int | None, calendar: MonthCalendar, earlier: TabMonths) -> str:
    in_name = month_in(title, calendar.today)
    from_name = in_name.key(calendar.today, year) if in_name else None
    choices = (from_name, earlier.sole_month) if year else (earlier.sole_month, from_name)
    # A month with no partition would leave the whole source unread.
    usable = (month for month in choices if month and month in calendar.months)
    return next(usable, month_key(calendar.today))
