"""One canonical link for each LinkedIn object, however its URL was pasted."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import quote, unquote

from pipeline_defs.links.hosts import SHORT_LINK_DOMAIN, SITE_DOMAINS, is_under
from pipeline_defs.links.urls import Address, destination, tidy, url_spans


class Classification(StrEnum):
    JOB = "job"
    POST = "post"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Link:
    """`identity` is a kind and a key, like `job:4012345678`; `url` follows from it alone."""

    identity: str
    url: str
    classification: Classification
    company_hint: str | None = None
    job_hint: str | None = None  # A job's title, as its address spells it.
    country_hint: str | None = None  # From a job's host, such as `de` for de.linkedin.com.

    @property
    def company_slug(self) -> str | None:
        """The slug, or the number, of a link to a company, school or showcase page."""
        is_company = self.identity.startswith("company:")
        return self.identity.removeprefix("company:") if is_company else None


_SITE = "https://www.linkedin.com"
# The same pages as served to mail, phones, guests and embeds.
_VIEW_PREFIXES = frozenset({"comm", "mwlite", "m", "embed", "organization-guest", "public-profile"})
_COMPANY_SECTIONS = frozenset({"company", "company-beta", "companies", "school", "showcase"})
# LinkedIn's own pages under /company. A deleted company's link leads to the first.
_NO_COMPANY = frozenset({"unavailable", "setup", "login"})
_URN_NAMES = {"activity": "activity", "share": "share", "ugcpost": "ugcPost"}
# Postgres cannot index a much longer URL, and no real one comes near it.
_LONGEST_URL = 1500

# A title such as "UI/UX" may hold slashes once it is decoded.
_SLUG = r"(?:[^/]*/){0,4}?[^/]*"
_JOB_PATH = re.compile(
    r"(?:jobs2?/(?:cap/)?view(?:/externalapply)?|jobs-guest/jobs/api/jobposting|job-apply"
    r"|hiring/jobs)/"
    # After a title, a short number is part of the title: a level, or a year.
    rf"(?:(?P<slug>(?![0-9]+/){_SLUG})-(?=[0-9]{{6}}))?(?P<id>[0-9]{{1,20}})(?![a-z0-9-])"
)
_JOB_ID = re.compile(r"[0-9]{1,20}(?![A-Za-z0-9])")
_POST_PATH = re.compile(rf"posts/(?:{_SLUG}[-_])?(activity|share|ugcpost)-([0-9]{{6,20}})(?![0-9])")
_POST_URN = re.compile(r"(?:urn:li:)?(activity|share|ugcpost):([0-9]{1,20})(?![0-9])")
_SHORT_CODE = re.compile(r"/(p/)?[A-Za-z0-9_-]{1,64}")
# Parameters that lost their "?" on the way, and the tail that Proofpoint adds.
_STRAY_TAIL = re.compile(r"[?&;][\w.-]+=.*|__(?:;.*)?$", re.DOTALL)
_PLAIN_PATH = re.compile(r"(?:/(?:[A-Za-z0-9:-]++_?)++)++/?")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f]")


def find_links(text: str) -> list[Link]:
    """The distinct LinkedIn links in any text, in the order in which they stand."""
    text = tidy(text)
    found = (parse_link(text[start:end]) for start, end in url_spans(text))
    return distinct(link for link in found if link)


def parse_link(url: str) -> Link | None:
    """The link that one URL stands for, or None if it leads to no page of LinkedIn."""
    address = destination(url)
    return link_at(address) if address else None


def distinct(links: Iterable[Link]) -> list[Link]:
    """One link per identity, in order, with the first hint that any of its forms gave."""
    best: dict[str, Link] = {}
    for link in links:
        known = best.get(link.identity)
        if known is None or not known.company_hint:
            best[link.identity] = link
    return list(best.values())


def link_at(address: Address) -> Link | None:
    if is_under(address.host, SHORT_LINK_DOMAIN):
        return _short_link(address.path)
    if not is_under(address.host, *SITE_DOMAINS):
        return None
    segments = _segments(address.path)
    if not segments:
        return None
    path = "/".join(segments)
    if path == "slink" and (short := _short_link(f"/{address.parameter('code')}")):
        return short
    link = _job(path, address) or _post(path, address) or _named_page(segments)
    link = link or Link(f"other:{path}", _url(*segments), Classification.UNKNOWN)
    return link if len(link.url) <= _LONGEST_URL else None


def _segments(path: str) -> list[str]:
    if _PLAIN_PATH.fullmatch(path):
        segments = path.strip("/").lower().split("/")
    else:
        path = _STRAY_TAIL.sub("", tidy(_UNPRINTABLE.sub("", unquote(path))).lower())
        path = unicodedata.normalize("NFC", path)
        segments = [name for part in path.split("/") if (name := part.strip()).strip(".")]
    while len(segments) > 1 and segments[0] in _VIEW_PREFIXES:
        del segments[0]
    return segments


def _url(*segments: str) -> str:
    url = "/".join([_SITE, *(quote(segment, safe="") for segment in segments)])
    # Without the slash, the end of "acme-inc." would be taken for the end of a sentence.
    return f"{url}/" if url.endswith((".", "~")) else url


def _short_link(path: str) -> Link | None:
    match = _SHORT_CODE.match(path)
    if not match:
        return None
    code = match.group().removeprefix("/")
    classification = Classification.POST if match[1] else Classification.UNKNOWN
    return Link(f"short:{code}", f"https://{SHORT_LINK_DOMAIN}/{code}", classification)


def _job(path: str, address: Address) -> Link | None:
    if match := _JOB_PATH.match(path):
        return _job_link(match["id"], match["slug"] or "", address.host)
    chosen = address.parameter("currentjobid")
    if not chosen and path.startswith(("job", "viewjob")):
        chosen = address.parameter("jobid")
    number = _JOB_ID.match(chosen)
    return _job_link(number.group(), "", address.host) if number else None


def _job_link(job_id: str, slug: str, host: str) -> Link:
    # Titles hold "-at-" more often than company names do, so the last one divides them.
    title, divider, company = slug.rpartition("-at-")
    subdomain = host.partition(".")[0]
    return Link(
        f"job:{job_id}",
        f"{_SITE}/jobs/view/{job_id}",
        Classification.JOB,
        company_hint=company if divider and company else None,
        job_hint=title or None,
        country_hint=subdomain if len(subdomain) == 2 and subdomain.isalpha() else None,
    )


def _post(path: str, address: Address) -> Link | None:
    if path.startswith("feed/update/"):
        match = _POST_URN.match(path.removeprefix("feed/update/"))
    elif path == "feed":
        match = _POST_URN.match(address.parameter("highlightedupdateurn").lower())
    else:
        match = _POST_PATH.match(path)
    if not match:
        return None
    kind, number = match.groups()
    url = f"{_SITE}/feed/update/urn:li:{_URN_NAMES[kind]}:{number}"
    return Link(f"{kind}:{number}", url, Classification.POST)


def _named_page(segments: list[str]) -> Link | None:
    if segments[:2] == ["sales", "company"]:  # Sales Navigator uses the same numbers.
        segments = segments[1:]
    if len(segments) < 2:
        return None
    section, slug = segments[:2]
    if section in _COMPANY_SECTIONS and slug not in _NO_COMPANY:
        hint = None if slug.isdecimal() else slug
        return Link(f"company:{slug}", _url("company", slug), Classification.UNKNOWN, hint)
    if section == "in":
        return Link(f"person:{slug}", _url("in", slug), Classification.UNKNOWN)
    if section == "pulse":
        return Link(f"pulse:{slug}", _url("pulse", slug), Classification.POST)
    return None
