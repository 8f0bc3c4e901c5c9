"""`pricetrail inspect page --model`: the pipeline's question and verification, with no history."""

import asyncio
import time
from dataclasses import replace

from pipeline_defs.clients.gemini.client import GeminiClient, why_model_is_off
from pipeline_defs.clients.gemini.errors import ModelError, ModelWaitError
from pipeline_defs.db.database import Database
from pipeline_defs.errors import InputError, PricetrailError
from pipeline_defs.extraction.assisted.price_text import price_text
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import PageOutcome, Reading
from pipeline_defs.settings import Settings
from pipeline_defs.tracking.answers import Answer, ask, joined
from pipeline_defs.tracking.findings import is_beyond_the_rules, outcome_of

_PATIENCE_SECS = 120


def require_model(settings: Settings) -> None:
    if reason := why_model_is_off(settings):
        raise InputError(f"--model cannot be used. {reason}")


def reread_with_model(
    settings: Settings, db: Database, document: Document, reading: Reading
) -> Reading:
    """The rules' reading as a check would amend it. The call counts towards the shared limits."""
    require_model(settings)
    is_checked_anyway = settings.model_use == "always" and bool(reading.offers)
    is_wanted = is_checked_anyway or is_beyond_the_rules(document, reading)
    if not (is_wanted and price_text(document).shows_money):
        return reading
    try:
        answer = asyncio.run(_ask_patiently(GeminiClient(settings, db), document))
    except ModelError as error:
        raise PricetrailError(f"The model gave no answer. {error.reason}") from error
    if offers := joined(reading, answer.offers):
        return Reading(outcome=outcome_of(offers), offers=offers, title=reading.title)
    reason = "The model found no price that stands on the page."
    return replace(reading, outcome=PageOutcome.NO_PRICE, offers=(), reason=reason)


async def _ask_patiently(gemini: GeminiClient, document: Document) -> Answer:
    give_up_at = time.monotonic() + _PATIENCE_SECS
    async with gemini:
        while True:
            try:
                return await ask(gemini, document)
            except ModelWaitError as wait:
                if wait.parked or time.monotonic() + wait.wait_secs > give_up_at:
                    raise
                await asyncio.sleep(wait.wait_secs)
