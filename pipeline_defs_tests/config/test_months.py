from datetime import date

import pytest

from pipeline_defs.config.months import month_in, open_months, parse_month, year_in
from pipeline_defs.runtime.errors import InputError

TODAY = date(2026, 12, 10)
NAMES = {
    "2026-08": [
        *("aug", "Aug ", "AUGUST", "Aug 2026", "aug26", "Aug '26", "Aug-26", "2026-08", "08/2026"),
        *("Jobs - Aug", "JobsAug", "jobs_2026_8", "082026", "202608", "15.08.2026", "Aug 15"),
        *("2026年8月", "8月", "2026년 8월", "8/2026", "8 2026", "82026", "20268", "Leads Ago 2026"),
        *("août", "aout", "Agosto", "ago", "augustus", "Sierpień", "elokuu", "Ağustos", "Август"),
    ],
    "2025-08": ["Aug 2025", "aug25", "Aug ’25", "2025 August", "leads-2025-08-31", "Aug. 25 (2)"],
    "2026-09": ["Sept", "Sept.", "Sep-Oct", "settembre"],
    "2026-03": ["März", "Maerz", "Mrz", "mars", "Vagas Março", "Marketing Mar"],
    "2026-10": ["Leads Okt", "out 2026"],
    "2026-12": ["Dec", "Dez", "déc."],
    "2027-01": ["Jan", "Jänner", "enero"],
    "2026-02": ["Feb", "février"],
}


@pytest.mark.parametrize(("key", "name"), [(k, name) for k in NAMES for name in NAMES[k]])
def test_a_name_gives_its_month(key, name):
    assert month_in(name, TODAY).key(TODAY) == key


@pytest.mark.parametrize(
    "name",
    [
        *("Marketing", "Maybe", "Decisions", "Junior roles", "Sheet1", "Summary", "2026", ""),
        *("Lead gen", "Data set", "Reached out", "Jan's leads", "Q3 2026", "Q3-2026", "2026-13"),
        *("Week 08/2026", "Batch 3 2026", "01-02-2026", "2025-2026", "Lead gen 2026", "1 2 2026"),
    ],
)
def test_other_names_give_none(name):
    assert month_in(name, TODAY) is None


def test_a_month_without_a_year_is_at_most_next_month():
    june = date(2026, 6, 30)
    keys = [parse_month(name, june) for name in ("jan", "July", "aug", "Aug 2026", "2024-02")]
    assert keys == ["2026-01", "2026-07", "2025-08", "2026-08", "2024-02"]


@pytest.mark.parametrize("text", ["augg", "2026-13", "8", "Jobs aug", "aug sep", "aug 15", ""])
def test_a_setting_must_be_a_month_and_no_more(text):
    with pytest.raises(InputError, match="is not a month"):
        parse_month(text, TODAY)


def test_a_span_of_years_is_no_year():
    titles = ["Leads 2025", "Leads 2025-2026", "Leads 2025/26", "Top 20250"]
    assert [year_in(title) for title in titles] == [2025, None, None, None]


def test_next_month_is_open():
    assert open_months("2026-11", TODAY) == ["2026-11", "2026-12", "2027-01"]
