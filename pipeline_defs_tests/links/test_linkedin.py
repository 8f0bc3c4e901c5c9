import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline_defs.links.linkedin import distinct, scrub
from pipeline_defs.links.sites import is_linkedin

SITE = "https://www.linkedin.com"
JOB = f"{SITE}/jobs/view/4055501234"
POST = f"{SITE}/feed/update/urn:li:activity:7300011122233344455"
COMPANY = f"{SITE}/company/tarnwick"

FORMS = {
    f"{SITE}/company/5550123": [f"{SITE}/sales/company/5550123/people?_ntb=SECRET"],
    JOB: [
        "HTTP://FR.LINKEDIN.COM/Jobs/View/4055501234/#top",
        "www.linkedin.com/comm/jobs/view/4055501234/?otpToken=SECRET&amp;midToken=SECRET",
        f"{SITE}:443//jobs/view/4055501234&trk=SECRET",
        f"{SITE}/jobs/view/level-2-analyst-2027-at-tarnwick-77-4055501234",
        f"{SITE}/jobs/view/externalApply/4055501234?url=https%3A%2F%2Fjobs.example%2F1",
        f"{SITE}/jobs/search/?f_T=1,2&keywords=(a)&currentJobId=4055501234&refId=SECRET",
        f"{SITE}/company/tarnwick/jobs?currentJobId=4055501234",
        f"{SITE}/jobs/view/ui%2Fux-designer-at-tarnwick-4055501234/apply-1234567",
        f"{SITE}/jobs/view/4055501234/apply-1234567",
        f"{SITE}/jobs2/view/4055501234?currentJobId=1",
        f"{SITE}/viewjob?jobId=4055501234",
        f"{SITE}/checkpoint/lg/login?session_redirect=%2Fjobs%2Fview%2F4055501234",
        f"https://www.google.co.uk/url?q={JOB}%3Ftrk%3DSECRET&usg=SECRET",
        f"https://nam04.safelinks.protection.outlook.com/?url={JOB}&data=05|SECRET",
        f"https://statics.teams.cdn.office.net/assets/safelinks/1/atp-safelinks.html?url={JOB}",
        f"https://duckduckgo.com/l/?uddg={JOB}&rut=SECRET",
        "https://urldefense.proofpoint.com/v2/url"
        "?u=https-3A__www.linkedin.com_jobs_view_cook-2Dat-2Dx-2D4055501234&d=SECRET",
        f"https://urldefense.com/v3/__{JOB}__",
        "https%3A%2F%2Fwww.linkedin.com%2Fjobs%2Fview%2F4055501234%3FmidToken%3DSECRET",
        "https:\\/\\/www.linkedin.com\\/jobs\\/view\\/4055501234",
        "https://www.linked\u200bin.com/jobs/view/4055501234\u00a0",
        f"**{JOB}**, or ({JOB}). 応募は{JOB}です",
        f"<{JOB}|Apply>",
    ],
    POST: [
        f"{SITE}/posts/ida-k_share-2027-plans-activity-7300011122233344455-a_Bc?rcm=SECRET",
        f"{SITE}/embed/feed/update/urn%3Ali%3Aactivity%3A7300011122233344455",
        f"{SITE}/feed/?highlightedUpdateUrn=urn%3Ali%3Aactivity%3A7300011122233344455",
    ],
    f"{SITE}/feed/update/urn:li:ugcPost:7300011122233344455": [
        f"{SITE}/posts/ida-k_hello-ugcPost-7300011122233344455-Zz9_"
    ],
    COMPANY: [
        f"{SITE}/company/TarnWick/life/",
        f"{SITE}/showcase/tarnwick.",
        f"<a href='{COMPANY}'>us</a>",
        f"[{COMPANY}]({COMPANY}?trk=SECRET)",
        f"{COMPANY},Berlin",
        f"{COMPANY}%3Ftrk%3DSECRET",
        f"{SITE}/authwall?trkInfo=SECRET&sessionRedirect={COMPANY}",
    ],
    f"{SITE}/company/tarnwick%2C-inc./": [f"{SITE}/company/tarnwick,-inc./about"],
    f"{SITE}/company/l%27%C3%A9tang-%28uk%29": [f"({SITE}/company/L'Étang-(UK))"],
    "https://lnkd.in/aB-c_9": ["see LNKD.IN/aB-c_9/?trk=SECRET.", f"{SITE}/slink?code=aB-c_9"],
    f"{SITE}/company/m%C3%B6we": [f"{SITE}/company/mo%CC%88we"],
}
PASTED = [(text, url) for url, texts in FORMS.items() for text in texts]


def find_links(text):
    return distinct(scrub(text).links)


@pytest.mark.parametrize(("text", "url"), PASTED)
def test_one_object_is_one_link_however_it_was_pasted(text, url):
    assert [link.url for link in find_links(text)] == [url]
    assert "SECRET" not in scrub(text).text


@pytest.mark.parametrize(
    ("path", "identity", "classification", "hint", "slug"),
    [
        ("jobs/view/cook-at-sea-at-m%C3%B6we-4055501234", "job:4055501234", "job", "möwe", None),
        ("jobs/view/chat-lead-4055501234", "job:4055501234", "job", None, None),
        ("jobs/view/intern-2027", "other:jobs/view/intern-2027", "unknown", None, None),
        ("posts/tarnwick_x-share-7300011122-ab", "share:7300011122", "post", None, None),
        ("pulse/On-Pricing-ida", "pulse:on-pricing-ida", "post", None, None),
        ("school/tarn-college", "company:tarn-college", "unknown", "tarn-college", "tarn-college"),
        ("company/5550123/admin", "company:5550123", "unknown", None, "5550123"),
        ("company/unavailable/", "other:company/unavailable", "unknown", None, None),
        ("mwlite/in/Ida-K/details", "person:ida-k", "unknown", None, None),
        ("jobs/search?keywords=cook", "other:jobs/search", "unknown", None, None),
    ],
)
def test_a_link_says_what_it_is(path, identity, classification, hint, slug):
    [link] = find_links(f"{SITE}/{path}")
    assert (link.identity, link.classification) == (identity, classification)
    assert (link.company_hint, link.company_slug) == (hint, slug)


@pytest.mark.parametrize("glue", ["", " ", "\r\n", ",", ";", "|", "/", "?trk=a", "?id=a=="])
def test_several_links_in_a_text_keep_their_order(glue):
    assert [link.url for link in find_links(glue.join([JOB, COMPANY, POST, JOB]))] == [
        JOB,
        COMPANY,
        POST,
    ]


def test_short_codes_that_differ_in_case_are_different_links():
    links = find_links("lnkd.in/aBcD?x=1,lnkd.in/AbCd lnkd.in/p/aBcD")
    assert [(link.identity, link.classification) for link in links] == [
        ("short:aBcD", "unknown"),
        ("short:AbCd", "unknown"),
        ("short:p/aBcD", "post"),
    ]


def test_a_later_form_of_a_link_supplies_its_hint():
    [link] = find_links(f"{JOB} {SITE}/jobs/view/cook-at-tarnwick-4055501234 {JOB}")
    assert link.company_hint == "tarnwick"


@pytest.mark.parametrize(
    "text",
    [
        "linkedin.com",
        f"{SITE}/",
        "ida@linkedin.com/jobs",
        "https://mylinkedin.com/jobs/view/1",
        "https://linkedin.com.example.org/jobs/view/1",
        "https://linkedin.com:x@example.org/jobs/view/1",
        "https://example.org/linkedin.com/jobs/view/1",
        f"https://example.org/apply?from={JOB}",
        f"{SITE}/safety/go?url=https%3A%2F%2Fexample.org%2F",
        f"{SITE}/in/{'é' * 2000}",
        "https://[::1/",
        "https://[::1]@/jobs/view/1",
    ],
)
def test_lookalikes_are_no_links(text):
    assert find_links(text) == []


def test_linkedin_hosts_are_known_and_lookalikes_are_not():
    ours = ["linkedin.com", "DE.LinkedIn.com.", "lnkd.in", "media.licdn.com", "www.linkedin.cn"]
    others = ["notlinkedin.com", "linkedin.com.example.org", "lnkd.info", ""]
    assert [host for host in ours + others if is_linkedin(host)] == ours


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (f"Ask Ida ({JOB}?midToken=x), soon", f"Ask Ida ({JOB}), soon"),
        ("https://u:pw@shop.example:8080/a?key=x#y", "https://shop.example:8080/a"),
        ("https://u:pw@shop.example:99999/a#key", "https://shop.example:99999/a"),
        ("https://u:pw@shop.example:x/a#key", "https://shop.example:x/a"),
        ("https://müller.example/Größe/%7e?a=1", "https://müller.example/Größe/%7e"),
        ("shop.example?utm_source=x", "https://shop.example"),
        (f"{SITE}/redir/redirect?url=https%3A%2F%2Fshop.example&h=x", "https://shop.example"),
        (f"{JOB}?a=1\n&otpToken=x&b=2 ok", f"{JOB}\n ok"),
        ("m/w/d, 50% remote, a=b?", "m/w/d, 50% remote, a=b?"),
    ],
)
def test_scrubbing_keeps_the_words_and_drops_every_query(text, clean):
    assert scrub(text).text == clean


FRAGMENTS = [
    *(SITE, "lnkd.in", "https://", "/jobs/view/", "/company/", "/in/", "/posts/", "/comm/"),
    *("/feed/update/", "urn:li:share:", "-at-", "-activity-", "4055501234", "?currentJobId="),
    *("/safety/go?url=", "%2F", "%25", "%00", "%3F", "%20", "&amp;", "İ", "\ud800", "\x00"),
    *"/.,;()[]?#&=:@_~' \n",
]
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12).map("".join)


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(["", f"{SITE}/", f"{SITE}/company/", "lnkd.in/"]), texts)
def test_no_text_crashes_it_and_canonicalising_twice_changes_nothing(start, rest):
    for link in find_links(start + rest):
        [again] = find_links(link.url)
        assert (again.url, again.identity) == (link.url, link.identity)
        assert again.classification == link.classification
    assert b"\x00" not in scrub(start + rest).text.encode()


def test_a_query_may_open_any_number_of_brackets():
    [link] = find_links(f"{JOB}?a={'(' * 50_000}b) and more")
    assert link.url == JOB


def test_a_plus_sign_in_a_wrapped_url_is_not_a_space():
    wrapped = "https://www.google.com/url?q=https://www.linkedin.com/company/a+b&sa=D"
    assert [link.identity for link in scrub(wrapped).links] == ["company:a+b"]
