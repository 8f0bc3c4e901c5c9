"""Renders pages in a Chromium that has no network of its own.

Every name and address is made unresolvable, and each request of the page is paused and answered
through the web client. What cannot be paused (WebSockets, pop-ups, other sites' frames) fails.
"""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Self

from pipeline_defs.clients.browser.chromium import (
    BrowserUnavailableError,
    first_line,
    started_chromium,
)
from pipeline_defs.clients.browser.visit import Patience, Rendered, visit
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.failures import Failure, FetchError
from pipeline_defs.clients.web.response import Response
from pipeline_defs.clients.web.transport import user_agent
from pipeline_defs.settings import Settings

if TYPE_CHECKING:
    from playwright import async_api

PAGES_AT_ONCE = 3


class Browser:
    """Use it as `async with browser:`. Chromium starts with the first page that needs it."""

    def __init__(
        self, settings: Settings, web: WebClient, patience: Patience | None = None
    ) -> None:
        self._settings = settings
        self._web = web
        self._patience = patience or Patience()

    async def __aenter__(self) -> Self:
        self._stack = AsyncExitStack()
        self._places = asyncio.Semaphore(PAGES_AT_ONCE)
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
        works_controls: bool = False,
        takes_screenshot: bool = False,
    ) -> Rendered:
        """The fetched page after its scripts have run. Raises as the web client's `get` does.

        With `works_controls`, its billing switches and tabs are worked too.
        """
        async with self._places:
            chromium = await self._running()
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
                    async with asyncio.timeout(self._patience.total_secs):
                        tab = await context.new_page()
                        return await visit(
                            tab,
                            page,
                            self._web,
                            self._patience,
                            is_complete,
                            works_controls=works_controls,
                            takes_screenshot=takes_screenshot,
                        )
                finally:
                    with suppress(Error):
                        await context.close()
            except TimeoutError:
                reason = (
                    f"The scripts of {page.url} did not end in {self._patience.total_secs:g} s."
                )
                raise FetchError(Failure.TIMED_OUT, reason) from None
            except Error as error:
                reason = f"Chromium could not render {page.url}: {first_line(error)}"
                is_crash = not chromium.is_connected()
                raise FetchError(Failure.BAD_REPLY, reason, passing=is_crash) from error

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
