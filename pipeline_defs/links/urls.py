"""Finds the URLs in free text, and sees through the redirectors that mail and search add."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from pipeline_defs.links.hosts import SITE_DOMAINS, is_under

_INVISIBLE = re.compile("[\x00\u00ad\u200b-\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
# html.unescape would read the start of "&currentJobId" as the entity "&curren".
_ESCAPED_AMPERSAND = re.compile(r"&(?:amp;|#38;|#x26;)+", re.IGNORECASE)

_NEVER_IN_URL = r"\s\x00-\x1f\x7f<>\"`\\“”„«»…、。，；：！？（）【】「」『』《》"
_SCHEME = r"https?(?:://|%3A%2F%2F)"
_BARE_HOST = r"(?<![a-z0-9.@%-])(?:[a-z0-9-]{1,63}\.){1,8}[a-z]{2,24}(?::\d+)?(?=/|\?\w+=)"
# People paste one URL straight after another.
_NOT_NEXT_URL = r"(?!https?://|[,;|](?:[a-z]{1,3}\.)?(?:linkedin\.com|lnkd\.in)/)"
# Matching runs of the commonest characters at once is several times as fast. No "h": see above.
_PLAIN_RUN = r"(?-i:[a-gi-zA-GI-Z0-9/._%=+-]++)"
# A comma ends a path, except as in the slug "acme,-inc". Queries hold commas and bars.
_IN_PATH = rf"(?:{_PLAIN_RUN}|{_NOT_NEXT_URL}[^{_NEVER_IN_URL}()?#|\[\]{{}},;]|,(?=-))"
_IN_QUERY = rf"(?:{_PLAIN_RUN}|[?&][\w.-]{{1,40}}=https?://|{_NOT_NEXT_URL}[^{_NEVER_IN_URL})])"
_CANDIDATE = re.compile(
    rf"(?:{_SCHEME}(?:\[[0-9a-f:]+\])?|{_BARE_HOST})"
    # A closing bracket belongs to the URL only if the URL opened it, or goes on with a parameter.
    rf"(?:{_IN_PATH}|\({_IN_PATH}*+\))*+"
    rf"(?:(?=[?#])(?:\((?:(?!\(){_IN_QUERY}){{0,200}}+\)|{_IN_QUERY}|\)(?=[&%+]))*+)?",
    re.IGNORECASE,
)
_PARTS = re.compile(
    r"(?:(https?)://)?+(?:[^/?#]*@)?+(\[[0-9a-f:]+\]|[^/?#:\[\]]+)(?::([0-9]{0,5}))?(?![^/?#])"
    r"([^?#]*)\??([^#]*)",
    re.IGNORECASE,
)
_SENTENCE_PUNCTUATION = ".,;:!?'‘’*~([]{}|"
_LONGEST_URL = 8192
_MOST_WRAPPERS = 6

# Host, path, and the parameters that may hold the real address.
_REDIRECTORS = tuple(
    (re.compile(host), re.compile(path), parameters)
    for host, path, parameters in (
        (r"(.+\.)?linkedin\.(com|cn)", r"(/comm)?/(safety/go|redir)\b", ("url",)),
        (r"(.+\.)?linkedin\.(com|cn)", r"", ("sessionredirect", "session_redirect")),
        (r"(.+\.)?google(\.[a-z]{2,3}){1,2}", r"/url\b", ("q", "url")),
        (r".+\.safelinks\.protection\.(outlook\.com|office365\.us)", r"", ("url",)),
        (r"(.+\.)?(office\.net|static\.microsoft)", r".*/safelinks/", ("url",)),
        (r"urldefense(\.proofpoint)?\.com", r"/v2/url\b", ("u",)),
        (r"duckduckgo\.com", r"/l\b", ("uddg",)),
        (r"lm?\.(facebook|instagram|messenger)\.com", r"", ("u",)),
        (r"(www\.)?youtube\.com", r"/redirect\b", ("q",)),
        (r"slack-redir\.net", r"", ("url",)),
    )
)
# Proofpoint writes `https://` as `https-3A__`.
_PROOFPOINT_CODE = str.maketrans("-_", "%/")
_MAY_WRAP = re.compile(
    "(?:^|&)(?:{})=".format("|".join(name for *_, names in _REDIRECTORS for name in names)),
    re.IGNORECASE,
)


class Address(NamedTuple):
    """The parts of an http(s) URL that say where it leads: no user, password or fragment."""

    scheme: str
    host: str
    port: int | None
    path: str
    query: str

    def parameter(self, name: str) -> str:
        """The first value of a parameter, whose name is given in lower case; else ""."""
        if name not in self.query.lower():
            return ""
        for pair in self.query.split("&"):
            key, _, value = pair.partition("=")
            if value and key.lower() == name:
                return unquote(value)
        return ""

    def without_query(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port is None else f":{self.port}"
        return f"{self.scheme}://{host}{port}{self.path}"


def tidy(text: str) -> str:
    """The text without what copying from pages, mail and JSON leaves inside URLs."""
    if not text.isprintable():
        text = _LONE_SURROGATE.sub("\ufffd", _INVISIBLE.sub("", text))
    if ";" in text:
        text = _ESCAPED_AMPERSAND.sub("&", text)
    return text.replace("\\/", "/")


def url_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each URL in a tidied text."""
    for match in _CANDIDATE.finditer(text):
        yield match.start(), match.start() + len(match.group().rstrip(_SENTENCE_PUNCTUATION))


def destination(url: str) -> Address | None:
    """Where the URL leads once redirectors are unwrapped, or None if it is malformed."""
    address = _parse(url)
    for _ in range(_MOST_WRAPPERS):
        wrapped = address and _wrapped_address(address)
        if wrapped is None:
            break
        address = wrapped
    return address


def _parse(url: str) -> Address | None:
    """urlsplit does the same at several times the cost, which shows in a large sheet."""
    url = url[:_LONGEST_URL]
    if url[:8].lower().startswith(("http%3a", "https%3a")):
        url = unquote(url)
    match = _PARTS.match(url)
    if match is None:
        return None
    scheme, host, port, path, query = match.groups("")
    host = host.lower().strip("[]").rstrip(".")
    return Address(scheme.lower() or "https", host, int(port) if port else None, path, query)


def _wrapped_address(address: Address) -> Address | None:
    if not _MAY_WRAP.search(address.query):
        return None
    for host, path, parameters in _REDIRECTORS:
        if not (host.fullmatch(address.host) and path.match(address.path)):
            continue
        for name in parameters:
            target = tidy(address.parameter(name)).strip()
            if address.host.startswith("urldefense."):
                target = unquote(target.translate(_PROOFPOINT_CODE))
            if target.startswith("/") and is_under(address.host, *SITE_DOMAINS):
                return _parse(f"https://{address.host}{target}")
            if _CANDIDATE.match(target):
                return _parse(target)
    return None
