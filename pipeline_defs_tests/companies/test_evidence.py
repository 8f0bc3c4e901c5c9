import pytest

from pipeline_defs.companies.evidence import SiteFacts, Suggestion, gather_evidence, weigh
from pipeline_defs.companies.guesses import CompanyQuery
from pipeline_defs.db.tables.companies import LeadSource

ACME = CompanyQuery(("Acme",), hints=("acme",))
LINKED = CompanyQuery(("Acme",), slugs=("acmehq",))
RECRUITED = CompanyQuery(("Acme",), slugs=("hirewell",), hints=("hirewell",))
JOB, COMMON_JOB = "anvil-tester", "senior-software-engineer"


def site(host, *slugs, title="Acme", job=None, read_error=None):
    return SiteFacts(f"https://{host}/", title, None, slugs, job, "/careers", read_error)


NAMESAKE = site("acme.com", "acme")
BLOCKED = site("acme.net", title=None, read_error="It turns robots away.")

# The company, the sites found, and the status with the best lead.
CASES = {
    "name and slug, with no rival": (ACME, [NAMESAKE], "matched_by_name acme.com"),
    "a name alone": (ACME, [site("acme.com")], "needs_review acme.com"),
    "a slug that extends the name": (ACME, [site("acme.com", "acmehq")], "needs_review acme.com"),
    "a slug against a site of the same name": (
        ACME,
        [site("acme.io"), NAMESAKE],
        "needs_review acme.com",
    ),
    "a slug against a site that cannot be read": (
        ACME,
        [BLOCKED, NAMESAKE],
        "needs_review acme.com",
    ),
    "two sites of one firm": (
        ACME,
        [NAMESAKE, site("acme.de", "acme")],
        "matched_by_name acme.com",
    ),
    "a job against a slug": (ACME, [NAMESAKE, site("acme.io", job=JOB)], "confirmed acme.io"),
    "a common job against a slug": (
        ACME,
        [NAMESAKE, site("acme.io", job=COMMON_JOB)],
        "needs_review acme.com",
    ),
    "a job on two sites": (
        ACME,
        [site("acme.com", job=JOB), site("acme.io", job=JOB)],
        "needs_review acme.com",
    ),
    "a job on a site of another name": (
        ACME,
        [site("hirewell.com", title="Hirewell", job=JOB)],
        "not_found",
    ),
    "the row's company link against a job": (
        LINKED,
        [site("acme.com", job=JOB), site("acme.io", "acmehq")],
        "confirmed acme.io",
    ),
    "a job on another company's site": (
        LINKED,
        [site("acme.com", "acme", job=JOB)],
        "needs_review acme.com",
    ),
    "a recruiter's company link": (
        RECRUITED,
        [site("hirewell.com", "hirewell", title="Hirewell"), NAMESAKE],
        "needs_review acme.com",
    ),
    "a recruiter's company link against a job": (
        RECRUITED,
        [site("hirewell.com", "hirewell", title="Hirewell"), site("acme.com", "acme", job=JOB)],
        "confirmed acme.com",
    ),
    "a company link unlike the name, on a site that has the name": (
        CompanyQuery(("Acme",), slugs=("anvil-holdings",)),
        [NAMESAKE, site("acme.io", "anvil-holdings")],
        "confirmed acme.io",
    ),
    "the plain slug, where LinkedIn has a longer name": (
        CompanyQuery(("Acme",), hints=("acme-robotics",)),
        [NAMESAKE],
        "needs_review acme.com",
    ),
    "the firm that has only the short name": (
        CompanyQuery(("Acme Security",), hints=("acme",)),
        [NAMESAKE],
        "needs_review acme.com",
    ),
    "a short slug on a site that has the full name": (
        CompanyQuery(("Acme Security",)),
        [site("acme.com", "acme", title="Acme Security")],
        "matched_by_name acme.com",
    ),
    "the name inside another word": (
        CompanyQuery(("Arc",)),
        [site("search.com", "search", title="Search")],
        "not_found",
    ),
}


@pytest.mark.parametrize(("wanted", "sites", "expected"), CASES.values(), ids=CASES)
def test_evidence_is_weighed(wanted, sites, expected):
    tips = [Suggestion(each.url, LeadSource.GUESS) for each in sites]
    verdict = weigh(map(gather_evidence, [wanted] * len(sites), tips, sites))
    assert [verdict.status, *(lead.site for lead in verdict.leads[:1])] == expected.split()
