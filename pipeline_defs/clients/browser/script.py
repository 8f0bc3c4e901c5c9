"""Calls the functions of `scripts/commands.js` in an open page.

They run in an isolated world, which shares the page's elements but none of its variables, so the
page's own scripts can neither see nor break them.
"""

import json
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from pipeline_defs.extraction.currencies import SIGNS
from pipeline_defs.extraction.offers import Billing
from pipeline_defs.extraction.switches import BILLING_ATTRIBUTE
from pipeline_defs.extraction.visibility import HIDING_CLASSES, SHOWN_WHEN_WIDE

if TYPE_CHECKING:
    from playwright import async_api

_FILES = ("snapshot.js", "controls.js", "merge.js", "commands.js")


class Script:
    def __init__(self, cdp: "async_api.CDPSession", frame: str) -> None:
        self._cdp = cdp
        self._world = {"frameId": frame, "worldName": "pricetrail"}

    async def call(self, command: str, *arguments: object) -> Any:
        """Raises Playwright's Error if it fails, as it does while the page moves on to another."""
        from playwright.async_api import Error

        world = await self._cdp.send("Page.createIsolatedWorld", self._world)
        reply = await self._cdp.send(
            "Runtime.evaluate",
            {
                "expression": f"{_source()}.{command}(...{json.dumps(arguments)})",
                "contextId": world["executionContextId"],
                "awaitPromise": True,
                "returnByValue": True,
            },
        )
        if "exceptionDetails" in reply:
            raise Error(reply["result"].get("description", f"{command} failed"))
        return reply["result"].get("value")


@cache
def _source() -> str:
    """An expression for the commands, which sets them up once in each document."""
    settings = {
        "signs": list(SIGNS),
        "terms": list(Billing),
        "billingAttribute": BILLING_ATTRIBUTE,
        "hidingClasses": sorted(HIDING_CLASSES),
        "shownWhenWide": SHOWN_WHEN_WIDE.pattern,
    }
    folder = files(__package__) / "scripts"
    body = "".join((folder / name).read_text(encoding="utf-8") for name in _FILES)
    # An element's id is a global name too, and no id can hold a symbol.
    setup = f"((settings) => {{{body}; return commands}})({json.dumps(settings)})"
    return f"(globalThis[Symbol.for('commands')] ??= {setup})"
