"""Chooses what gives a page's reading: a person, a recipe, Gemini, or else our own reader.

`PRICETRAIL_MODEL_USE` steers it.
"""

from collections.abc import Awaitable, Callable

from pipeline_defs.clients.gemini.client import is_model_on, why_model_is_off
from pipeline_defs.extraction import page_kinds
from pipeline_defs.extraction.assisted.outline import shows_money
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import PageOutcome, Reading
from pipeline_defs.extraction.product_page import read_product_page
from pipeline_defs.settings import Settings
from pipeline_defs.tracking import recipes
from pipeline_defs.tracking.checks import Finding
from pipeline_defs.tracking.findings import Look
from pipeline_defs.tracking.recipes import Lesson
from pipeline_defs.tracking.redirects import why_gone
from pipeline_defs.tracking.taught import Taught

# What was fetched is not the page, or not yet.
_UNSEEN = (PageOutcome.GONE, PageOutcome.BLOCKED, PageOutcome.NEEDS_JS)


async def choose(
    settings: Settings, look: Look, lessons: Callable[[], Awaitable[list[Lesson]]]
) -> Finding | None:
    """What the page shows, or None if Gemini must be asked."""
    if (taught := look.page.state.taught) and look.reading.outcome not in _UNSEEN:
        return look.as_taught(Taught.model_validate(taught))
    if _is_assisted(settings, look):
        last = look.last_answer
        answer = last and last.renewed(look.document, look.kind)
        if answer is None and settings.model_use != "always":
            answer = recipes.replay(look, await lessons())
        if answer:
            return look.by_answer(answer)
        if is_model_on(settings) and shows_money(look.document):
            return None
    return look.by_reader(why_model_is_off(settings) or "")


def is_for_the_model(settings: Settings, document: Document, reading: Reading) -> bool:
    """A pricing page, or a product's page that leaves our own reader in doubt or with nothing."""
    if reading.is_pricing_page or reading.doubtful:
        return True
    if reading.outcome is not PageOutcome.NO_PRICE:
        return settings.model_use == "always" and bool(reading.offers)
    is_other_kind = page_kinds.is_listing(document) or page_kinds.is_article(document)
    return not (is_other_kind or read_product_page(document).is_listing)


def _is_assisted(settings: Settings, look: Look) -> bool:
    """Answers and recipes go on serving after the key is taken away."""
    if settings.model_use == "never" or not (is_model_on(settings) or look.last_answer):
        return False
    reading = look.reading
    is_wanted = (
        (look.is_pricing_page and reading.outcome not in (PageOutcome.GONE, PageOutcome.BLOCKED))
        or (look.is_overruled and bool(reading.offers))
        or look.repeats_a_mistake(reading.offers)
        or is_for_the_model(settings, look.document, reading)
    )
    return is_wanted and not why_gone(look.page, look.source.url, reading.offers)
