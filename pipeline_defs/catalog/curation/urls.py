"""What a page's URL, and the name of its sitemap, say about it. Pure."""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from urllib.parse import unquote

from pipeline_defs.catalog.curation import words
from pipeline_defs.links.sites import is_tracking_parameter

_WORD = re.compile(r"[^\W\d_]+")
_REGIONAL = re.compile(r"([a-z]{2})[-_]([a-z]{2}|hans|hant|419|int)")
_DATED = re.compile(r"(?:^|/)(?:19|20)\d\d/\d\d?(?:/|$)")
_ACCENTS = re.compile("[\u0300-\u036f\u0653-\u0655]")
_PRESTASHOP_PRODUCT = re.compile(r"(\d+)(?:-\d+)?-[a-z].*")
_PRODUCT_SCRIPTS = re.compile(r"catalog/product/view|product_info|[?&](?:products?_id|id_product)=")
_MAX_PRICING_WORDS = 3


class Role(StrEnum):
    PRICING = "pricing"
    PRODUCT = "product"  # Its sitemap's name says so.
    LIKELY_PRODUCT = "likely_product"  # Its URL says so, as do those of software's brochures.
    UNKNOWN = "unknown"
    HOME = "home"
    CATEGORY = "category"
    ARTICLE = "article"
    CART = "cart"
    COMPANY = "company"
    FILE = "file"


_SITEMAP_ROLES = (
    (words.CATEGORY_SITEMAPS, Role.CATEGORY),
    (words.PRODUCT_SITEMAPS, Role.PRODUCT),
    (words.ARTICLE_SITEMAPS, Role.ARTICLE),
)


@dataclass(frozen=True, slots=True)
class PageUrl:
    """A URL's parts, in lower case and with its locale set apart."""

    host: str  # Without `www.`.
    locale: str
    folders: tuple[str, ...]
    name: str  # The last part of the path, without its ending.
    ending: str
    query: str  # Without the parameters that only make aliases.
    has_slash: bool


def split_url(url: str) -> PageUrl:
    rest, _, query = url.partition("://")[2].partition("?")
    host, _, path = rest.partition("/")
    host, path = _bare_host(host), _plain(path)
    parts = [part for part in path.split("/") if part]
    locale = ""
    while parts and len(locale) < 3 and _is_locale(parts[0]):  # `/de/`, or `/ch/de/`.
        locale = f"{locale}-{parts.pop(0)}".lstrip("-").replace("_", "-")
    name, ending = parts.pop() if parts else "", ""
    stem, dot, last = name.rpartition(".")
    if dot and (last in words.PAGE_ENDINGS or last in words.FILE_ENDINGS):
        name, ending = stem, last
    if name in ("index", "default") and ending in words.PAGE_ENDINGS:
        name, ending = parts.pop() if parts else "", ""
    if query:
        query, locale = _split_query(query, locale)
    return PageUrl(host, locale, tuple(parts), name, ending, query, path.endswith("/"))


@lru_cache(maxsize=1024)
def sitemap_role(sitemap_url: str) -> Role:
    """What a sitemap's name says of its pages, as on Shopify, WooCommerce, BigCommerce and Wix."""
    name = sitemap_url.partition("://")[2].partition("/")[2].lower()
    found = set(_WORD.findall(name))
    return next((role for names, role in _SITEMAP_ROLES if found & names), Role.UNKNOWN)


def role_of(page: PageUrl, listed_as: Role = Role.UNKNOWN) -> Role:
    """`listed_as` is the role of the page's sitemap."""
    if page.ending in words.FILE_ENDINGS:
        return Role.FILE
    if not page.name and not page.query:
        return Role.HOME
    if listed_as is Role.PRODUCT:
        return _role_among_products(page)
    if _is_article(page):
        return Role.ARTICLE
    if listed_as is not Role.CATEGORY and _is_pricing(page, exactly=listed_as is Role.ARTICLE):
        return Role.PRICING
    return _role_by_path(page) if listed_as is Role.UNKNOWN else listed_as


def shape_of(page: PageUrl) -> str:
    """What URLs made by one template have in common, their folders' names aside."""
    name = page.name
    start = "9" if name[:1].isdigit() else "a"
    # Shopware ends a product's URL with its number, and a category's with a slash.
    end = "/" if page.has_slash else f".{page.ending}"
    parameters = sorted({pair.partition("=")[0] for pair in page.query.split("&")})
    return f"{min(len(page.folders), 4)}:{start}{end}?{'&'.join(parameters[:2])}"


def identity_of(page: PageUrl, *, flat: bool = False, numbered: bool = False) -> str:
    """What a page's aliases share.

    `flat` is for shops that repeat a name under each category, and `numbered` for PrestaShop,
    where the number that starts the name is the product.
    """
    folders = page.folders
    if folders[-1:] == ("products",) and folders[0] == "collections":
        folders = ("products",)
    elif page.ending == "html" and flat:
        match = _PRESTASHOP_PRODUCT.fullmatch(page.name) if numbered else None
        return f"{page.host}/{page.locale}:{match[1] if match else page.name}?{page.query}"
    return f"{page.host}/{page.locale}:{'/'.join((*folders, page.name))}?{page.query}"


def _role_among_products(page: PageUrl) -> Role:
    """WooCommerce lists its shop's front page with the products, and software firms their plans."""
    if not page.folders and page.name in words.LIST_NAMES:
        return Role.CATEGORY
    return Role.PRICING if page.name == "pricing" else Role.PRODUCT


def _role_by_path(page: PageUrl) -> Role:
    top = page.folders[0] if page.folders else page.name
    if top in words.MANUAL_FOLDERS:
        return Role.ARTICLE
    if top in words.CART_NAMES:
        return Role.CART
    if top in words.COMPANY_NAMES or (top == "pages" and page.name in words.COMPANY_NAMES):
        return Role.COMPANY
    if page.folders and page.folders[-1] in words.PRODUCT_FOLDERS:
        return Role.LIKELY_PRODUCT
    if _PRODUCT_SCRIPTS.search(f"{'/'.join(page.folders)}/{page.name}?{page.query}"):
        return Role.LIKELY_PRODUCT
    if page.folders and page.folders[-1] in words.CATEGORY_FOLDERS:
        return Role.CATEGORY
    if not (page.folders or page.query) and top in words.LIST_NAMES:
        return Role.CATEGORY
    return Role.UNKNOWN


def _is_article(page: PageUrl) -> bool:
    if not page.folders:
        return page.name in words.ARTICLE_FOLDERS
    if page.folders[0] in words.ARTICLE_FOLDERS or "blog" in page.folders:
        return True
    return _DATED.search("/".join(page.folders)) is not None


def _is_pricing(page: PageUrl, *, exactly: bool) -> bool:
    """`exactly` is for places where a name that ends in "pricing" is an article or a product."""
    folder = page.folders[-1] if page.folders else ""
    if folder in words.CATEGORY_FOLDERS:
        return False
    if is_pricing_name(page.name):
        return folder not in words.PRODUCT_FOLDERS or page.name in words.PRICING
    is_manual = bool(page.folders) and page.folders[0] in words.MANUAL_FOLDERS
    if exactly or is_manual or folder == "articles" or folder in words.PRODUCT_FOLDERS:
        return False
    found = _WORD.findall(page.name)
    if folder in words.PRICING:
        return page.name not in ("faq", "faqs", "contact", "terms")
    return 0 < len(found) <= _MAX_PRICING_WORDS and found[-1] in words.PRICING


def is_pricing_name(name: str) -> bool:
    """Whether the last part of a path, a link's text or a heading says "pricing" and no more."""
    found = [word for word in _WORD.findall(_plain(name)) if word not in words.PRICING_FILLER]
    if not found or not all(w in words.PRICING or w in words.PRICING_ALONE for w in found):
        return False
    return found[0] in words.PRICING or not any(char.isdigit() for char in name)


def _plain(path: str) -> str:
    path = (unquote(path) if "%" in path else path).lower()
    if path.isascii():
        return path
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", path.replace("ı", "i")))
    return unicodedata.normalize("NFC", bare)


@lru_cache(maxsize=1024)
def _bare_host(host: str) -> str:
    return host.lower().removeprefix("www.").removesuffix(":443").removesuffix(":80")


@lru_cache(maxsize=1024)
def _is_locale(part: str) -> bool:
    if regional := _REGIONAL.fullmatch(part):
        return regional[1] in words.LANGUAGES or regional[2] in words.LANGUAGES
    return part in words.LANGUAGES or part in words.COUNTRIES or part in words.LANGUAGE_NAMES


def _split_query(query: str, locale: str) -> tuple[str, str]:
    kept = []
    for pair in query.split("&"):
        name, _, value = pair.lower().partition("=")
        if name in words.LOCALE_PARAMETERS:
            locale = locale or value[:12].replace("_", "-")
        elif name and name not in words.ALIAS_PARAMETERS and not is_tracking_parameter(name):
            kept.append(pair)
    return "&".join(sorted(kept)), locale
