import pytest

from pipeline_defs.links.sites import home_of, is_linkedin, site_of, website_url


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("Acme.Example", "https://acme.example/"),
        (" <www.acme.example/Pricing?x=1#top>, ", "https://www.acme.example/Pricing?x=1"),
        ("HTTP://acme.example:80", "http://acme.example/"),
        ("https//acme.example", "https://acme.example/"),
        ("http:/acme.example.", "http://acme.example/"),
        ("acme.example:8443/a b", "https://acme.example:8443/a%20b"),
        ("bücher.example", "https://xn--bcher-kva.example/"),
        ("127.0.0.1:8000", "http://127.0.0.1:8000/"),
        ("[::1]:8000/p", "http://[::1]:8000/p"),
    ],
)
def test_what_people_type_becomes_a_url(typed, url):
    assert website_url(typed) == url


@pytest.mark.parametrize(
    "typed",
    ["", "n/a", "TBD", "Acme Inc.", "jo@acme.example", "ftp://acme.example", "mailto:a@b.example",
     "javascript:alert(1)", "acme.example:99999", "a..example", "1.5", "acme.example/\0", "http://[",
     "http://[fe80::1%25é]/x", "[a]@"],
)  # fmt: skip
def test_text_that_is_no_web_address_gives_none(typed):
    assert website_url(typed) is None


def test_a_site_is_a_host_and_port_without_www():
    assert site_of("https://WWW.Acme.example:443/a") == site_of("http://acme.example.")
    assert site_of("http://acme.example:8080/") == "acme.example:8080"
    assert site_of("https://bücher.example/") == "xn--bcher-kva.example"
    assert home_of("https://www.acme.example/a?b") == "https://www.acme.example/"


def test_linkedin_is_known_by_its_domains_alone():
    assert all(map(is_linkedin, ["de.LinkedIn.com.", "lnkd.in", "media.licdn.com"]))
    assert not any(map(is_linkedin, ["notlinkedin.com", "linkedin.com.example"]))
