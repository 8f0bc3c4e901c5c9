"""One question to the real Gemini, which spends one request of the key's quota.

    PRICETRAIL_LIVE_TEST=1 GEMINI_API_KEY=... .venv/bin/pytest pipeline_defs_tests/live --noconftest

`--noconftest` leaves out the suite's network guard and its cleaning of the environment.
"""

import asyncio
import os
from contextlib import closing

import pytest
from pydantic import BaseModel

from pipeline_defs.clients.gemini.client import GeminiClient, check_key
from pipeline_defs.config.settings import parse_settings
from pipeline_defs.db.database import open_database
from pipeline_defs.db.server import PrivateServer
from pipeline_defs.db.tables.model import Purpose
from pipeline_defs.work.quota import model_use_today

pytestmark = pytest.mark.skipif(
    not (os.environ.get("PRICETRAIL_LIVE_TEST") and os.environ.get("GEMINI_API_KEY")),
    reason="It asks the real service, so it is opt-in: see docs/contributing/architecture.md.",
)


class Plan(BaseModel):
    name: str
    amount: str | None


class Plans(BaseModel):
    plans: list[Plan]


async def read_plans(gemini):
    instructions = "List the plans. An amount is digits alone, or null if none is shown."
    async with gemini:
        text = "Starter: $12 a month\nEnterprise: contact sales"
        return await gemini.ask(Purpose.PRICES, instructions, text, Plans)


def test_the_real_service_answers_in_the_schema(tmp_path):
    variables = {name: value for name, value in os.environ.items() if name.startswith("GEMINI_")}
    settings = parse_settings(variables | {"PRICETRAIL_HOME": str(tmp_path)})
    assert check_key(settings) is None
    try:
        with closing(open_database(settings)) as db:
            answer = asyncio.run(read_plans(GeminiClient(settings, db)))
            use = db.transact(model_use_today, settings)
    finally:
        PrivateServer(tmp_path).stop()
    assert [(plan.name, plan.amount) for plan in answer.plans] == [
        ("Starter", "12"),
        ("Enterprise", None),
    ]
    assert use.calls == 1
    assert use.tokens > 0
