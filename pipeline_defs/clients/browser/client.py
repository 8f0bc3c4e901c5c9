"""Renders pages in a Chromium that has no network of its own.

Every name and address is made unresolvable, and each request of the page is intercepted and
answered through the web client. What cannot be intercepted (WebSockets, pop-ups, other sites'
frames) fails.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from pipeline_defs.clients.browser.chromium import (
    BrowserUnavailableError,
    first_line,
    started_chromium,
)
from pipeline_defs.clients.browser.network import Network, Resource
from pipeline_defs.clients.browser.states import PageStates, Script
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import PAGE_LIMITS, Failure, FetchError, Response
from pipeline_defs.clients.web.transport import user_agent
from pipeline_defs.config.settings import Settings

if TYPE_CHECKING:
    from playwright import async_api

_POLL_SECS = 0.1
_QUIET_SECS = 0.4
_SCREENSHOT_SECS = 15
# Each way. An endless page is cut off.
_SCREENSHOT_PIXELS = 6000
# Of the total time. A page that is slow to load is slow to copy too, and needs the rest for that.
_SHARE_BEFORE_COPYING = 0.75
PAGES_AT_ONCE = 3


@dataclass(frozen=True)
class Rendered:
    url: str
    # The page as it opens, with a copy of each region that a switch or a tab changes.
    html: str
    resources: Sequence[Resource] = ()
    # One of the site's own resources had a transient failure, or not all states were captured.
    is_partial: bool = False
    # A JPEG of the page as it opens, if one was asked for.
    screenshot: bytes | None = None


@dataclass(frozen=True)
class Timeouts:
    # For an incomplete page that has stopped asking for anything.
    idle_secs: float = 3
    # For one that never stops. It is then taken as it stands.
    busy_secs: float = 15
    # For clicking its switches and tabs. The states seen by then are kept.
    states_secs: float = 30
    # For one that hangs.
    total_secs: float = 60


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
    timeouts: Timeouts,
    is_complete: Callable[[Rendered], bool],
) -> None:
    """Returns once the page is complete, or its time is up."""
    from playwright.async_api import Error

    began = network.active_at = time.monotonic()
    judged = None
    while True:
        await asyncio.sleep(_POLL_SECS)
        if network.failure:
            raise network.failure
        now = time.monotonic()
        quiet_secs = 0 if network.is_busy else now - network.active_at
        is_late = now - began >= timeouts.busy_secs
        is_last = is_late or quiet_secs >= timeouts.idle_secs
        if quiet_secs < _QUIET_SECS and not is_last:
            continue
        requests = network.requests
        try:
            await script.call("scrollThrough")
            await script.call("readPrices", network.lacks_styles)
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


class Browser:
    """Use it as `async with browser:`. Chromium starts with the first page that needs it."""

    def __init__(
        self, settings: Settings, web: WebClient, timeouts: Timeouts | None = None
    ) -> None:
        self._settings = settings
        self._web = web
        self._timeouts = timeouts or Timeouts()

    async def __aenter__(self) -> Self:
        self._stack = AsyncExitStack()
        self._tabs = asyncio.Semaphore(PAGES_AT_ONCE)
        self._starting = asyncio.Lock()
        self._chromium: async_api.Browser | None = None
        self._start_failure: str | None = None
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def render(
        self,
        page: Response,
        is_complete: Callable[[Rendered], bool],
        *,
        clicks_controls: bool = False,
        takes_screenshot: bool = False,
    ) -> Rendered:
        """The fetched page after its scripts have run. Raises as the web client's `get` does.

        With `clicks_controls`, each state of its billing switches and tabs is captured too.
        """
        async with self._new_tab(page.url) as tab:
            from playwright.async_api import Error

            copy_at = time.monotonic() + self._timeouts.total_secs * _SHARE_BEFORE_COPYING
            cdp = await tab.context.new_cdp_session(tab)
            frame = (await cdp.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
            script = Script(cdp, frame)
            async with Network(self._web, page, cdp, frame) as network:
                await tab.goto(page.url, wait_until="commit", timeout=0)
                await _load(tab, script, network, self._timeouts, is_complete)
                # Read now, since clicking a switch may change the address.
                url = tab.url.partition("#")[0]
                states, is_cut_short = PageStates(script, network), False
                await states.open()
                screenshot = await _screenshot(tab) if takes_screenshot else None
                if clicks_controls:
                    network.is_read_only = True
                    secs = min(self._timeouts.states_secs, copy_at - time.monotonic())
                    try:
                        await asyncio.wait_for(states.visit_all(), secs)
                    except (TimeoutError, Error):
                        is_cut_short = True
                html = await script.call("html", PAGE_LIMITS.max_bytes)
                is_partial = is_cut_short or network.had_transient_error
                return Rendered(url, html, network.resources, is_partial, screenshot)

    @asynccontextmanager
    async def _new_tab(self, url: str) -> AsyncIterator["async_api.Page"]:
        """A tab with no cookies or storage. Its timeout and Playwright's errors are FetchErrors."""
        async with self._tabs:
            chromium, total_secs = await self._running(), self._timeouts.total_secs
            from playwright.async_api import Error

            try:
                context = await chromium.new_context(
                    user_agent=user_agent(),
                    service_workers="block",
                    accept_downloads=False,
                    viewport={"width": 1366, "height": 900},
                    reduced_motion="reduce",
                )
                try:
                    async with asyncio.timeout(total_secs):
                        yield await context.new_page()
                finally:
                    with suppress(Error):
                        await context.close()
            except TimeoutError:
                reason = f"The scripts of {url} did not end in {total_secs:g} s."
                raise FetchError(Failure.TIMED_OUT, reason) from None
            except Error as error:
                reason = f"Chromium could not render {url}: {first_line(error)}"
                is_crash = not chromium.is_connected()
                raise FetchError(Failure.BAD_REPLY, reason, transient=is_crash) from error

    async def _running(self) -> "async_api.Browser":
        async with self._starting:
            if self._start_failure:
                raise BrowserUnavailableError(self._start_failure)
            if self._chromium is None or not self._chromium.is_connected():
                await self._stack.aclose()
                try:
                    starting = started_chromium(self._settings)
                    self._chromium = await self._stack.enter_async_context(starting)
                except BrowserUnavailableError as error:
                    self._start_failure = str(error)
                    raise
            return self._chromium
