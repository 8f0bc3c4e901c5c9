"""Writes the demo's spreadsheet. Its rows are dated back from today, so they never go stale."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from uuid import uuid4

from pipeline_defs.demo.pages import NAMES, SampleSite
from pipeline_defs.demo.software import VENDORS

_COLUMN_WIDTHS = {
    "Date added": 12,
    "LinkedIn link": 90,
    "Company": 24,
    "Website": 24,
    "Title": 36,
    "Group": 16,
}
_LINKEDIN = "https://www.linkedin.com"


@dataclass(frozen=True)
class _Row:
    days_ago: int
    link: str | None
    title: str | None = None
    site: SampleSite | None = None
    company: str | None = None
    # The cell shows this text, with the link behind it.
    shown_as: str | None = None


_ROWS = (
    _Row(41, f"{_LINKEDIN}/jobs/view/4100200301", "Head of E-commerce", SampleSite.OUTFITTERS),
    _Row(38, f"{_LINKEDIN}/company/roesterei-morgenrot/", site=SampleSite.ROASTERY),
    _Row(34, f"{_LINKEDIN}/jobs/view/4100200302/", "Pricing Analyst", SampleSite.SOFTWARE),
    # Competitors, listed by name and website alone.
    *(_Row(33, None, site=SampleSite(slug)) for slug, vendor in VENDORS.items() if vendor.group),
    # The first link again, as a search page gives it.
    _Row(
        32,
        f"{_LINKEDIN}/jobs/search/?currentJobId=4100200301&keywords=outdoor",
        "Head of E-commerce",
        SampleSite.OUTFITTERS,
    ),
    _Row(
        22,
        f"{_LINKEDIN}/posts/lumenquill_versioned-handbooks-activity-7400000000000000001-Qx7a",
        "Versioned handbooks are here",
        SampleSite.SOFTWARE,
    ),
    _Row(
        17,
        f"{_LINKEDIN}/jobs/view/4100200303",
        "Röstmeister (m/w/d)",
        SampleSite.ROASTERY,
        shown_as="See the job ad",
    ),
    # Only the slug names its company.
    _Row(12, f"{_LINKEDIN}/jobs/view/account-executive-at-lumenquill-4100200304"),
    # The third link again, as a phone shares it.
    _Row(
        9,
        "de.linkedin.com/jobs/view/pricing-analyst-at-lumenquill-4100200302?trk=share",
        "Pricing Analyst",
        SampleSite.SOFTWARE,
    ),
    # Nothing names its company.
    _Row(6, f"{_LINKEDIN}/jobs/view/4100200305"),
    # A company whose website cannot be found.
    _Row(3, f"{_LINKEDIN}/jobs/view/4100200306", "Buyer", company="Tidewren Ceramics"),
    _Row(
        0,
        f"{_LINKEDIN}/feed/update/urn:li:activity:7400000000000000002/",
        "A second workshop opens",
        SampleSite.OUTFITTERS,
    ),
)


def days_with_new_rows(today: date) -> set[date]:
    return {today - timedelta(days=row.days_ago) for row in _ROWS}


def write_workbook(
    path: Path, origins: Mapping[SampleSite, str], today: date, *, as_of: date | None = None
) -> None:
    """Writes the workbook as it is today, or as it was on the earlier day `as_of`.

    It leaves out the rows of any site that is not in `origins`.
    """
    import openpyxl

    book = openpyxl.Workbook()
    book.remove(book.worksheets[0])
    for row in _ROWS:
        added = today - timedelta(days=row.days_ago)
        if added > (as_of or today) or (row.site and row.site not in origins):
            continue
        name = f"{added:%B %Y}"
        if name not in book:
            tab = book.create_sheet(name)
            tab.append(list(_COLUMN_WIDTHS))
            for letter, width in zip("ABCDEF", _COLUMN_WIDTHS.values(), strict=True):
                tab.column_dimensions[letter].width = width
        tab = book[name]
        company, website = (NAMES[row.site], origins[row.site]) if row.site else (row.company, None)
        group = VENDORS[row.site].group if row.site in VENDORS else None
        tab.append([added, row.shown_as or row.link, company, website, row.title, group])
        if row.shown_as:
            tab.cell(tab.max_row, 2).hyperlink = row.link
    # Another demo process may be reading it.
    draft = path.with_name(f".{uuid4().hex}.xlsx")
    book.save(draft)
    draft.replace(path)
