"""Validates page URLs, and infers a page's role, locale and aliases from its URL alone."""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from urllib.parse import unquote, urljoin, urlsplit

from pipeline_defs.catalog import words
from pipeline_defs.links.sites import MAX_URL_LENGTH, is_tracking_parameter

CONTROL_MARK = "\x7f"  # The sitemap parser's stand-in for control characters, which XML forbids.

_INVISIBLE = f"\u200b\ufeff{CONTROL_MARK}"
_SCHEMES = ("https://", "http://")
# `shop.example/p/1` lacks only its scheme, while `index.php/p/1` is a relative path.
_HOST_FIRST = re.compile(
    r"(?:[\w-]+\.)+(?!php|aspx?|html?|jsp)[a-z]{2,24}(?::\d+)?/|www\.[\w.-]+$", re.IGNORECASE
)
_WORD = re.compile(r"[^\W\d_]+")
_REGIONAL = re.compile(r"([a-z]{2})[-_]([a-z]{2}|hans|hant|419|int)")
_DATED = re.compile(r"(?:^|/)(?:19|20)\d\d/\d\d?(?:/|$)")
_ACCENTS = re.compile("[\u0300-\u036f\u0653-\u0655]")
_PRESTASHOP_PRODUCT = re.compile(r"(\d+)(?:-\d+)?-[a-z].*")
_PRODUCT_SCRIPTS = re.compile(r"catalog/product/view|product_info|[?&](?:products?_id|id_product)=")
_MAX_PRICING_WORDS = 3


class PageRole(StrEnum):
    """What a page is, judging by its URL and the name of its sitemap."""

    PRICING = "pricing"
    PRODUCT = "product"  # Its sitemap's name says so.
    LIKELY_PRODUCT = "likely_product"  # Only its URL says so. It may be a software brochure.
    UNKNOWN = "unknown"
    HOME = "home"
    CATEGORY = "category"
    ARTICLE = "article"
    CART = "cart"
    COMPANY = "company"
    FILE = "file"


_SITEMAP_ROLES = (
    (words.CATEGORY_SITEMAPS, PageRole.CATEGORY),
    (words.PRODUCT_SITEMAPS, PageRole.PRODUCT),
    (words.ARTICLE_SITEMAPS, PageRole.ARTICLE),
)


@dataclass(frozen=True, slots=True)
class PageUrl:
    """A URL's parts, in lower case and with the locale split off."""

    host: str  # Without `www.`.
    locale: str
    folders: tuple[str, ...]
    name: str  # The last part of the path, without its extension.
    extension: str
    query: str  # Without the parameters that only make aliases.
    has_slash: bool


def absolute_url(text: str, base_url: str | None = None) -> str | None:
    """A link or a sitemap's entry as an absolute web URL, or None if it is not safe to store."""
    url = text.strip()
    if not url.isprintable():
        url = url.strip(_INVISIBLE).strip()
    if not url.startswith(_SCHEMES):
        url = _resolve(url, base_url)
    is_valid = 0 < len(url) <= MAX_URL_LENGTH and url.isprintable() and "\ufffd" not in url
    return url if is_valid else None


def _resolve(text: str, base_url: str | None) -> str:
    scheme, separator, rest = text.partition("://")
    if separator and scheme.lower() in ("http", "https"):
        return f"{scheme.lower()}://{rest}"
    if not (base_url and text) or " " in text or len(text) > MAX_URL_LENGTH:
        return ""
    try:
        if _HOST_FIRST.match(text) or text == urlsplit(base_url).netloc:
            text = f"//{text}"
        url = urljoin(base_url, text) if text.isprintable() else ""
    except ValueError:
        return ""
    return url if url.startswith(_SCHEMES) else ""


def fits_index(url: str) -> bool:
    """Whether the URL is short enough, in bytes, for a Postgres index."""
    return len(url.encode(errors="replace")) <= MAX_URL_LENGTH


def split_url(url: str) -> PageUrl:
    rest, _, query = url.partition("://")[2].partition("?")
    host, _, path = rest.partition("/")
    host, path = _bare_host(host), _normalize(path)
    parts = [part for part in path.split("/") if part]
    locale = ""
    while parts and len(locale) < 3 and _is_locale(parts[0]):  # `/de/`, or `/ch/de/`.
        locale = f"{locale}-{parts.pop(0)}".lstrip("-").replace("_", "-")
    name, extension = parts.pop() if parts else "", ""
    stem, dot, last = name.rpartition(".")
    if dot and (last in words.PAGE_EXTENSIONS or last in words.FILE_EXTENSIONS):
        name, extension = stem, last
    if name in ("index", "default") and extension in words.PAGE_EXTENSIONS:
        name, extension = parts.pop() if parts else "", ""
    if query:
        query, locale = _split_query(query, locale)
    return PageUrl(host, locale, tuple(parts), name, extension, query, path.endswith("/"))


@lru_cache(maxsize=1024)
def sitemap_role(sitemap_url: str) -> PageRole:
    """What a sitemap's name says of its pages, as on Shopify, WooCommerce, BigCommerce and Wix."""
    name = sitemap_url.partition("://")[2].partition("/")[2].lower()
    found = set(_WORD.findall(name))
    return next((role for names, role in _SITEMAP_ROLES if found & names), PageRole.UNKNOWN)


def url_role(url: str) -> PageRole:
    return role_of(split_url(url))


def role_of(page: PageUrl, listed_as: PageRole = PageRole.UNKNOWN) -> PageRole:
    """`listed_as` is the role of the page's sitemap."""
    if page.extension in words.FILE_EXTENSIONS:
        return PageRole.FILE
    if not page.name and not page.query:
        return PageRole.HOME
    if listed_as is PageRole.PRODUCT:
        return _role_among_products(page)
    if _is_article(page):
        return PageRole.ARTICLE
    if listed_as is not PageRole.CATEGORY and _is_pricing(
        page, exactly=listed_as is PageRole.ARTICLE
    ):
        return PageRole.PRICING
    return _role_by_path(page) if listed_as is PageRole.UNKNOWN else listed_as


def shape_of(page: PageUrl) -> str:
    """The URL's pattern: depth, kind of name and parameters. One template's pages share it."""
    name = page.name
    start = "9" if name[:1].isdigit() else "a"
    # Shopware ends a product's URL with its number, and a category's with a slash.
    end = "/" if page.has_slash else f".{page.extension}"
    parameters = sorted({pair.partition("=")[0] for pair in page.query.split("&")})
    return f"{min(len(page.folders), 4)}:{start}{end}?{'&'.join(parameters[:2])}"


def identity_of(page: PageUrl, *, flat: bool = False, numbered: bool = False) -> str:
    """A key that is the same for all the URLs of one page.

    `flat` is for shops that repeat a name under each category, and `numbered` for PrestaShop,
    where the number that starts the name is the product.
    """
    folders = page.folders
    if folders[-1:] == ("products",) and folders[0] == "collections":
        folders = ("products",)
    elif page.extension == "html" and flat:
        match = _PRESTASHOP_PRODUCT.fullmatch(page.name) if numbered else None
        return f"{page.host}/{page.locale}:{match[1] if match else page.name}?{page.query}"
    return f"{page.host}/{page.locale}:{'/'.join((*folders, page.name))}?{page.query}"


def _role_among_products(page: PageUrl) -> PageRole:
    """A product sitemap also lists WooCommerce's shop page, or a software company's plans."""
    if not page.folders and page.name in words.LIST_NAMES:
        return PageRole.CATEGORY
    return PageRole.PRICING if page.name == "pricing" else PageRole.PRODUCT


def _role_by_path(page: PageUrl) -> PageRole:
    top = page.folders[0] if page.folders else page.name
    if top in words.MANUAL_FOLDERS:
        return PageRole.ARTICLE
    if top in words.CART_NAMES:
        return PageRole.CART
    if top in words.COMPANY_NAMES or (top == "pages" and page.name in words.COMPANY_NAMES):
        return PageRole.COMPANY
    if page.folders and page.folders[-1] in words.PRODUCT_FOLDERS:
        return PageRole.LIKELY_PRODUCT
    if _PRODUCT_SCRIPTS.search(f"{'/'.join(page.folders)}/{page.name}?{page.query}"):
        return PageRole.LIKELY_PRODUCT
    if page.folders and page.folders[-1] in words.CATEGORY_FOLDERS:
        return PageRole.CATEGORY
    if not (page.folders or page.query) and top in words.LIST_NAMES:
        return PageRole.CATEGORY
    return PageRole.UNKNOWN


def _is_article(page: PageUrl) -> bool:
    if not page.folders:
        return page.name in words.ARTICLE_FOLDERS
    if page.folders[0] in words.ARTICLE_FOLDERS or "blog" in page.folders:
        return True
    return _DATED.search("/".join(page.folders)) is not None


def _is_pricing(page: PageUrl, *, exactly: bool) -> bool:
    """With `exactly`, a name that merely ends in "pricing", as an article's may, is rejected."""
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
    found = [word for word in _WORD.findall(_normalize(name)) if word not in words.PRICING_FILLER]
    if not found or not all(w in words.PRICING or w in words.PRICING_ALONE for w in found):
        return False
    return found[0] in words.PRICING or not any(char.isdigit() for char in name)


def _normalize(path: str) -> str:
    """Unescaped, in lower case and without accents."""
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
    """The parameters that identify a page, and its locale."""
    kept = []
    for pair in query.split("&"):
        name, _, value = pair.lower().partition("=")
        if name in words.LOCALE_PARAMETERS:
            locale = locale or value[:12].replace("_", "-")
        elif name and name not in words.ALIAS_PARAMETERS and not is_tracking_parameter(name):
            kept.append(pair)
    return "&".join(sorted(kept)), locale
