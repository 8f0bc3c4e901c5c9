"""Recognises the pages on which no price may be reported."""

import re
from itertools import islice

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lines import visible_lines

_CHALLENGE_TITLE = re.compile(
    r"^(?:just a moment|one moment, please|attention required"
    r"|access (?:to this page has been )?denied"
    r"|pardon our interruption|robot (?:check|or human)"
    r"|are you (?:a )?(?:human|robot)|security check"
    r"|human verification|verif(?:y|ying) (?:that )?you|checking your browser|ddos-guard|captcha"
    r"|request (?:rejected|blocked|unsuccessful)|(?:403 )?forbidden"
    r"|you have been blocked|un instant"
    r"|vercel security checkpoint|making sure you're not a bot|bot verification|un momento"
    r"|einen moment|nur einen moment|zugriff verweigert"
    r"|(?:429 )?too many requests)(?:$|\W*$|\W+[|-])"
)
_CHALLENGE_TEXT = re.compile(
    r"verify(?:ing)? (?:that )?you(?: are|'re) (?:a )?human|not a (?:ro)?bot|checking your browser"
    r"|unusual (?:traffic|activity)|enable javascript and cookies"
    r"|press (?:&|and) hold|access denied"
    r"|(?:enter|type) the characters|complete the (?:security check|captcha)|you have been blocked"
    r"|incapsula incident|request was blocked|requested url was rejected|are you a (?:robot|human)"
)
_CHALLENGE_SCRIPT = re.compile(
    rb"_cf_chl_opt|captcha-delivery\.com|px-captcha|_Incapsula_Resource\?(?!SWJIYLWA)|awsWafCookie"
    rb"|validateCaptcha|sec-if-cpt|/sgcaptcha/|cf-browser-verification"
)
_NOT_FOUND = re.compile(
    r"^\W*(?:(?:error|erreur|fehler|erro|errore|ошибка|oops)\W*)?404\W*(?:$|[|–—-]|error|page)"
    r"|^not found|\b404 not found|(?:page|product|item|file|article) (?:was |is )?not found"
    r"|(?:page|product|item)\b.{0,32}(?:(?:cannot|can.t|could not|couldn.t) be found"
    r"|(?:does not|doesn.t|no longer) exists?)"
    r"|(?:can.t|cannot|couldn.t|could not) find (?:that|the|this)"
    r"|(?:seite|produkt|artikel) (?:wurde |leider )*nicht gefunden"
    r"|(?:page|produit) (?:introuvable|non trouvé)"
    r"|(?:página|producto|produto) n(?:o|ão) encontrad|(?:pagina|prodotto) non trovat|niet gevonden"
    r"|nie (?:znaleziono|została znaleziona)|stránka nenalezena|sidan (?:hittades inte|kunde inte)"
    r"|siden (?:blev |ble )?ikke fun|sivua ei löy|sayfa bulunamadı|(?:страница|товар) не найден"
    r"|сторінку не знайдено|見つかりません|页面不存在|找不到|찾을 수 없"
)
_ARTICLE_TYPE = re.compile(
    r'"@type"\s*:\s*\[?\s*"(?:\w*Article|BlogPosting|Recipe|QAPage|JobPosting)"'
)
_ARTICLE_PATH = re.compile(
    r"/(?:blogs?|news|articles|stories|guides?|magazine?|forums?|wiki|press|posts?|20\d\d/\d\d)/"
)
_LISTING_PATH = re.compile(
    r"/(?:collections|categor(?:y|ies|ia|ie)|product-(?:category|tag)"
    r"|kategorie?|search|brands?)(?:/|$)"
)
_PRODUCT_PATH = re.compile(
    r"/(?:products?|produ[ck]to?s?|produits?|prodott[oi]|product-(?:page|details?)|p|pdp?|dp|ip|itm"
    r"|item|tovar|urun)/[^/]|[-/_]p-?\d{4,}|[?&](?:products?_?id|pid)=",
    re.IGNORECASE,
)
_LISTING_CLASS = re.compile(
    r"(?:^| )(?:post-type-archive-product|tax-product_cat|template-(?:collection|search|index)"
    r"|catalog-category-view|catalogsearch-result-index|page-category|is-ctl-navigation)(?: |$)"
)
_PRODUCT_CLASS = re.compile(
    r"(?:^| )(?:single-product|template-product|catalog-product-view"
    r"|page-product|is-ctl-product)(?: |$)"
)
_CART_OR_SEARCH_TITLE = re.compile(
    r"(?:your |my )?(?:shopping )?(?:cart|basket|checkout|wish ?list|search|warenkorb|suche|panier)"
    r"(?:$| results|:| [|–-])"
)
_APP_ROOT = "#root, #app, #__next, #__nuxt, #___gatsby, app-root, [ng-app], [data-reactroot]"
_UNFILLED_PRICE = re.compile(r"\{\{[^{}]{0,60}price", re.IGNORECASE)
_SHORT_PAGE = 1500
_EMPTY_PAGE = 200


def opening_text(document: Document) -> str:
    """The page's first visible text: all of it, if the page is short."""
    text = ""
    for line in visible_lines(document.body):
        text += line.text[:_SHORT_PAGE] + "\n"
        if len(text) > _SHORT_PAGE:
            break
    return text


def is_challenge(document: Document, opening: str) -> bool:
    """A bot wall. Real pages load the same vendors' scripts, so those count on short pages only."""
    if len(opening) > _SHORT_PAGE:
        return False
    return bool(
        _CHALLENGE_TITLE.search((document.title or "").lower())
        or _CHALLENGE_TEXT.search(opening.lower())
        or (len(opening) < 2 * _EMPTY_PAGE and _CHALLENGE_SCRIPT.search(document.html))
    )


def is_not_found(document: Document) -> bool:
    """An error page that was served as a success."""
    first = document.first_heading
    lines = islice(visible_lines(first), 2) if first is not None else iter(())
    texts = (document.title or "", *(line.text for line in lines))
    return any(_NOT_FOUND.search(text[:120].lower()) for text in texts)


def is_script_shell(document: Document, opening: str) -> bool:
    """A page whose content is left for scripts to draw."""
    if not any("json" not in (script.attrs.get("type") or "") for script in document.scripts):
        return False
    if len(opening) > _SHORT_PAGE:
        return False
    if _UNFILLED_PRICE.search(opening):
        return True
    roots = document.body.css(_APP_ROOT)[:5]
    if any(len(" ".join(ln.text for ln in islice(visible_lines(root), 20))) < 30 for root in roots):
        return True
    return (
        len(opening) < _EMPTY_PAGE
        and (not document.first_level_headings or "javascript" in opening.lower())
        and (len(opening) < 60 or "javascript" in opening.lower() or bool(roots))
    )


def awaits_price(document: Document) -> bool:
    """Whether the page has a place for its price, and has left it for a script to fill."""
    places = document.body.css("[class*=price i], [id*=price i], [data-price]")[:5]
    texts = [place.text()[:200].strip() for place in places]
    unfilled = (
        not text or _UNFILLED_PRICE.search(text) or "loading" in text.lower() for text in texts
    )
    return bool(places and document.scripts and all(unfilled))


def claims_to_be_a_product(document: Document) -> bool:
    """By its Open Graph type, its platform's body class or its address."""
    kind = document.meta.get("og:type", "").lower()
    address = f"{document.address.path}?{document.address.query}"
    return bool(
        ("product" in kind and "group" not in kind)
        or _PRODUCT_CLASS.search(_body_classes(document))
        or _PRODUCT_PATH.search(address)
    )


def is_article(document: Document, trust_open_graph: bool = True) -> bool:
    """SEO plug-ins call every page an article, so a product page's own signs outweigh theirs."""
    if claims_to_be_a_product(document):
        return False
    return bool(
        (trust_open_graph and document.meta.get("og:type", "").lower() == "article")
        or _ARTICLE_PATH.search(document.address.path.lower())
        or "single-post" in _body_classes(document).split()
        or any(map(_ARTICLE_TYPE.search, document.json_ld))
    )


def is_listing(document: Document) -> bool:
    """A category or search page, by its address or its platform's body class."""
    if _LISTING_CLASS.search(_body_classes(document)):
        return True
    path = document.address.path.lower()
    return bool(_LISTING_PATH.search(path)) and not claims_to_be_a_product(document)


def is_cart_or_search(document: Document) -> bool:
    return _CART_OR_SEARCH_TITLE.match((document.title or "").lower()) is not None


def _body_classes(document: Document) -> str:
    return document.body.attributes.get("class") or ""
