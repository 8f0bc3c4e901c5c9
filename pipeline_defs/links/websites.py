"""Tells a company's own website from job boards, social networks and other shared sites."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from pipeline_defs.links.sites import home_of, is_linkedin, website_url
from pipeline_defs.links.urls import host_of

if TYPE_CHECKING:
    from tldextract import TLDExtract

_BETWEEN_ADDRESSES = re.compile(r"[\s,;|()<>\"]+")
_TEST_ENDINGS = (".example", ".test")

# Sites whose pages are about other companies. A name without a dot stands for all its endings.
_SHARED_SITES = {
    "job boards": """
        indeed glassdoor stepstone ziprecruiter careerbuilder simplyhired jooble adzuna infojobs
        kununu xing monster naukri.com dice.com seek.com.au seek.co.nz reed.co.uk totaljobs.com
        wellfound.com angel.co builtin.com otta.com welcometothejungle.com remoteok.com
        weworkremotely.com flexjobs.com pracuj.pl jobs.ch karriere.at arbeitsagentur.de
    """,
    "hosted career pages": """
        greenhouse.io lever.co ashbyhq.com workable.com myworkdayjobs.com myworkdaysite.com
        smartrecruiters.com bamboohr.com recruitee.com teamtailor.com breezy.hr jobvite.com
        icims.com taleo.net successfactors applytojob.com personio.de personio.com join.com
        softgarden.io pinpointhq.com comeet.com comeet.co
    """,
    "social networks and directories": """
        facebook.com fb.com fb.me instagram.com twitter.com x.com threads.net threads.com bsky.app
        tiktok.com youtube.com youtu.be pinterest reddit.com t.me wa.me discord.gg medium.com
        github.com linktr.ee crunchbase.com wikipedia.org g2.com capterra trustpilot.com yelp
        producthunt.com ycombinator.com zoominfo.com tripadvisor
    """,
    "search, documents, mail and short links": """
        google bing.com goo.gl forms.gle gmail.com outlook.com hotmail.com yahoo.com
        sharepoint.com microsoftonline.com bit.ly t.co tinyurl.com
    """,
}
# Only these very hosts: `aws.amazon.com` is one firm's own.
_MARKETPLACES = (
    "amazon ebay etsy.com aliexpress.com alibaba.com allegro.pl notion.so apps.apple.com"
)


@lru_cache(maxsize=4096)
def company_website(text: str, company: str | None) -> str | None:
    """The first address in a website cell that can be the company's own, as an http(s) URL."""
    words = [word.rstrip(".") for word in _BETWEEN_ADDRESSES.split(text) if word]
    for word in words:
        url = website_url(word)
        if url is None or is_third_party(url, company):
            continue
        # Among other words, `j.smith` is a name.
        if len(words) == 1 or _is_surely_an_address(word, url):
            return url if word.endswith("/") else url.removesuffix("/")
    return None


def home_page(text: str, company: str | None) -> str | None:
    """The website in a cell of an unnamed column. To count, it must be just a home page's URL."""
    if "." not in text or " " in text:
        return None
    url = company_website(text, company)
    if url is None or home_of(url).rstrip("/") != url.rstrip("/"):
        return None
    return url if _is_surely_an_address(text, url) else None


def is_third_party(url: str, company: str | None) -> bool:
    """Whether the URL is on LinkedIn, or on a shared site that this company does not run."""
    host = host_of(url)
    if is_linkedin(host):
        return True
    host = host.removeprefix("www.")
    match = _SHARED_HOST.search(f".{host}")
    if match is None:
        return False
    # Job boards hire too: in GitHub's own row, github.com is the website.
    site = match.group().removeprefix(".")
    brand = site.partition(".")[0]
    words = re.findall(r"\w+", (company or "").lower())
    is_named = words[:1] == [brand] or "".join(words) == brand
    return not (is_named and host == site)


def _is_surely_an_address(word: str, url: str) -> bool:
    if word.lower().startswith(("http://", "https://", "www.")):
        return True
    host = host_of(url)
    # ASP.NET and Booking.com are written as names.
    return word.islower() and (host.endswith(_TEST_ENDINGS) or bool(_suffixes()(host).suffix))


@cache
def _suffixes() -> "TLDExtract":
    from tldextract import TLDExtract  # Slow to load, and few sheets need it.

    return TLDExtract(suffix_list_urls=(), cache_dir=None)


def _host_pattern(entries: str) -> str:
    endings = r"\.(?:(?:com?\.)?[a-z]{2}|com|net|org)"
    return "|".join(re.escape(name) if "." in name else name + endings for name in entries.split())


_SHARED_HOST = re.compile(
    rf"\.(?:{_host_pattern(' '.join(_SHARED_SITES.values()))})$"
    rf"|^\.(?:{_host_pattern(_MARKETPLACES)})$"
)
_CAREERS_HOST = re.compile(rf"\.(?:{_host_pattern(_SHARED_SITES['hosted career pages'])})$")


def hosts_career_pages(host: str) -> bool:
    """Whether the host is a service on which companies publish their job openings."""
    return _CAREERS_HOST.search(f".{host}") is not None
