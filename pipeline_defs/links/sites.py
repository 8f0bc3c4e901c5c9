"""Normalizes website URLs: which site a URL belongs to, and what a typed address means."""

import ipaddress
import re
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from yarl import URL

MAX_URL_LENGTH = 2048
# What yarl raises for a malformed URL. It is an IndexError for an authority such as `[a]@`.
URL_ERRORS = (ValueError, IndexError)

_DEFAULT_PORTS = {"http": 80, "https": 443}
_LINKEDIN_DOMAINS = ("linkedin.com", "linkedin.cn", "lnkd.in", "licdn.com", "licdn.cn")
_HOST_NAME = re.compile(r"([a-z0-9_][a-z0-9_-]{0,62}\.)+([a-z]{2,63}|xn--[a-z0-9-]+)")
# What advertising, mail and analytics add to a link. Not `ref`, by which some shops name a product.
_TRACKING_PARAMETER = re.compile(
    r"(?i)utm_\w*|mtm_\w+|pk_(campaign|kwd|source|medium)|hsa_\w+|_hs(enc|mi)|__hs\w+|mc_[ce]id"
    r"|(g|d|fb|ms|tt|tw|y)cl(k?id|src)|[gw]braid|gad_\w+|srsltid|_g[al]|igshid|li_fat_id|mkt_tok"
    r"|trk|trackingid"
)
_WRAPPING = " \t\r\n\u00a0\u200b\ufeff<>\"'“”‘’"


@lru_cache(maxsize=1024)  # A check asks several times about its URL.
def site_of(url: str) -> str:
    """The URL's host without `www.`, and its port unless that is the scheme's own."""
    parts = urlsplit(url)
    host = _ascii_host(parts.hostname or "").removeprefix("www.")
    if ":" in host:
        host = f"[{host}]"
    return (
        host if parts.port in (None, _DEFAULT_PORTS.get(parts.scheme)) else f"{host}:{parts.port}"
    )


def home_of(url: str) -> str:
    """The home page of the URL's host, such as `https://www.acme.example/`."""
    return str(URL(url).origin()) + "/"


def is_tracking_parameter(name: str) -> bool:
    return _TRACKING_PARAMETER.fullmatch(name) is not None


def without_tracking(url: str) -> str:
    """The URL without the parameters that only say where a visitor came from."""
    address, _, query = url.partition("?")
    pairs = (pair for pair in query.split("&") if pair)
    kept = "&".join(pair for pair in pairs if not is_tracking_parameter(pair.partition("=")[0]))
    return f"{address}?{kept}" if kept else address


def spellings_of(url: str) -> list[str]:
    """The URL, and then as it is with the other scheme, `www.`, last slash or escapes."""
    address, mark, query = url.partition("://")[2].removeprefix("www.").partition("?")
    addresses = (address, address.rstrip("/"), f"{address.rstrip('/')}/", unquote(address))
    others = (
        f"{scheme}://{www}{each}{mark}{query}"
        for each in addresses
        for scheme in ("https", "http")
        for www in ("", "www.")
        if each.isprintable()
    )
    return list(dict.fromkeys([url, *others]))


def is_linkedin(host: str) -> bool:
    """Whether a host name is one of LinkedIn's, which are never requested."""
    name = "." + _ascii_host(host)
    return any(name.endswith(f".{domain}") for domain in _LINKEDIN_DOMAINS)


def website_url(text: str) -> str | None:
    """The URL that a person meant by `Acme.example`, `<www.acme.example/pricing>` and the like.

    The path and query are kept. Text that is no web address, such as `n/a` or an e-mail address,
    gives None. With no scheme it is https, except for an IP address or `localhost`, which
    seldom have a certificate.
    """
    text = text.strip(_WRAPPING).rstrip(",;").strip(_WRAPPING)
    if len(text) > MAX_URL_LENGTH or not text.isprintable():
        return None
    scheme = re.match(r"(?i)(https?)(?::/*|//)", text)
    rest = text[scheme.end() :] if scheme else text.removeprefix("//")
    try:
        url = URL(f"https://{rest}")
        host = (url.raw_host or "").rstrip(".")
        is_local = not _HOST_NAME.fullmatch(host)
        if "@" in url.raw_authority or "://" in rest.partition("?")[0]:
            return None
        if is_local and not (host == "localhost" or _is_ip_address(host)):
            return None
        chosen = scheme[1].lower() if scheme else "http" if is_local else "https"
        origin = URL.build(scheme=chosen, host=host, port=url.explicit_port)
    except URL_ERRORS:
        return None
    return f"{origin}{url.raw_path_qs}"


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    # A zone, as in fe80::1%eth0, names a network card of one machine.
    return "%" not in host


def _ascii_host(host: str) -> str:
    if not host.isascii():
        host = URL.build(host=host).raw_host or ""
    return host.lower().rstrip(".")
