"""A process that asks the model: `asker.py NAME QUESTIONS`. It starts on a line of input."""

import asyncio
import sys
from contextlib import closing

from pydantic import BaseModel

import pipeline_defs.clients.gemini.api  # noqa: F401  So that all are ready at the same time.
from pipeline_defs.clients.gemini.client import GeminiClient, Timing
from pipeline_defs.config.settings import load_settings
from pipeline_defs.db.database import open_database
from pipeline_defs.db.tables.model import Purpose

TIMING = Timing(timeout_secs=6, grace_secs=0.5, window_secs=2, patience_secs=120)


class Echo(BaseModel):
    word: str


async def ask_all(client, name, questions):
    async with client:
        texts = [f"{name} {number}" for number in range(questions)]
        await asyncio.gather(*(client.ask(Purpose.PRICES, "Echo.", text, Echo) for text in texts))


if __name__ == "__main__":
    settings = load_settings()
    with closing(open_database(settings)) as db:
        sys.stdout.write("ready\n")
        sys.stdout.flush()
        sys.stdin.readline()
        asyncio.run(ask_all(GeminiClient(settings, db, TIMING), sys.argv[1], int(sys.argv[2])))
