from datetime import date

import pytest

from pipeline_defs.clients.sheets.delimited import DelimitedFile
from pipeline_defs.clients.sheets.grid import Row
from pipeline_defs.intake.config import Source
from pipeline_defs.intake.headers import ColumnRole
from pipeline_defs.intake.reading import inspect_source
from pipeline_defs.intake.rows import read_table
from pipeline_defs.intake.tabs import MonthCalendar

JOB = "https://www.linkedin.com/jobs/view/4055501234"
SEARCH = "https://www.linkedin.com/jobs/search"
PAGE = "https://www.linkedin.com/company/"


def read(*rows, configured=None, warnings=None):
    grid = [row if isinstance(row, Row) else Row(n, row) for n, row in enumerate(rows, start=1)]
    warn = ([] if warnings is None else warnings).append
    table = read_table(grid, configured or {}, warn, is_delimited=True)
    return [row for row in table if row.links or row.company or row.website]


def companies(*rows):
    warnings = []
    found = [(row.company, row.website) for row in read(*rows, warnings=warnings)]
    return found, [warning.partition(";")[0] for warning in warnings]


@pytest.mark.parametrize(
    "header",
    [
        ["Company", "Website", "Title", "Notes", "Link"],
        ["company_name", "DOMAIN", "jobTitle", " Comments ", ""],
        ["Employer*", "Company URL (optional)", "Position", "Remarks", "LinkedIn"],
        ["Firma", "Webseite", "Stelle", "Notizen", "Anzeige"],
        ["Organization", "Company Domain Name", "Role", "Note", "Ad"],
        ["Employer", "Employer URL", "Role", "Note", "Ad"],
        ["Societe", "Site web", "Intitulé", "Remarques", "Lien"],
    ],
)
def test_the_header_is_found_under_title_rows(header):
    titles = [["Competitor"], ["Date:", "3 August"], []]
    [row] = read(*titles, header, [" Tarn\nwick ", "Tarnwick.example", "Cook", "a\nb", JOB])
    assert (row.number, row.company, row.website) == (5, "Tarn wick", "https://tarnwick.example")
    assert (row.title, row.notes) == ("Cook", "a\nb")


def test_a_header_is_found_under_a_title_that_holds_a_link():
    rows = read(["Ours:", f"{PAGE}us"], ["Company", "Link"], ["Tarnwick", JOB])
    assert [row.company for row in rows] == [None, "Tarnwick"]


def test_a_header_is_found_under_a_wider_title():
    [row] = read(["Date:", "3 August", "By:", "Ida"], ["Company", "Link", "Who"], ["Möwe", JOB])
    assert row.company == "Möwe"


def test_a_header_may_link_to_a_search():
    [row] = read(Row(1, ["Company", "Link"], {1: [SEARCH]}), ["Möwe", JOB])
    assert row.company == "Möwe"


def test_a_second_table_has_its_own_header_but_a_row_of_data_is_none():
    rows = read(
        ["Company", "Kind", "From"],
        ["Möwe", "Client", "LinkedIn"],
        ["Tarnwick", "Client", JOB],
        ["Möwe", "Client", "Website"],
        ["Ostrel", "Shop", JOB],
        ["Link", "Employer"],
        [JOB, "Pellow"],
    )
    assert [row.company for row in rows] == ["Möwe", "Tarnwick", "Möwe", "Ostrel", "Pellow"]


def test_without_a_header_only_a_plain_home_page_is_taken():
    rows = read(
        ["Tarnwick", JOB, "tarnwick.com"],
        ["Node.js", "j.smith", "ASP.NET", JOB, "https://jobs.example/ad/1"],
        [JOB, "https://one.example", "https://two.example"],
    )
    assert [(row.company, row.website) for row in rows] == [
        (None, "https://tarnwick.com"),
        (None, None),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("company", "cell", "website"),
    [
        ("Tarnwick", "http://127.0.0.1:8123/shop/", "http://127.0.0.1:8123/shop/"),
        ("Tarnwick", "www.tarnwick.example/en?utm_source=x", "https://www.tarnwick.example/en"),
        ("Tarnwick", "x.com/tarnwick, tarnwick.example (shop)", "https://tarnwick.example"),
        ("Tarnwick", "https://de.indeed.com/cmp/tarnwick", None),
        ("Tarnwick", "glassdoor.co.uk", None),
        ("Tarnwick", "https://jobs.lever.co/tarnwick", None),
        ("Tarnwick", "https://www.etsy.com/shop/tarnwick", None),
        ("Tarnwick", "amazon.de/stores/tarnwick", None),
        ("AWS", "aws.amazon.com", "https://aws.amazon.com"),
        ("Tarnwick", "ida@tarnwick.example", None),
        ("Tarnwick", "ask J.Smith", None),
        ("Tarnwick", "n/a", None),
        ("LinkedIn", "linkedin.com", None),
        ("Xerox", "xerox.com", "https://xerox.com"),
        ("GitHub, Inc.", "github.com", "https://github.com"),
        ("https://tarnwick.example", "", "https://tarnwick.example"),
    ],
)
def test_a_website_is_the_companys_own_or_absent(company, cell, website):
    [row] = read(["Company", "Website", "Link"], [company, cell, JOB])
    assert row.website == website


@pytest.mark.parametrize("cell", ["", "-", "N/A", "#REF!", "?", "TBD", f"{PAGE}tarnwick"])
def test_a_placeholder_is_no_company(cell):
    [row] = read(["Company", "Link"], [cell, JOB])
    assert row.company is None


def test_an_accent_is_one_character_however_it_was_stored():
    [row] = read(["Company", "Link"], ["Mo\u0308we", JOB])
    assert row.company == "M\u00f6we"


def test_links_behind_text_count_and_lose_their_tokens():
    cells = ["Tarnwick", "our site", "linkedin.com/jobs/view/40555…"]
    targets = {0: [f"{PAGE}tarnwick"], 1: ["https://tarnwick.example?a=b"], 2: [f"{JOB}?trk=x"]}
    [row] = read(["Company", "Website", "Link"], Row(2, cells, targets))
    assert [link.url for link in row.links] == [f"{PAGE}tarnwick", JOB]
    assert (row.company_slug, row.website) == ("tarnwick", "https://tarnwick.example")


def test_of_several_company_links_only_the_company_columns_counts():
    rows = read(
        ["Company", "Link", "Notes"],
        [f"{PAGE}tarnwick", JOB, f"like {PAGE}rival"],
        ["", f"{JOB} {PAGE}tarnwick", f"like {PAGE}rival"],
    )
    assert [row.company_slug for row in rows] == ["tarnwick", None]


def test_configured_columns_replace_the_usual_ones():
    configured = {ColumnRole.COMPANY: "wer?", ColumnRole.WEBSITE: "D"}
    [row] = read(
        ["Company", "Wer", "", ""], ["Agency", "Möwe", JOB, "m.example"], configured=configured
    )
    assert (row.company, row.website) == ("Möwe", "https://m.example")


def test_uncertain_input_is_reported():
    warnings = []
    rows = [["Company", "Company", "Link"], ["", "Möwe", "Inc.", JOB], ["A", "B", "C", JOB]]
    found = read(*rows, configured={ColumnRole.WEBSITE: "Netz"}, warnings=warnings)
    assert [row.company for row in found] == ["Möwe", "A"]
    assert [warning[:32] for warning in warnings] == [
        "no column is named 'Netz', which",
        "two columns are named 'Company';",
        "rows 2, 3: there are more cells ",
    ]


@pytest.mark.parametrize(
    "header",
    [
        ["Company", "Website"],
        ["Nazwa firmy", "Strona internetowa"],
        ["Name der Firma", "Internetadresse"],
        ["Company / Organisation", "Website (if known)"],
        ["Cég", "Weboldal"],
        ["会社名", "URL"],
        ["job_company_name", "job_company_website"],
        ["company.name", "company.domain"],
        ["Organization - Name", "Primary domain"],
        ["Nom de l'entreprise", "Adresse"],
    ],
)
def test_a_table_needs_no_link(header):
    titles = [["Competitors"], ["Source:", "https://lists.example"]]
    rows = [["Möwe", "m.example"], ["Ostrel", ""], ["", "pellow.example"]]
    assert companies(*titles, header, *rows) == (
        [("Möwe", "https://m.example"), ("Ostrel", None), (None, "https://pellow.example")],
        [],
    )


def test_a_list_may_be_one_column():
    assert companies(["Company"], ["Shop"], ["Möwe"]) == ([("Shop", None), ("Möwe", None)], [])
    assert companies(["a.example"], ["b.example"]) == (
        [(None, "https://a.example"), (None, "https://b.example")],
        [],
    )


@pytest.mark.parametrize(
    "above", [[], [["Kas", "Kes", "Kus"]], [["Owner", "Name", "Company size"]]]
)
def test_columns_are_identified_by_their_values(above):
    rows = [["Ida", "Tarnwick Ltd", "tarnwick.example"], ["Bo", "Möwe", "www.seagull.example"]]
    found, warnings = companies(*above, *rows * 150)
    assert set(found) == {
        ("Tarnwick Ltd", "https://tarnwick.example"),
        ("Möwe", "https://www.seagull.example"),
    }
    assert (len(found), warnings) == (300, [])


def test_an_uncertain_column_is_named():
    assert companies(["Kes", "Link"], ["Möwe", JOB]) == (
        [(None, None)],
        ["column A ('Kes') may hold the company, and was not read as that"],
    )
    _, [doubt] = companies(["Client", "Name", "Website"], ["yes", "Pellow", "pellow.example"])
    assert doubt.startswith("column A ('Client') was read as the company, but column B ('Name')")


def test_what_is_skipped_is_reported():
    rows = [["Möwe", "facebook.com/moewe"], *[["", "", "to do"]] * 7, ["Total", "", "8"]]
    assert companies(["Company", "Website", "Notes"], *rows) == (
        [("Möwe", None)],
        [
            "row 2: the website was not used, since it is not the address of a company's own site",
            "rows 3, 4, 5, 6, 7 and 3 more: skipped, since there is no LinkedIn link, website or "
            "company name",
        ],
    )


def test_a_link_that_a_csv_file_has_lost_is_reported():
    _, warnings = companies(["Company", "Job link"], ["Möwe", "Apply"], ["Pellow", JOB])
    assert warnings == ["row 2: the link is only text"]


def test_pricing_pages_and_groups_are_read():
    rows = read(
        ["Company", "Website", "Pricing page", "Tier", "Tags"],
        ["Möwe", "m.example/de", "/preise", "1", "CRM; EU, CRM"],
        Row(3, ["Pellow", "", "here", "n/a"], {2: ["https://p.example/plans?trk=x"]}),
        ["Ostrel", "o.example", "$9.99 a month"],
    )
    assert [(row.pricing_page, row.groups) for row in rows] == [
        ("https://m.example/preise", ("Tier 1", "CRM", "EU")),
        ("https://p.example/plans", ()),
        (None, ()),
    ]


def test_an_inspection_counts_the_companies_that_have_no_link():
    sheet = DelimitedFile("a", b"Company,Website\nPellow,\n,o.example")
    inspection = inspect_source(Source("a"), sheet, MonthCalendar("2026-01", date(2026, 8, 1)))
    [notice] = inspection.notices
    assert notice.endswith(": 2, such as 'Pellow', 'https://o.example'")
