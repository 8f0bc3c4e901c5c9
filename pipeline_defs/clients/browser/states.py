"""Works a page's billing switches and tabs, and has each state's prices added to its HTML."""

import asyncio
import re
import time
from dataclasses import dataclass
from typing import Any

from pipeline_defs.clients.browser.labels import meaning_of, term_by_amounts
from pipeline_defs.clients.browser.network import Network
from pipeline_defs.clients.browser.script import Script
from pipeline_defs.extraction.offers import Billing

_MAX_STATES = 16
_MAX_SWITCHES = 4
_MAX_TABS = 8
_LOOK_SECS = 0.15
# Pages fade their old prices out before they write the new, and some count up to them.
_STEADY_SECS = 0.45
_SETTLING_SECS = 4
_OPPOSITE = {Billing.MONTHLY: Billing.ANNUALLY, Billing.ANNUALLY: Billing.MONTHLY}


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


class States:
    def __init__(self, script: Script, network: Network) -> None:
        self._script = script
        self._network = network
        self._seen: set[tuple[str, ...]] = set()
        self._now = _State(0, [])

    async def open(self) -> None:
        """Takes the page as it stands for the one to which other states are added."""
        await self._settle()

    async def work_all(self) -> None:
        tabs = (await self._controls("tabs"))[:_MAX_TABS]
        await self._work_switches(None)
        for tab in tabs:
            before, known = self._now, set(self._seen)
            if len(known) >= _MAX_STATES:
                return
            after = await self._press("pressTab", tab)
            if tuple(after.prices) not in known:
                await self._add(after, before, None, tab)
                await self._work_switches(tab)

    async def _work_switches(self, tab: str | None) -> None:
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
            await asyncio.sleep(_LOOK_SECS)
            asked_at = time.monotonic()
            before, prices = prices, await self._script.call("look", self._network.lacks_styles)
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
