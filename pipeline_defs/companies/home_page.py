"""Parses a company's home page and careers pages: its name, platform, links and job titles."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any
from urllib.parse import unquote, urlsplit

from yarl import URL

from pipeline_defs.companies.names import MAX_NAME_LENGTH, name_key, title_parts
from pipeline_defs.extraction.document import Document, parse_page
from pipeline_defs.extraction.markup.json_text import parse_json
from pipeline_defs.links.linkedin import parse_link
from pipeline_defs.links.sites import MAX_URL_LENGTH, URL_ERRORS, site_of
from pipeline_defs.links.urls import host_of, is_under
from pipeline_defs.links.websites import hosts_career_pages

_MAX_DESCRIPTION_LENGTH = 500
_MAX_LINKS_READ = 5000
_MAX_LINKS_KEPT = 20
_OWNER_TYPE = re.compile(r"Organization|Corporation|Business|Store|WebSite")
_PRICING = re.compile(
    r"((our|see|view|compare) )?(pricing|prices|plans|price list|preise|tarife|tarifs|precios"
    r"|planes|tarifas|prezzi|piani|pre[çc]os|planos|prijzen|tarieven|priser|hinnat|hinnasto|cennik"
    r"|cen[íi]k|fiyatlar|цены|тарифы|料金|料金プラン|価格|价格|定价|요금제?)"
    r"(( (and|&|und|et|y))? (pricing|prices|plans|preise|tarife|tarifs|precios))?",
    re.IGNORECASE,
)
_ABOUT = re.compile(
    r"about( us)?|company|contact( us)?|impressum|imprint|kontakt|(ü|ue?)ber uns|[àa] propos"
    r"|contacto|contatti|chi siamo|over ons",
    re.IGNORECASE,
)
_CAREERS = re.compile(
    r"careers?|jobs|join (us|(the|our) team)|work (with|for) us|(we.re |we are )?hiring"
    r"|((see|view|explore) )?(all |our )?(open (positions|roles|jobs)|(job |current )?openings)"
    r"|vacancies|karriere|(offene )?stellen(angebote)?|carri[èe]res?|recrutement|nous rejoindre"
    r"|empleo|trabaja con nosotros|lavora con noi|vacatures|werken bij|carreiras|vagas|kariera"
    r"|вакансии|карьера|採用(情報)?|招聘|채용|קריירה|דרושים|משרות",
    re.IGNORECASE,
)

# Paths and names in a page's source, which prose about a platform does not hold.
_PLATFORM_MARKERS = {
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
_SHARE_BUTTON = re.compile(r"/(share|sharer|sharing|shareArticle|intent|pin/create|dialog)\b")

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
_MAX_PARKED_TEXT_LENGTH = 1500

_MAX_LINE_LENGTH = 300
_MAX_TITLE_PARTS = 3
_MAX_LINES = 20_000
# Job boards keep their openings as JSON in the page, and so does JobPosting markup.
_TITLE_IN_SCRIPT = re.compile(r'"(?:title|name|jobTitle)"\s*:\s*"((?:[^"\\]|\\.){1,300})"')
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
# A title is often followed by its team or its place.
_JOB_DIVIDER = re.compile(r"\s[-–—·•]\s|[|,(]")
_GENDERS = re.compile(r"\b[mwfhd] [mwfhd]( [mwfdx])?\b|\ball genders\b")
_RANKS = frozenset({"senior", "sr", "junior", "jr", "staff", "principal", "lead"})
# So many firms hire for these that a namesake may well list one too.
_COMMON_TITLES = """
    softwareengineer softwaredeveloper backendengineer backenddeveloper frontendengineer
    frontenddeveloper fullstackengineer fullstackdeveloper devopsengineer dataengineer
    datascientist dataanalyst machinelearningengineer qaengineer engineeringmanager productmanager
    productdesigner projectmanager accountexecutive accountmanager salesmanager salesrepresentative
    salesdevelopmentrepresentative businessdevelopmentmanager customersuccessmanager
    marketingmanager operationsmanager officemanager executiveassistant accountant
"""


@dataclass(frozen=True)
class HomePage:
    url: str
    title: str | None
    name: str | None
    description: str | None
    language: str | None
    platform: str | None
    social_links: tuple[str, ...]
    linkedin_slugs: tuple[str, ...]
    pricing_links: tuple[str, ...]
    about_links: tuple[str, ...]
    career_links: tuple[str, ...]
    is_parked: bool


@dataclass(frozen=True)
class _Anchor:
    url: str
    text: str


def read_home_page(body: bytes, url: str, content_type: str | None = None) -> HomePage:
    document = parse_page(body, url, content_type)
    owners = list(_owners(document))
    anchors = list(_anchors(document, url))
    own = [anchor for anchor in anchors if _is_on_site(anchor.url, url)]
    profiles = [anchor.url for anchor in anchors] + [
        link
        for owner in owners
        for text in _list(owner.get("sameAs"))
        if (link := _join(url, text))
    ]
    social = [link for link in profiles if _is_profile(link) and not _is_on_site(link, url)]
    slugs = (page.company_slug for text in social if (page := parse_link(text)))
    description = document.meta.get("description") or document.meta.get("og:description")
    return HomePage(
        url=url,
        title=document.title,
        name=_site_name(document, owners, url),
        description=_one_line(description, _MAX_DESCRIPTION_LENGTH),
        language=document.language,
        platform=_platform_of(document.html),
        social_links=_distinct(social),
        linkedin_slugs=_distinct(slug for slug in slugs if slug),
        pricing_links=_distinct(anchor.url for anchor in own if _is_named(anchor, _PRICING)),
        about_links=_distinct(anchor.url for anchor in own if _is_named(anchor, _ABOUT)),
        career_links=_career_links(anchors, url),
        is_parked=_looks_parked(document.html, document.title or "", document.text),
    )


def career_links(document: Document, url: str) -> tuple[str, ...]:
    """A page's links to the firm's openings, and the job boards that it shows in a frame."""
    frames = (_join(url, node.attrs.get("src")) for node in document.tree.tags("iframe"))
    framed = (_Anchor(link, "") for link in frames if link)
    return _career_links([*framed, *_anchors(document, url)], url)


def is_pricing_url(url: str) -> bool:
    return _is_named(_Anchor(url, ""), _PRICING)


def _site_name(document: Document, owners: list[dict[str, Any]], url: str) -> str | None:
    declared = [document.meta.get("og:site_name"), *(owner.get("name") for owner in owners)]
    host = name_key(host_of(url))
    for text in [*declared, document.title]:
        parts = title_parts(_one_line(text, MAX_NAME_LENGTH))
        if names := [part for part in parts if name_key(part)]:
            # A name comes with a slogan, in either order.
            return next((name for name in names if name_key(name) in host), names[0])
    return None


def _owners(document: Document) -> Iterator[dict[str, Any]]:
    """The JSON-LD nodes about the site or its company. Nested ones may be about a customer."""
    for block in document.json_ld:
        for root in _list(parse_json(block)):
            for node in [root, *_list(root.get("@graph"))] if isinstance(root, dict) else []:
                if _is_owner(node):
                    yield node
                    yield from filter(_is_owner, _list(node.get("publisher")))


def _is_owner(node: object) -> bool:
    return isinstance(node, dict) and bool(_OWNER_TYPE.search(str(node.get("@type"))))


def _anchors(document: Document, url: str) -> Iterator[_Anchor]:
    declared = document.tree.css_first("base[href]")
    base = (_join(url, declared.attrs.get("href")) if declared else None) or url
    nodes = document.tree.tags("a")
    if len(nodes) > _MAX_LINKS_READ:  # The menu and the footer are what matters.
        nodes = nodes[: _MAX_LINKS_READ // 2] + nodes[-_MAX_LINKS_READ // 2 :]
    for node in nodes:
        if link := _join(base, node.attrs.get("href")):
            yield _Anchor(link, " ".join(node.text(separator=" ")[:200].split()))


def _join(base: str, href: object) -> str | None:
    """The absolute http(s) URL that a link leads to, without its fragment."""
    if not isinstance(href, str) or href.strip() in ("", "#") or len(href) > MAX_URL_LENGTH:
        return None
    try:
        url = URL(base).join(URL(href.strip())).with_fragment(None)
        is_web = url.scheme in ("http", "https") and bool(site_of(str(url)))
    except URL_ERRORS:
        return None
    return str(url) if is_web else None


def _career_links(anchors: list[_Anchor], home: str) -> tuple[str, ...]:
    """The company's job board, then its careers pages. General job sites are left out."""
    site = re.sub(r"^(careers?|jobs)\.", "", host_of(home)).removeprefix("www.")
    hosts = [(anchor, host_of(anchor.url)) for anchor in anchors]
    # A board's later links are its single jobs.
    boards = [a.url for a, host in hosts if hosts_career_pages(host) and not _is_vendor(a, host)]
    own = [a.url for a, host in hosts if is_under(host, site) and _is_named(a, _CAREERS)]
    return _distinct([*boards[:1], *own])


def _is_vendor(anchor: _Anchor, host: str) -> bool:
    """Whether the link leads to the job board service's own home page."""
    is_bare = host.removeprefix("www.").count(".") == 1
    return is_bare and not urlsplit(anchor.url).path.strip("/")


def _is_on_site(link: str, home: str) -> bool:
    return site_of(link) == site_of(home)


def _is_profile(link: str) -> bool:
    parts = urlsplit(link)
    is_social = is_under(parts.hostname or "", *_SOCIAL_NETWORKS.split())
    return is_social and bool(parts.path.strip("/")) and not _SHARE_BUTTON.search(parts.path)


def _is_named(anchor: _Anchor, names: re.Pattern[str]) -> bool:
    """Whether the link's text, or the last part of its path, is one of these names."""
    last = unquote(urlsplit(anchor.url).path).rstrip("/").rpartition("/")[2]
    page_name = re.sub(r"[-_]+", " ", last.partition(".")[0])
    return bool(names.fullmatch(anchor.text) or names.fullmatch(page_name))


def _one_line(text: object, limit: int) -> str | None:
    return (" ".join(text.split())[:limit] or None) if isinstance(text, str) else None


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))[:_MAX_LINKS_KEPT]


def _platform_of(html: bytes) -> str | None:
    found = (name for name, markers in _PLATFORM_MARKERS.items() if any(m in html for m in markers))
    return next(found, None)


def _looks_parked(html: bytes, title: str, text: str) -> bool:
    if _FOR_SALE.search(title):
        return True
    return len(text) <= _MAX_PARKED_TEXT_LENGTH and (
        _FOR_SALE.search(text) is not None or any(marker in html for marker in _PARKING_SCRIPTS)
    )


@dataclass(frozen=True)
class CareersPage:
    titles: frozenset[str]  # Whatever on it may be a job's title, as keys.
    career_links: tuple[str, ...]

    def lists(self, job: str) -> bool:
        return _job_key(job) in self.titles


def read_careers_page(body: bytes, url: str, content_type: str | None = None) -> CareersPage:
    document = parse_page(body, url, content_type)
    in_scripts = (
        _ESCAPE.sub(lambda code: chr(int(code[1], 16)), title)
        for script in document.scripts
        for title in _TITLE_IN_SCRIPT.findall(script.text())
    )
    # Hidden lines count: openings are often folded away by team. A line may join a title with
    # its place, so each text node counts by itself too.
    lines = [line.text for line in document.page.lines]
    nodes = document.body.text(separator="\n").splitlines()
    keys = (
        key for texts in (lines, nodes, list(in_scripts)) for key in _job_keys(texts[:_MAX_LINES])
    )
    return CareersPage(frozenset(filter(None, keys)), career_links(document, url))


def is_common_job(job: str) -> bool:
    return "".join(word for word in _job_words(job) if word not in _RANKS) in _COMMON_TITLES.split()


def _job_keys(lines: Iterable[str]) -> Iterator[str]:
    for line in map(str.strip, lines):
        if len(line) <= _MAX_LINE_LENGTH:
            yield _job_key(line)
            for divider in islice(_JOB_DIVIDER.finditer(line), _MAX_TITLE_PARTS):
                yield _job_key(line[: divider.start()])


def _job_key(title: str) -> str:
    """Letters and digits alone, since a job's address keeps little else of its title."""
    return "".join(_job_words(title))


def _job_words(title: str) -> list[str]:
    text = unicodedata.normalize("NFKC", title).casefold()
    return _GENDERS.sub("", re.sub(r"[\W_]+", " ", text)).split()
