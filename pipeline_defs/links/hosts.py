"""Which hosts are LinkedIn's."""

from functools import lru_cache

SHORT_LINK_DOMAIN = "lnkd.in"
SITE_DOMAINS = ("linkedin.com", "linkedin.cn")


@lru_cache(maxsize=1024)
def is_under(host: str, *domains: str) -> bool:
    """Whether the host is one of the domains, or a subdomain of one."""
    name = "." + host.lower().rstrip(".")
    return name.endswith(tuple(f".{domain}" for domain in domains))
