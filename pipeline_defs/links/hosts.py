"""Which hosts are LinkedIn's."""

from functools import lru_cache

SHORT_LINK_DOMAIN = "lnkd.in"
SITE_DOMAINS = ("linkedin.com", "linkedin.cn")
_MEDIA_DOMAIN = "licdn.com"


@lru_cache(maxsize=1024)
def is_under(host: str, *domains: str) -> bool:
    """Whether the host is one of the domains, or a subdomain of one."""
    name = "." + host.lower().rstrip(".")
    return name.endswith(tuple(f".{domain}" for domain in domains))


def is_linkedin_host(host: str) -> bool:
    """Whether a request to this host (a name with no port) would reach LinkedIn."""
    return is_under(host, *SITE_DOMAINS, SHORT_LINK_DOMAIN, _MEDIA_DOMAIN)
