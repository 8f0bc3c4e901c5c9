"""Parses LinkedIn URLs into canonical links, and scrubs tracking and tokens from pasted text.

Every way of writing the URL of one job, post, company or person gives the same link.
"""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import quote, unquote

from yarl import URL

from pipeline_defs.links.urls import (
    SHORT_LINK_DOMAIN,
    SITE_DOMAINS,
    destination,
    is_under,
    query_value,
    strip_artifacts,
    url_spans,
    without_secrets,
)
from pipeline_defs.runtime.redaction import with_labels

_MAY_HOLD_URL = re.compile(r"[/=%&]")
_MAY_HOLD_SECRET = re.compile(r"[?#@%]")
# What is left of a URL that a space or a line break cut in two.
_LOOSE_PARAMETERS = re.compile(
    r"[?&;]?(?<![a-z])(?:\w{0,20}token|midsig|trackingid|refid|trk\w{0,20}|lipi|eid|ebp|rcm|sdata"
    r"|jsessionid|utm_\w{1,20})(?:=|%3D)\S*",
    re.IGNORECASE,
)


class Classification(StrEnum):
    JOB = "job"
    POST = "post"
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class LinkedInLink:
    identity: str  # A kind and a key, like `job:4012345678`.
    url: str  # Depends only on the identity.
    classification: Classification
    company_hint: str | None = None  # A company's name, as the URL spells it.
    job_hint: str | None = None  # A job's title, likewise.
    country_hint: str | None = None  # From a job's host, such as `de` for de.linkedin.com.
    company_slug: str | None = None  # The slug or number of a company, school or showcase page.


_SITE = "https://www.linkedin.com"
# The same pages as served to mail, phones, guests and embeds.
_VIEW_PREFIXES = frozenset({"comm", "mwlite", "m", "embed", "organization-guest", "public-profile"})
_COMPANY_SECTIONS = frozenset({"company", "company-beta", "companies", "school", "showcase"})
# LinkedIn's own pages under /company. A deleted company's link leads to the first.
_NO_COMPANY = frozenset({"unavailable", "setup", "login"})
_URN_NAMES = {"activity": "activity", "share": "share", "ugcpost": "ugcPost"}
# Postgres cannot index a much longer URL, and no real one comes near it.
_MAX_URL_LENGTH = 1500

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
_PLAIN_PATH = re.compile(r"(?>/(?>[A-Za-z0-9:-]++_?)++)++/?")
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f]")


def parse_link(text: str) -> LinkedInLink | None:
    """The link that one URL stands for, or None if it does not lead to a page of LinkedIn."""
    url = destination(text)
    return _link_at(url) if url else None


def distinct(links: Iterable[LinkedInLink]) -> list[LinkedInLink]:
    """One link per identity, in order. Of its forms, the first with a company hint is kept."""
    best: dict[str, LinkedInLink] = {}
    for link in links:
        known = best.get(link.identity)
        if known is None or not known.company_hint:
            best[link.identity] = link
    return list(best.values())


def _link_at(url: URL) -> LinkedInLink | None:
    host = (url.raw_host or "").lower()
    if is_under(host, SHORT_LINK_DOMAIN):
        return _short_link(url.raw_path)
    if not is_under(host, *SITE_DOMAINS):
        return None
    segments = _segments(url.raw_path)
    if not segments:
        return None
    path = "/".join(segments)
    if path == "slink" and (short := _short_link(f"/{query_value(url, 'code')}")):
        return short
    link = _job(path, url, host) or _post(path, url) or _named_page(segments)
    link = link or LinkedInLink(f"other:{path}", _url(*segments), Classification.UNKNOWN)
    return link if len(link.url) <= _MAX_URL_LENGTH else None


def _segments(path: str) -> list[str]:
    if _PLAIN_PATH.fullmatch(path):
        segments = path.strip("/").lower().split("/")
    else:
        path = _STRAY_TAIL.sub("", strip_artifacts(_UNPRINTABLE.sub("", unquote(path))).lower())
        path = unicodedata.normalize("NFC", path)
        segments = [name for part in path.split("/") if (name := part.strip()).strip(".")]
    while len(segments) > 1 and segments[0] in _VIEW_PREFIXES:
        del segments[0]
    return segments


def _url(*segments: str) -> str:
    url = "/".join([_SITE, *(quote(segment, safe="") for segment in segments)])
    # Without the slash, the end of "acme-inc." would be taken for the end of a sentence.
    return f"{url}/" if url.endswith((".", "~")) else url


def _short_link(path: str) -> LinkedInLink | None:
    match = _SHORT_CODE.match(path)
    if not match:
        return None
    code = match.group().removeprefix("/")
    classification = Classification.POST if match[1] else Classification.UNKNOWN
    return LinkedInLink(f"short:{code}", f"https://{SHORT_LINK_DOMAIN}/{code}", classification)


def _job(path: str, url: URL, host: str) -> LinkedInLink | None:
    if match := _JOB_PATH.match(path):
        return _job_link(match["id"], match["slug"] or "", host)
    chosen = query_value(url, "currentjobid")
    if not chosen and path.startswith(("job", "viewjob")):
        chosen = query_value(url, "jobid")
    number = _JOB_ID.match(chosen)
    return _job_link(number.group(), "", host) if number else None


def _job_link(job_id: str, slug: str, host: str) -> LinkedInLink:
    # Titles hold "-at-" more often than company names do, so the last one divides them.
    title, divider, company = slug.rpartition("-at-")
    subdomain = host.partition(".")[0]
    return LinkedInLink(
        f"job:{job_id}",
        f"{_SITE}/jobs/view/{job_id}",
        Classification.JOB,
        company_hint=company if divider and company else None,
        job_hint=title or None,
        country_hint=subdomain if len(subdomain) == 2 and subdomain.isalpha() else None,
    )


def _post(path: str, url: URL) -> LinkedInLink | None:
    if path.startswith("feed/update/"):
        match = _POST_URN.match(path.removeprefix("feed/update/"))
    elif path == "feed":
        match = _POST_URN.match(query_value(url, "highlightedupdateurn").lower())
    else:
        match = _POST_PATH.match(path)
    if not match:
        return None
    kind, number = match.groups()
    canonical = f"{_SITE}/feed/update/urn:li:{_URN_NAMES[kind]}:{number}"
    return LinkedInLink(f"{kind}:{number}", canonical, Classification.POST)


def _named_page(segments: list[str]) -> LinkedInLink | None:
    if segments[:2] == ["sales", "company"]:  # Sales Navigator uses the same numbers.
        segments = segments[1:]
    if len(segments) < 2:
        return None
    section, slug = segments[:2]
    if section in _COMPANY_SECTIONS and slug not in _NO_COMPANY:
        hint = None if slug.isdecimal() else slug
        url = _url("company", slug)
        return LinkedInLink(f"company:{slug}", url, Classification.UNKNOWN, hint, company_slug=slug)
    if section == "in":
        return LinkedInLink(f"person:{slug}", _url("in", slug), Classification.UNKNOWN)
    if section == "pulse":
        return LinkedInLink(f"pulse:{slug}", _url("pulse", slug), Classification.POST)
    return None


class Scrubbed(NamedTuple):
    text: str
    links: tuple[LinkedInLink, ...] = ()


# Most cells of a sheet repeat: dates, companies, websites.
@lru_cache(maxsize=1024)
def scrub(text: str) -> Scrubbed:
    """Makes a cell safe to store, and returns the LinkedIn links in it.

    LinkedIn URLs become canonical, and a Google Sheet's URL becomes its label. Any other URL loses
    its whole query: a site may call its tokens anything, so no list of parameters would be safe.
    """
    if text.isprintable() and not _MAY_HOLD_URL.search(text):
        return Scrubbed(text)
    text = strip_artifacts(text)
    pieces: list[str] = []
    links: list[LinkedInLink] = []
    position = 0
    for start, end in url_spans(text):
        url, link = _scrub_url(text[start:end])
        if end - start == len(text):
            return Scrubbed(url, (link,) if link else ())
        pieces += [_without_loose_parameters(text[position:start]), url]
        if link:
            links.append(link)
        position = end
    pieces.append(_without_loose_parameters(text[position:]))
    return Scrubbed("".join(pieces), tuple(links))


def _without_loose_parameters(text: str) -> str:
    return _LOOSE_PARAMETERS.sub("", text) if "=" in text or "%" in text else text


def _scrub_url(text: str) -> tuple[str, LinkedInLink | None]:
    url = destination(text)
    if url and (link := _link_at(url)):
        return link.url, link
    if url and _MAY_HOLD_SECRET.search(text):
        text = str(url.with_query(None).with_fragment(None))
    return with_labels(_without_loose_parameters(without_secrets(text))), None
