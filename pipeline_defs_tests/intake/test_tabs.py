from datetime import date

import pytest

from pipeline_defs.intake.tabs import MonthCalendar, TabMonths, assign_months, skipped_tabs

NOW = MonthCalendar("2024-01", date(2026, 9, 10))
NEXT_YEAR = MonthCalendar("2024-01", date(2027, 9, 10))


def assign(*tabs, title="Leads", year=None, calendar=NOW, earlier=None):
    return assign_months(title, tabs, year, calendar, earlier or TabMonths())


@pytest.mark.parametrize(
    ("title", "year", "month"),
    [("Leads", None, "2026-08"), ("Leads 2025", None, "2025-08"), ("Leads 2025", 2024, "2024-08")],
)
def test_the_year_comes_from_the_setting_then_the_title(title, year, month):
    assigned = assign("Aug", "Aug 2026", title=title, year=year)
    assert assigned.by_tab == {"Aug": month, "Aug 2026": "2026-08"}


@pytest.mark.parametrize(
    ("tabs", "year", "months"),
    [
        (["Aug", "Sep"], None, ["2026-08", "2027-09"]),
        (["August"], None, ["2026-08"]),
        (["Aug 2026", "Aug"], None, ["2026-08", "2027-08"]),
        (["Aug"], 2025, ["2025-08"]),
    ],
)
def test_a_tab_keeps_its_year_until_someone_says_otherwise(tabs, year, months):
    later = assign(*tabs, year=year, calendar=NEXT_YEAR, earlier=assign("Aug"))
    assert list(later.by_tab.values()) == months


@pytest.mark.parametrize(
    ("title", "month"), [("jobs-aug", "2026-08"), ("jobs", "2026-09"), ("2019-05", "2026-09")]
)
def test_a_source_with_no_month_tab_has_one_permanent_month(title, month):
    first = assign("Sheet1", "Pricetrail links", title=title)
    later = assign("Sheet1", "More", title=title, calendar=NEXT_YEAR, earlier=first)
    assert first.by_tab == {"Sheet1": month}
    assert later == TabMonths({"Sheet1": month, "More": month}, month)


def test_each_skipped_tab_has_its_reason():
    tabs = ["Oct", "Marketing", "Dec 2023", "Nov 2026", "Pricetrail prices"]
    assert skipped_tabs(tabs, assign(*tabs), NOW) == {
        "Marketing": "its name has no month",
        "Dec 2023": "2023-12 is before PRICETRAIL_FIRST_MONTH; set that earlier to read it",
        "Nov 2026": "2026-11 is read from the month before it",
    }
