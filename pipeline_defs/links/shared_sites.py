"""Sites on which many companies have a page, so that an address there identifies none of them."""

import re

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


def _any_of(entries: str) -> str:
    endings = r"\.(?:(?:com?\.)?[a-z]{2}|com|net|org)"
    return "|".join(re.escape(name) if "." in name else name + endings for name in entries.split())


_SHARED_HOST = re.compile(
    rf"\.(?:{_any_of(' '.join(_OTHER_PEOPLES_SITES.values()))})$|^\.(?:{_any_of(_MARKETPLACES)})$"
)


_CAREERS_HOST = re.compile(rf"\.(?:{_any_of(_OTHER_PEOPLES_SITES['hosted career pages'])})$")


def hosts_career_pages(host: str) -> bool:
    """Whether firms keep their own job boards on the host."""
    return _CAREERS_HOST.search(f".{host}") is not None


def is_someone_elses(host: str, company: str | None) -> bool:
    """Whether the host is a shared site, and the company is not the one that runs it."""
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
