"""Makes a text safe to store: its URLs lose their tracking parameters and sign-in tokens."""

import re
from functools import lru_cache
from typing import NamedTuple

from pipeline_defs.links.linkedin import Link, link_at
from pipeline_defs.links.urls import destination, tidy, url_spans
from pipeline_defs.runtime.redaction import with_labels

_MAY_HOLD_URL = re.compile(r"[/=%&]")
_MAY_HOLD_SECRET = re.compile(r"[?#@%]")
# What is left of a URL that a space or a line break cut in two.
_LOOSE_PARAMETERS = re.compile(
    r"[?&;]?(?<![a-z])(?:\w{0,20}token|midsig|trackingid|refid|trk\w{0,20}|lipi|eid|ebp|rcm|sdata"
    r"|jsessionid|utm_\w{1,20})(?:=|%3D)\S*",
    re.IGNORECASE,
)


class Scrubbed(NamedTuple):
    text: str
    links: tuple[Link, ...] = ()


# Most cells of a sheet repeat: dates, companies, websites.
@lru_cache(maxsize=1024)
def scrub(text: str) -> Scrubbed:
    """The text with canonical LinkedIn links and no query on any other URL, and those links.

    Any site may name its tokens anything, so no list of parameters would be safe. A Google Sheet's
    address becomes its label.
    """
    if text.isprintable() and not _MAY_HOLD_URL.search(text):
        return Scrubbed(text)
    text = tidy(text)
    pieces: list[str] = []
    links: list[Link] = []
    position = 0
    for start, end in url_spans(text):
        url, link = _clean(text[start:end])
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


def _clean(url: str) -> tuple[str, Link | None]:
    address = destination(url)
    link = link_at(address) if address else None
    if link:
        return link.url, link
    if address and _MAY_HOLD_SECRET.search(url):
        url = address.without_query()
    return with_labels(_without_loose_parameters(url.partition("?")[0])), None
