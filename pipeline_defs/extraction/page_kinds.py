"""Recognises kinds of page that have no price to report: errors, bot walls, articles, listings."""

import re
from itertools import islice

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import anywhere, stems
from pipeline_defs.extraction.lines import visible_lines

_ARTICLE_TYPE = re.compile(
    r'"@type"\s*:\s*\[?\s*"(?:\w*Article|BlogPosting|Recipe|QAPage|JobPosting)"'
)
_APP_ROOT = "#root, #app, #__next, #__nuxt, #___gatsby, app-root, [ng-app], [data-reactroot]"
_UNFILLED_PRICE = re.compile(r"\{\{[^{}]{0,60}price", re.IGNORECASE)
_SHORT_PAGE = 1500
_EMPTY_PAGE = 200
_MAX_CHALLENGE_BYTES = 300_000
_MAX_HOLDING_PAGE_LENGTH = 1000
_LONGEST_TITLE = 200


def opening_text(document: Document) -> str:
    """The page's first visible text: all of it, if the page is short."""
    text = ""
    for line in visible_lines(document.body):
        text += line.text[:_SHORT_PAGE] + "\n"
        if len(text) > _SHORT_PAGE:
            break
    return text


def is_challenge(document: Document, opening: str) -> bool:
    """Whether this is a bot wall. Real pages load the same scripts, so only short pages count."""
    if len(opening) > _SHORT_PAGE:
        return False
    return bool(
        anywhere("pages.challenge-title").search((document.title or "").lower())
        or anywhere("pages.challenge-text").search(opening.lower())
        or (len(opening) < 2 * _EMPTY_PAGE and _loads_a_challenge(document))
    )


def is_not_found(document: Document) -> bool:
    """An error page that was served as a success."""
    first = document.first_heading
    lines = islice(visible_lines(first), 2) if first is not None else iter(())
    texts = (document.title or "", *(line.text for line in lines))
    return any(anywhere("pages.not-found").search(text[:120].lower()) for text in texts)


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
    """Whether the Open Graph type, the body's classes or the URL say it is a product page."""
    kind = document.meta.get("og:type", "").lower()
    address = f"{document.address.path}?{document.address.query}"
    return bool(
        ("product" in kind and "group" not in kind)
        or any(map(anywhere("pages.product-class").fullmatch, _body_classes(document)))
        or anywhere("pages.product-path").search(address.lower())
    )


def is_article(document: Document, trust_open_graph: bool = True) -> bool:
    """Whether this is an article. SEO plug-ins call every page one, so signs of a product win."""
    if claims_to_be_a_product(document):
        return False
    return bool(
        (trust_open_graph and document.meta.get("og:type", "").lower() == "article")
        or anywhere("pages.article-path").search(document.address.path.lower())
        or "single-post" in _body_classes(document)
        or any(map(_ARTICLE_TYPE.search, document.json_ld))
    )


def is_listing(document: Document) -> bool:
    """A category or search page, by its address or its platform's body class."""
    if any(map(anywhere("pages.listing-class").fullmatch, _body_classes(document))):
        return True
    path = document.address.path.lower()
    return bool(anywhere("pages.listing-path").search(path)) and not claims_to_be_a_product(
        document
    )


def is_cart_or_search(document: Document) -> bool:
    return anywhere("pages.cart-or-search-title").match((document.title or "").lower()) is not None


def _loads_a_challenge(document: Document) -> bool:
    source = document.html[:_MAX_CHALLENGE_BYTES].lower().decode(errors="replace")
    return anywhere("pages.challenge-script").search(source) is not None


def _body_classes(document: Document) -> list[str]:
    return (document.body.attributes.get("class") or "").split()


def is_holding_page(document: Document) -> bool:
    """Whether this is a maintenance notice, a password gate or a host's placeholder."""
    if anywhere("outages.path").search(document.address.path.lower()):
        return True
    heading = document.first_heading
    titles = (document.title or "", heading.text() if heading is not None else "")
    for title in (" ".join(text[:_LONGEST_TITLE].lower().split()) for text in titles):
        if anywhere("outages.title").search(title) or stems("outages.notice").search(title):
            return True
    text = opening_text(document).lower()
    return len(text) <= _MAX_HOLDING_PAGE_LENGTH and (
        stems("outages.notice").search(text) is not None or _asks_only_for_a_password(document)
    )


def _asks_only_for_a_password(document: Document) -> bool:
    """Whether there is a password field but no name field, unlike a customer's sign-in form."""
    body = document.body
    names = "input[type=email], input[type=text], input:not([type])"
    return body.css_first("input[type=password]") is not None and body.css_first(names) is None
