"""Says what sort of page a candidate is, from what the price reader makes of it. Pure."""

from enum import StrEnum

from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.offers import PageOutcome, Reading
from pipeline_defs.extraction.product.reader import read_product_page
from pipeline_defs.extraction.reader import read_page


class Look(StrEnum):
    PRODUCT = "product"
    PLANS = "plans"
    # Amounts that may be plans: the reader is in doubt, or the page is dressed as an article.
    POSSIBLE_PLANS = "possible_plans"
    UNCLEAR = "unclear"  # Blocked, failing, or built by scripts. Its checks will say which.
    LISTING = "listing"
    ARTICLE = "article"
    NO_OFFER = "no_offer"
    ALIAS = "alias"
    GONE = "gone"
    DISALLOWED = "disallowed"


SHOWS_PLANS = (Look.PLANS, Look.POSSIBLE_PLANS)
# Lower than a check asks for: the page need only have prices, and not have each one read rightly.
_LIKELY = 0.5


def look_at(page: Document) -> Look:
    reading = read_page(page)
    if reading.outcome is PageOutcome.GONE:
        return Look.GONE
    if reading.outcome in (PageOutcome.BLOCKED, PageOutcome.NEEDS_JS):
        return Look.UNCLEAR
    if reading.outcome is not PageOutcome.PRICED:
        return _without_price(page, reading)
    if not reading.is_pricing_page:
        return Look.PRODUCT
    is_likely = reading.confidence >= _LIKELY and not _is_editorial(page)
    return Look.PLANS if is_likely else Look.POSSIBLE_PLANS


def _without_price(page: Document, reading: Reading) -> Look:
    if reading.is_pricing_page and reading.doubtful:
        return Look.POSSIBLE_PLANS
    product = read_product_page(page)
    if product.is_listing or page_kinds.is_listing(page):
        return Look.LISTING
    if page_kinds.is_article(page, trust_open_graph=False):
        return Look.ARTICLE
    # A product that is sold out today, or whose price the reader cannot single out.
    may_sell = reading.doubtful or product.has_markup or product.box.says_add_to_cart()
    return Look.UNCLEAR if may_sell else Look.NO_OFFER


def _is_editorial(page: Document) -> bool:
    """Comparisons and cost guides set out other firms' prices just as a pricing page would."""
    is_titled_so = words("plans.article").search((page.title or "").lower()) is not None
    return is_titled_so or page_kinds.is_article(page, trust_open_graph=False)
