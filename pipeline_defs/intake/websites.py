"""Tells a company's own website from the other addresses that end up in its row."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from pipeline_defs.sites import is_linkedin, website_url

if TYPE_CHECKING:
    from tldextract import TLDExtract

# Sites whose pages are about other companies. A name without a dot stands for all its endings.
_OTHER_PEOPLES_SITES = {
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
        softgarden.io pinpointhq.com
    """,
    "social networks and directories": """
        facebook.com fb.com fb.me instagram.com twitter.com x.com threads.net threads.com bsky.app
        tiktok.com youtube.com youtu.be pinterest reddit.com t.me wa.me discord.gg medium.com
        github.com linktr.ee crunchbase.com wikipedia.org g2.com capterra trustpilot.com yelp
        producthunt.com ycombinator.com zoominfo.com
    """,
    "search, documents, mail and short links": """
        google bing.com goo.gl forms.gle gmail.com outlook.com hotmail.com yahoo.com
        sharepoint.com bit.ly t.co tinyurl.com
    """,
}
_ENTRIES = " ".join(_OTHER_PEOPLES_SITES.values()).split()
_OTHER_PEOPLES_HOST = re.compile(
    r"\.(?:{})$".format(
        "|".join(
            re.escape(entry) if "." in entry else rf"{entry}\.(?:(?:com?\.)?[a-z]{{2}}|com|net|org)"
            for entry in _ENTRIES
        )
    )
)
# Most cells are this, and need none of the costlier parsing.
_PLAIN_HOME_PAGE = re.compile(r"(?:https?://)?(?:[a-z0-9][a-z0-9-]{0,62}\.){1,5}[a-z]{2,24}")
_BETWEEN_ADDRESSES = re.compile(r"[\s,;|()<>\"]+")
_TEST_ENDINGS = (".example", ".test")


@lru_cache(maxsize=4096)
def company_website(text: str, company: str | None) -> str | None:
    """The first address in a website cell that can be the company's own, as an http(s) URL."""
    if _PLAIN_HOME_PAGE.fullmatch(text):
        home = text if "://" in text else f"https://{text}"
        return None if _is_someone_elses(home, company) else home
    words = [word.rstrip(".") for word in _BETWEEN_ADDRESSES.split(text) if word]
    for word in words:
        url = website_url(word)
        if url is None or _is_someone_elses(url, company):
            continue
        # Among other words, `j.smith` is a name.
        if len(words) == 1 or _is_surely_an_address(word, url):
            return url if word.endswith("/") else url.removesuffix("/")
    return None


def home_page(text: str, company: str | None) -> str | None:
    """The website in a cell that no header vouches for: it must be a home page and no more."""
    if "." not in text or " " in text:
        return None
    url = company_website(text, company)
    return url if url and _is_home(url) and _is_surely_an_address(text, url) else None


def _host(url: str) -> str:
    return url.split("/")[2].partition(":")[0]


def _is_home(url: str) -> bool:
    return url.rstrip("/").count("/") == 2


def _is_someone_elses(url: str, company: str | None) -> bool:
    host = _host(url)
    if is_linkedin(host):
        return True
    match = _OTHER_PEOPLES_HOST.search(f".{host}")
    if match is None:
        return False
    # Job boards hire too: in GitHub's own row, github.com is the website.
    brand = match.group().lstrip(".").partition(".")[0]
    words = re.findall(r"\w+", (company or "").lower())
    is_named = words[:1] == [brand] or "".join(words) == brand
    is_main_host = host.removeprefix("www.") == match.group().lstrip(".")
    return not (is_named and is_main_host)


def _is_surely_an_address(word: str, url: str) -> bool:
    if word.lower().startswith(("http://", "https://", "www.")):
        return True
    host = _host(url)
    # ASP.NET and Booking.com are written as names.
    return word.islower() and (host.endswith(_TEST_ENDINGS) or bool(_suffixes()(host).suffix))


@cache
def _suffixes() -> "TLDExtract":
    from tldextract import TLDExtract  # Slow to load, and few sheets need it.

    return TLDExtract(suffix_list_urls=(), cache_dir=None)
