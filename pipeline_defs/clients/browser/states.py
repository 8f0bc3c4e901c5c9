"""Clicks a page's billing switches and tabs, and adds each state's prices to its HTML."""

import asyncio
import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from pipeline_defs.clients.browser.network import Network
from pipeline_defs.extraction.currencies import SIGNS, PageLocale
from pipeline_defs.extraction.lexicon import any_of, words
from pipeline_defs.extraction.money import find_money
from pipeline_defs.extraction.offers import Billing
from pipeline_defs.extraction.pricing.switches import BILLING_ATTRIBUTE
from pipeline_defs.extraction.pricing.terms import other_words, term_named
from pipeline_defs.extraction.visibility import HIDING_CLASSES, SHOWN_WHEN_WIDE

if TYPE_CHECKING:
    from playwright import async_api

_FILES = ("snapshot.js", "controls.js", "merge.js", "commands.js")
# Never pressed, since it may buy something.
_ACTION = "action"
# No tab: it shows the same offers in another currency, with tax, or on a term that is not tracked.
_OTHER_VIEW = "other view"
_MAX_OTHER_WORDS = 4
_ONE = rf"(?:{any_of('terms.paying')}\s)?(?:{any_of('terms.per')}|1\s?|by\s(?:the\s)?)?"
_PERIODS = {
    Billing.MONTHLY: re.compile(rf"{_ONE}{any_of('terms.month')}"),
    Billing.ANNUALLY: re.compile(rf"{_ONE}{any_of('terms.year')}|12\s?{any_of('terms.month')}\w?"),
}
# As in "Yearly (get 2 months free)".
_INCENTIVE = re.compile(r"\s?(?:\(|[-–—:,·]\s|-\d|\bget\s(?:\d|two\b|one\b)).*")
# What annual billing costs beside monthly billing: by the month, and for the whole year.
_ANNUAL_RATIOS = ((Decimal("0.4"), Decimal(1)), (Decimal(5), Decimal(13)))
_MAX_STATES = 16
_MAX_SWITCHES = 4
_MAX_TABS = 8
_POLL_SECS = 0.15
# Pages fade their old prices out before they write the new, and some count up to them.
_STEADY_SECS = 0.45
_SETTLING_SECS = 4
_OPPOSITE = {Billing.MONTHLY: Billing.ANNUALLY, Billing.ANNUALLY: Billing.MONTHLY}


class Script:
    """Calls the functions of `scripts/commands.js` in an open page.

    They run in an isolated world, which shares the page's elements but none of its variables, so
    the page's own scripts can neither see nor break them.
    """

    def __init__(self, cdp: "async_api.CDPSession", frame: str) -> None:
        self._cdp = cdp
        self._world = {"frameId": frame, "worldName": "pricetrail"}

    async def call(self, command: str, *arguments: object) -> Any:
        """Raises Playwright's Error if it fails, as it does while the page navigates."""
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


def meaning_of(label: str) -> str | None:
    """The billing term that a control's label names, or why it is not a tab. None if it may be."""
    text = label.lower()
    core = _INCENTIVE.sub("", text)
    if words("plans.action").search(core):
        return _ACTION
    if not core or words("terms.other-billing").search(core):
        return _OTHER_VIEW
    term = term_named(core) or next((t for t, p in _PERIODS.items() if p.fullmatch(core)), None)
    if term is None:
        is_currency = SIGNS.keys() & re.split(r"[\s()]+", label)
        return _OTHER_VIEW if is_currency or words("shops.tax").search(text) else None
    is_label = len(other_words(core)) <= _MAX_OTHER_WORDS and not text.endswith("?")
    return term if is_label else _OTHER_VIEW


def term_by_amounts(prices: Sequence[str], others: Sequence[str]) -> Billing | None:
    """The term of `prices`, if the first amount in which the two sides differ tells it."""
    pairs = zip(_amounts(prices), _amounts(others), strict=False)
    ratio = next((ours / theirs for ours, theirs in pairs if ours != theirs), None)
    if ratio is None:
        return None
    for low, high in _ANNUAL_RATIOS:
        if low < ratio <= high:
            return Billing.ANNUALLY
        if low < 1 / ratio <= high:
            return Billing.MONTHLY
    return None


def _amounts(prices: Sequence[str]) -> list[Decimal]:
    rates = (price for price in prices if not words("plans.saving").search(price.lower()))
    found = (money for price in rates for money in find_money(price, PageLocale())[:1])
    return [money.amount for money in found if money.amount]


@dataclass(frozen=True)
class _State:
    number: int
    prices: list[str]

    @property
    def numbers(self) -> list[str]:
        """A "/month" that turns into "/year" beside the same number has not got its price yet."""
        return re.findall(r"\d+", " ".join(self.prices))


@dataclass(frozen=True)
class _Switch:
    has_labels: bool
    has_knob: bool
    # None if the knob does not say.
    is_on: bool | None
    term_when_on: str

    @property
    def term(self) -> Billing | None:
        on = Billing(self.term_when_on)
        return None if self.is_on is None else on if self.is_on else _OPPOSITE[on]


class PageStates:
    def __init__(self, script: Script, network: Network) -> None:
        self._script = script
        self._network = network
        self._seen: set[tuple[str, ...]] = set()
        self._now = _State(0, [])

    async def open(self) -> None:
        """Captures the page as it is now, as the base to which other states are added."""
        await self._settle()

    async def visit_all(self) -> None:
        tabs = (await self._controls("tabs"))[:_MAX_TABS]
        await self._visit_switches(None)
        for tab in tabs:
            before, known = self._now, set(self._seen)
            if len(known) >= _MAX_STATES:
                return
            after = await self._press("pressTab", tab)
            if tuple(after.prices) not in known:
                await self._add(after, before, None, tab)
                await self._visit_switches(tab)

    async def _visit_switches(self, tab: str | None) -> None:
        for number in range(_MAX_SWITCHES):
            switches = await self._controls("switches")
            if number >= len(switches) or len(self._seen) >= _MAX_STATES:
                return
            if sides := await self._sides(number, _Switch(**switches[number])):
                first, second, term = sides
                await self._add(first, second, term, tab)
                await self._add(second, first, term and _OPPOSITE[term], tab)

    async def _sides(
        self, number: int, switch: _Switch
    ) -> tuple[_State, _State, Billing | None] | None:
        """The switch's two states, and the first one's term. None if it changes no price."""
        start = self._now
        if switch.has_labels:
            annual = await self._press("pressSwitch", number, Billing.ANNUALLY)
            monthly = await self._press("pressSwitch", number, Billing.MONTHLY)
            if annual.numbers != monthly.numbers:
                if monthly.numbers != start.numbers:
                    return annual, monthly, Billing.ANNUALLY
                # Either each label chose its side, or both merely flip the switch.
                again = await self._press("pressSwitch", number, Billing.MONTHLY)
                if again.numbers == monthly.numbers:
                    return monthly, annual, Billing.MONTHLY
                return start, annual, term_by_amounts(start.prices, annual.prices) or switch.term
        if not switch.has_knob:
            return None
        start, flipped = self._now, await self._press("pressSwitch", number, "knob")
        if flipped.numbers == start.numbers:
            return None
        return start, flipped, term_by_amounts(start.prices, flipped.prices) or switch.term

    async def _controls(self, kind: str) -> list[Any]:
        meanings = {label: meaning_of(label) for label in await self._script.call("labels")}
        await self._script.call("learn", {label: it for label, it in meanings.items() if it})
        return list(await self._script.call(kind))

    async def _press(self, command: str, *arguments: object) -> _State:
        await self._script.call(command, *arguments)
        return await self._settle()

    async def _settle(self) -> _State:
        """Waits until no request is open and the prices stand still, and keeps that state."""
        began = changed_at = time.monotonic()
        prices = None
        while True:
            await asyncio.sleep(_POLL_SECS)
            asked_at = time.monotonic()
            before, prices = (
                prices,
                await self._script.call("readPrices", self._network.lacks_styles),
            )
            if prices != before or self._network.is_busy:
                changed_at = time.monotonic()
            if asked_at - changed_at >= _STEADY_SECS or asked_at - began >= _SETTLING_SECS:
                break
        self._seen.add(tuple(prices))
        self._now = _State(await self._script.call("keep"), prices)
        return self._now

    async def _add(
        self, state: _State, other: _State, term: Billing | None, tab: str | None
    ) -> None:
        await self._script.call("add", state.number, other.number, term, tab)
