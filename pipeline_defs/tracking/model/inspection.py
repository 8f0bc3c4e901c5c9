"""Reads one page with the model for `pricetrail inspect page --model`, storing no history."""

import asyncio
import logging
import time
from dataclasses import replace

from pipeline_defs.clients.gemini.client import (
    GeminiClient,
    ModelError,
    ModelWaitError,
    why_model_is_off,
)
from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.extraction.assisted.outline import shows_money
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Kind, Reading
from pipeline_defs.runtime.errors import InputError, PricetrailError
from pipeline_defs.tracking.checks import outcome_of
from pipeline_defs.tracking.model.answers import Answer, ask, with_markup
from pipeline_defs.tracking.reading import is_for_the_model

_MAX_WAIT_SECS = 120

log = logging.getLogger(__name__)


def require_model(settings: Settings) -> None:
    if reason := why_model_is_off(settings):
        raise InputError(f"--model cannot be used. {reason}")


def reread_with_model(
    settings: Settings, db: Database, document: Document, reading: Reading
) -> Reading:
    """The reading that a page's first check would give. The call counts towards the limits."""
    require_model(settings)
    if not (is_for_the_model(settings, document, reading) and shows_money(document)):
        return reading
    kind = Kind.PLAN if reading.is_pricing_page else Kind.PRODUCT
    try:
        answer = asyncio.run(_ask_when_allowed(GeminiClient(settings, db), document, kind))
    except ModelError as error:
        if reading.doubtful or not reading.offers:
            raise PricetrailError(f"The model gave no answer. {error.reason}") from error
        log.warning("The model gave no answer, so our own reading stands. %s", error.reason)
        return reading
    if offers := with_markup(reading, answer.offers):
        sure = replace(reading, reason=None, confidence=1.0, doubtful=False)
        return replace(sure, outcome=outcome_of(offers), offers=offers)
    if reading.offers and not reading.doubtful:
        return reading
    return replace(reading, reason="The model found no price that stands on the page.")


async def _ask_when_allowed(gemini: GeminiClient, document: Document, kind: Kind) -> Answer:
    give_up_at = time.monotonic() + _MAX_WAIT_SECS
    async with gemini:
        while True:
            try:
                return await ask(gemini, document, kind)
            except ModelWaitError as wait:
                if wait.parked or time.monotonic() + wait.wait_secs > give_up_at:
                    raise
                await asyncio.sleep(wait.wait_secs)
