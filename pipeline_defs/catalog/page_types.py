"""Classifies a fetched page as a product, plans, a listing and so on, with the price reader."""

from enum import StrEnum

from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.offers import PageOutcome, Reading
from pipeline_defs.extraction.product.reader import read_product_page
from pipeline_defs.extraction.reader import read_page


class PageType(StrEnum):
    """What a page's content shows it to be, as stored in `pages.look`."""

    PRODUCT = "product"
    PLANS = "plans"
    # Amounts that may be plans: the reader is unsure, or the page is marked as an article.
    POSSIBLE_PLANS = "possible_plans"
    UNCLEAR = "unclear"  # Blocked, failing, or built by scripts. Its checks will say which.
    LISTING = "listing"
    ARTICLE = "article"
    NO_OFFER = "no_offer"
    ALIAS = "alias"
    GONE = "gone"
    DISALLOWED = "disallowed"


SHOWS_PLANS = (PageType.PLANS, PageType.POSSIBLE_PLANS)
SHOWS_PRICES = (*SHOWS_PLANS, PageType.PRODUCT)
# Lower than a check requires: the page need only have prices, even if some are misread.
_MIN_CONFIDENCE = 0.5


def classify_page(page: Document) -> PageType:
    reading = read_page(page)
    if reading.outcome is PageOutcome.GONE:
        return PageType.GONE
    if reading.outcome in (PageOutcome.BLOCKED, PageOutcome.NEEDS_JS):
        return PageType.UNCLEAR
    if reading.outcome is not PageOutcome.PRICED:
        return _without_price(page, reading)
    if not reading.is_pricing_page:
        return PageType.PRODUCT
    is_likely = reading.confidence >= _MIN_CONFIDENCE and not _is_editorial(page)
    return PageType.PLANS if is_likely else PageType.POSSIBLE_PLANS


def _without_price(page: Document, reading: Reading) -> PageType:
    if reading.is_pricing_page and reading.doubtful:
        return PageType.POSSIBLE_PLANS
    product = read_product_page(page)
    if product.is_listing or page_kinds.is_listing(page):
        return PageType.LISTING
    if page_kinds.is_article(page, trust_open_graph=False):
        return PageType.ARTICLE
    # A product that is sold out today, or whose price the reader cannot single out.
    may_sell = reading.doubtful or product.has_markup or product.box.says_add_to_cart()
    return PageType.UNCLEAR if may_sell else PageType.NO_OFFER


def _is_editorial(page: Document) -> bool:
    """Comparisons and cost guides set out other companies' prices just as a pricing page would."""
    has_article_title = words("plans.article").search((page.title or "").lower()) is not None
    return has_article_title or page_kinds.is_article(page, trust_open_graph=False)
