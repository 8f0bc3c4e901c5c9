import pytest

from pipeline_defs.companies.home_page import read_careers_page


def read(body):
    return read_careers_page(f"<body>{body}</body>".encode(), "https://careers.acme.example/")


@pytest.mark.parametrize(
    ("job", "body"),
    [
        ("vp-r-d", "<li>VP R&amp;D</li>"),
        ("anvil-tester", "<a><span>Anvil Tester</span><span>Leeds</span></a>"),
        ("anvil-tester", "<h3><b>Anvil</b> Tester</h3>"),
        ("anvil-tester", "<div hidden><p>Anvil Tester – Leeds (hybrid)</p></div>"),
        ("bäcker-m-w-d", "<h2>Bäcker (w/m/d)</h2>"),
        ("vp-r-d", '<script>window.data = {"jobs": [{"title": "VP R\\u0026D"}]}</script>'),
    ],
)
def test_a_job_is_found_as_pages_write_it(job, body):
    assert read(body).lists(job)


@pytest.mark.parametrize(
    "body",
    [
        "<li>Senior Anvil Tester</li>",
        "<p>Sam Roe, Anvil Tester</p>",
        "<p>You will report to an anvil tester.</p>",
        "",
    ],
)
def test_another_title_or_a_mention_is_no_listing(body):
    assert not read(body).lists("anvil-tester")
    assert not read(body).lists("🚀")


def test_only_the_firms_own_pages_and_its_job_board_are_followed():
    page = read(
        '<a href="https://www.acme.example/all">See all open roles</a><a href="/blog">Blog</a>'
        '<a href="https://www.lever.co/">Our integration</a>'
        '<a href="https://indeed.com/jobs">Jobs</a><a href="https://jobs.lever.co/acme">Apply</a>'
    )
    assert page.career_links == ("https://jobs.lever.co/acme", "https://www.acme.example/all")
