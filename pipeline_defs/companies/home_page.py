"""What a home page says of its site. Pure."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from yarl import URL

from pipeline_defs.companies import marks
from pipeline_defs.companies.names import MAX_NAME_LENGTH, name_key
from pipeline_defs.extraction.document import Document, parse_page
from pipeline_defs.extraction.markup.json_text import parse_json
from pipeline_defs.links.hosts import is_under
from pipeline_defs.links.linkedin import parse_link
from pipeline_defs.links.shared_sites import hosts_career_pages
from pipeline_defs.links.sites import MAX_URL_LENGTH, site_of

_MAX_DESCRIPTION_LENGTH = 500
_MAX_LINKS_READ = 5000
_MAX_LINKS_KEPT = 20
_TITLE_DIVIDER = re.compile(r"\s+[-–—·•]\s+|\s*[|｜]\s*|:\s+")
_NO_NAME = re.compile(r"home ?(page)?|welcome|start(seite)?|accueil|inicio|index", re.IGNORECASE)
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
        platform=marks.platform_of(document.html),
        social_links=_distinct(social),
        linkedin_slugs=_distinct(slug for slug in slugs if slug),
        pricing_links=_distinct(anchor.url for anchor in own if _is_named(anchor, _PRICING)),
        about_links=_distinct(anchor.url for anchor in own if _is_named(anchor, _ABOUT)),
        career_links=_career_links(anchors, url),
        is_parked=marks.looks_parked(document.html, document.title or "", document.text),
    )


def career_links(document: Document, url: str) -> tuple[str, ...]:
    """A page's links to the firm's openings, and the job boards that it shows in a frame."""
    frames = (_join(url, node.attrs.get("src")) for node in document.tree.tags("iframe"))
    framed = (_Anchor(link, "") for link in frames if link)
    return _career_links([*framed, *_anchors(document, url)], url)


def is_pricing_url(url: str) -> bool:
    return _is_named(_Anchor(url, ""), _PRICING)


def title_parts(title: str | None) -> list[str]:
    parts = (part.strip() for part in _TITLE_DIVIDER.split(title or ""))
    return [part for part in parts if part and not _NO_NAME.fullmatch(part)]


def _site_name(document: Document, owners: list[dict[str, Any]], url: str) -> str | None:
    declared = [document.meta.get("og:site_name"), *(owner.get("name") for owner in owners)]
    host = name_key(urlsplit(url).hostname or "")
    for text in [*declared, document.title]:
        parts = title_parts(_one_line(text, MAX_NAME_LENGTH))
        if names := [part for part in parts if name_key(part)]:
            # A name comes with a slogan, in either order.
            return next((name for name in names if name_key(name) in host), names[0])
    return None


def _owners(document: Document) -> Iterator[dict[str, Any]]:
    """The JSON-LD nodes about the site or its firm. Nested ones may be a brand or a customer."""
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
    except ValueError:
        return None
    return str(url) if is_web else None


def _career_links(anchors: list[_Anchor], home: str) -> tuple[str, ...]:
    """Its job board first. A general job site is left out: it lists other firms' jobs too."""
    site = re.sub(r"^(careers?|jobs)\.", "", urlsplit(home).hostname or "").removeprefix("www.")
    hosts = [(anchor, urlsplit(anchor.url).hostname or "") for anchor in anchors]
    # A board's later links are its single jobs.
    boards = [a.url for a, host in hosts if hosts_career_pages(host) and not _is_vendor(a, host)]
    own = [a.url for a, host in hosts if is_under(host, site) and _is_named(a, _CAREERS)]
    return _distinct([*boards[:1], *own])


def _is_vendor(anchor: _Anchor, host: str) -> bool:
    is_bare = host.removeprefix("www.").count(".") == 1
    return is_bare and not urlsplit(anchor.url).path.strip("/")


def _is_on_site(link: str, home: str) -> bool:
    return site_of(link) == site_of(home)


def _is_profile(link: str) -> bool:
    parts = urlsplit(link)
    is_social = is_under(parts.hostname or "", *marks.SOCIAL_NETWORKS)
    return is_social and bool(parts.path.strip("/")) and not marks.SHARE_BUTTON.search(parts.path)


def _is_named(anchor: _Anchor, names: re.Pattern[str]) -> bool:
    last = unquote(urlsplit(anchor.url).path).rstrip("/").rpartition("/")[2]
    page_name = re.sub(r"[-_]+", " ", last.partition(".")[0])
    return bool(names.fullmatch(anchor.text) or names.fullmatch(page_name))


def _one_line(text: object, limit: int) -> str | None:
    return (" ".join(text.split())[:limit] or None) if isinstance(text, str) else None


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))[:_MAX_LINKS_KEPT]
