"""Finds the URLs in pasted text, and unwraps the redirects that mail and search engines add.

yarl parses each URL. It cannot tell where one starts and ends within a text, so `_CANDIDATE` does.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import parse_qsl, unquote

from yarl import URL

from pipeline_defs.links.sites import URL_ERRORS

SHORT_LINK_DOMAIN = "lnkd.in"
SITE_DOMAINS = ("linkedin.com", "linkedin.cn")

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
    rf"(?>{_IN_PATH}|\((?>{_IN_PATH})*+\))*+"
    rf"(?:(?=[?#])(?>\((?>(?!\(){_IN_QUERY}){{0,200}}+\)|{_IN_QUERY}|\)(?=[&%+]))*+)?",
    re.IGNORECASE,
)
_SECRET_PARTS = re.compile(r"(?<=//)[^/?#]*@|[?#].*", re.DOTALL)
_SENTENCE_PUNCTUATION = ".,;:!?'‘’*~([]{}|"
_MAX_URL_LENGTH = 8192
_MAX_REDIRECTS = 6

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


@lru_cache(maxsize=1024)
def is_under(host: str, *domains: str) -> bool:
    """Whether the host is one of the domains, or a subdomain of one."""
    name = "." + host.lower().rstrip(".")
    return name.endswith(tuple(f".{domain}" for domain in domains))


def host_of(url: str) -> str:
    """The host in lower case, without a trailing dot."""
    return (URL(url, encoded=True).raw_host or "").lower().rstrip(".")


def query_value(url: URL, name: str) -> str:
    """A parameter's first value, or "". `name` is in lower case, and matches in any case."""
    if name not in url.raw_query_string.lower():  # Parsing a query is slow, and seldom needed.
        return ""
    # `url.query` reads "+" as a space, which would change a wrapped URL such as `/company/a+b`.
    pairs = parse_qsl(url.raw_query_string.replace("+", "%2B"))
    return next((value for key, value in pairs if key.lower() == name), "")


def without_secrets(text: str) -> str:
    """A URL without its user, password, query and fragment, even if yarl would reject it."""
    return _SECRET_PARTS.sub("", text)


def strip_artifacts(text: str) -> str:
    """Removes the invisible characters and escapes left by copying from pages, mail and JSON."""
    if not text.isprintable():
        text = _LONE_SURROGATE.sub("\ufffd", _INVISIBLE.sub("", text))
    if ";" in text:
        text = _ESCAPED_AMPERSAND.sub("&", text)
    return text.replace("\\/", "/")


def url_spans(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of each URL in a text that went through `strip_artifacts`."""
    for match in _CANDIDATE.finditer(text):
        yield match.start(), match.start() + len(match.group().rstrip(_SENTENCE_PUNCTUATION))


def destination(text: str) -> URL | None:
    """Where the URL leads once redirects are unwrapped, or None if it is malformed."""
    url = _parse(text)
    for _ in range(_MAX_REDIRECTS):
        target = url and _redirect_target(url)
        if not target:
            break
        url = target
    return url


def _parse(text: str) -> URL | None:
    """Pasted URLs may lack a scheme or be percent-encoded whole, which yarl reads as a path."""
    text = text[:_MAX_URL_LENGTH]
    start = text[:8].lower()
    if start.startswith(("http%3a", "https%3a")):
        text = unquote(text)
    elif not start.startswith(("http://", "https://")):
        text = f"https://{text}"
    try:
        url = URL(text, encoded=True)  # Or yarl would rewrite the user's text.
        return url if url.raw_host else None
    except URL_ERRORS:
        return None


def _redirect_target(url: URL) -> URL | None:
    query = url.raw_query_string.lower()
    host = (url.raw_host or "").lower().rstrip(".")
    for name, path in _redirect_parameters(host):
        if name in query and path.match(url.raw_path):
            target = strip_artifacts(query_value(url, name)).strip()
            if host.startswith("urldefense."):
                target = unquote(target.translate(_PROOFPOINT_CODE))
            if target.startswith("/") and is_under(host, *SITE_DOMAINS):
                return _parse(f"https://{host}{target}")
            if _CANDIDATE.match(target):
                return _parse(target)
    return None


@lru_cache(maxsize=1024)
def _redirect_parameters(host: str) -> list[tuple[str, re.Pattern[str]]]:
    """Each parameter that may hold a target on this host, and the paths on which it does."""
    on_host = ((path, names) for hosts, path, names in _REDIRECTORS if hosts.fullmatch(host))
    return [(name, path) for path, names in on_host for name in names]
