"""One page in the browser: waits until it has settled, then reads it in each of its states."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline_defs.clients.browser.network import Network, Resource
from pipeline_defs.clients.browser.script import Script
from pipeline_defs.clients.browser.states import States
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.limits import PAGE_LIMITS
from pipeline_defs.clients.web.response import Response

if TYPE_CHECKING:
    from playwright import async_api

_LOOK_SECS = 0.1
_QUIET_SECS = 0.4
_SCREENSHOT_SECS = 15
# Each way. An endless page is cut off.
_SCREENSHOT_PIXELS = 6000
_SHARE_BEFORE_COPYING = 0.75


@dataclass(frozen=True)
class Rendered:
    url: str
    # The page as it opens, with a copy of each region that a switch or a tab changes.
    html: str
    resources: Sequence[Resource] = ()
    # One of the site's own resources failed for now, or not all of its states could be seen.
    is_partial: bool = False
    # A JPEG of the page as it opens, if one was asked for.
    screenshot: bytes | None = None


@dataclass(frozen=True)
class Patience:
    # For an incomplete page that has stopped asking for anything.
    idle_secs: float = 3
    # For one that never stops. It is then taken as it stands.
    busy_secs: float = 15
    # For working its switches and tabs. The states seen by then are kept.
    states_secs: float = 30
    # For one that hangs.
    total_secs: float = 60


async def visit(
    page: "async_api.Page",
    fetched: Response,
    web: WebClient,
    patience: Patience,
    is_complete: Callable[[Rendered], bool],
    *,
    works_controls: bool,
    takes_screenshot: bool,
) -> Rendered:
    from playwright.async_api import Error

    began = time.monotonic()
    cdp = await page.context.new_cdp_session(page)
    frame = (await cdp.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
    script = Script(cdp, frame)
    async with Network(web, fetched, cdp, frame) as network:
        await page.goto(fetched.url, wait_until="commit", timeout=0)
        await _load(page, script, network, patience, is_complete)
        # Working a switch may change the address too.
        url = page.url.partition("#")[0]
        states, is_cut_short = States(script, network), False
        await states.open()
        screenshot = await _screenshot(page) if takes_screenshot else None
        if works_controls:
            network.is_read_only = True
            # A page that was slow to load is slow to copy too, and needs time left for that.
            secs_left = patience.total_secs * _SHARE_BEFORE_COPYING - (time.monotonic() - began)
            try:
                await asyncio.wait_for(states.work_all(), min(patience.states_secs, secs_left))
            except (TimeoutError, Error):
                is_cut_short = True
        html = await script.call("html", PAGE_LIMITS.max_bytes)
        is_partial = is_cut_short or network.had_fault
        return Rendered(url, html, network.resources, is_partial, screenshot)


async def _screenshot(page: "async_api.Page") -> bytes | None:
    """None if it cannot be taken in time."""
    from playwright.async_api import Error

    try:
        return await page.screenshot(
            type="jpeg",
            quality=60,
            full_page=True,
            clip={"x": 0, "y": 0, "width": _SCREENSHOT_PIXELS, "height": _SCREENSHOT_PIXELS},
            # Hiding the caret would leave style attributes in the HTML that is read.
            caret="initial",
            timeout=_SCREENSHOT_SECS * 1000,
        )
    except Error:
        return None


async def _load(
    page: "async_api.Page",
    script: Script,
    network: Network,
    patience: Patience,
    is_complete: Callable[[Rendered], bool],
) -> None:
    """Returns once the page is complete, or has had its time."""
    from playwright.async_api import Error

    began = network.active_at = time.monotonic()
    judged = None
    while True:
        await asyncio.sleep(_LOOK_SECS)
        if network.failure:
            raise network.failure
        now = time.monotonic()
        quiet_secs = 0 if network.is_busy else now - network.active_at
        is_late = now - began >= patience.busy_secs
        is_last = is_late or quiet_secs >= patience.idle_secs
        if quiet_secs < _QUIET_SECS and not is_last:
            continue
        requests = network.requests
        try:
            await script.call("scrollThrough")
            await script.call("look", network.lacks_styles)
            html = await script.call("html", PAGE_LIMITS.max_bytes)
        except Error:
            if is_last:
                raise
            continue  # The page is on its way to another.
        # On a slow machine, silence may mean only that the scripts had not run yet.
        if requests != network.requests and not is_late:
            continue
        if is_last or (html != judged and is_complete(Rendered(page.url, html))):
            return
        judged = html
        await asyncio.sleep(_QUIET_SECS)
