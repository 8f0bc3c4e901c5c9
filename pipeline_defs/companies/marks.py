"""The tell-tale marks of shop platforms, social profiles and parked domains."""

import re

from pipeline_defs.links.hosts import is_under

# Paths and names in a page's source, which prose about a platform does not hold.
_PLATFORM_MARKS = {
    "shopify": (b"cdn.shopify.com/s/", b"/cdn/shop/", b"Shopify.theme", b"Shopify.shop"),
    "woocommerce": (b"/plugins/woocommerce/", b"woocommerce-no-js", b'content="WooCommerce'),
    "magento": (b"text/x-magento-init", b"data-mage-init", b"Magento_Theme", b"Mage.Cookies"),
    "bigcommerce": (b".bigcommerce.com/s-", b"stencilBootstrap"),
    "prestashop": (b"var prestashop", b'content="PrestaShop', b"/modules/ps_"),
    "shopware": (b"/bundles/storefront/", b"window.salesChannelId", b"/themes/Frontend/"),
    "wix": (b"static.parastorage.com", b'content="Wix.com'),
    "squarespace": (b"SQUARESPACE_CONTEXT", b"<!-- This is Squarespace. -->"),
}

_SOCIAL_NETWORKS = """
    linkedin.com facebook.com instagram.com x.com twitter.com youtube.com tiktok.com pinterest.com
    github.com threads.net threads.com bsky.app xing.com
"""
SOCIAL_NETWORKS = tuple(_SOCIAL_NETWORKS.split())
SHARE_BUTTON = re.compile(r"/(share|sharer|sharing|shareArticle|intent|pin/create|dialog)\b")

_DOMAIN_MARKETS = """
    sedo.com dan.com afternic.com hugedomains.com buydomains.com domainmarket.com brandbucket.com
    atom.com squadhelp.com undeveloped.com forsale.godaddy.com forsale.dynadot.com bodis.com
"""
_PARKING_SCRIPTS = (
    b"sedoparking.com",
    b"parkingcrew.net",
    b"/parking-lander/",
    b"window.park =",
    b"data-adblockkey=",
    b"/adsense/domains/caf.js",
    b'location.href="/lander"',
)
_FOR_SALE = re.compile(
    r"(domain( name)?|\w\.[a-z]{2,10}) (is|may be|might be) (for sale|parked|available for)"
    r"|buy this domain|domain (has expired|for sale)|parked (free|domain)"
    r"|domain (steht zum verkauf|kaufen|kann gekauft)|domaine (est )?[àa] vendre"
    r"|dominio (está )?(en venta|in vendita)|domein(naam)? (is )?te koop",
    re.IGNORECASE,
)
# A registrar's real home page speaks of domains for sale too, among much else.
_LONGEST_PARKED_TEXT = 1500


def platform_of(html: bytes) -> str | None:
    found = (name for name, marks in _PLATFORM_MARKS.items() if any(m in html for m in marks))
    return next(found, None)


def is_domain_market(host: str) -> bool:
    return is_under(host, *_DOMAIN_MARKETS.split())


def looks_parked(html: bytes, title: str, text: str) -> bool:
    if _FOR_SALE.search(title):
        return True
    return len(text) <= _LONGEST_PARKED_TEXT and (
        _FOR_SALE.search(text) is not None or any(mark in html for mark in _PARKING_SCRIPTS)
    )
