"""Renders script-built pages in a Chromium that has no network of its own.

Every name and address is made unresolvable, and each request of the page is paused and answered
through the web client. What cannot be paused (WebSockets, pop-ups, other sites' frames) fails.
"""

import asyncio
import importlib.util
import os
import shutil
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Self

from pipeline_defs.clients.browser_visit import Patience, Rendered, Visit
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.failures import Failure, FetchError
from pipeline_defs.clients.web.response import Response
from pipeline_defs.clients.web.transport import user_agent
from pipeline_defs.logs import get_logger
from pipeline_defs.settings import Settings

if TYPE_CHECKING:
    from playwright import async_api

log = get_logger(__name__)

_PROGRAMS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
_FLAGS = (
    "--host-resolver-rules=MAP * ^NOTFOUND",  # It covers numeric addresses too.
    # After a name that is not found, Chromium tests the DNS with a look-up of its own, past the
    # rule above. A proxy that is not found gives another error, and no such test.
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    # WebRTC's UDP is the one traffic that does not pass the resolver.
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--js-flags=--max-old-space-size=512",
)
# The rest of the environment holds keys and passwords.
_INHERITED = ("PATH", "HOME", "TMPDIR", "LANG", "LD_LIBRARY_PATH", "SYSTEMROOT")
_PAGES_AT_ONCE = 3


class BrowserUnavailableError(Exception):
    """No page can be rendered on this machine. The message says how to mend that."""


def find_chromium(settings: Settings) -> str:
    """The browser's program. Raises BrowserUnavailableError if it or Playwright is missing."""
    if importlib.util.find_spec("playwright") is None:
        raise BrowserUnavailableError(
            "To render it, install Chromium and the `browser` extra: "
            "`.venv/bin/pip install --editable '.[browser]'` in the checkout."
        )
    program = settings.browser or next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None:
        raise BrowserUnavailableError(
            "To render it, install Chromium on PATH, or set PRICETRAIL_BROWSER to its program."
        )
    return str(program)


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
        self._places = asyncio.Semaphore(_PAGES_AT_ONCE)
        self._starting = asyncio.Lock()
        self._chromium: async_api.Browser | None = None
        self._start_failure: str | None = None
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def render(self, page: Response, is_complete: Callable[[Rendered], bool]) -> Rendered:
        """The fetched page after its scripts have run. Raises as the web client's `get` does."""
        async with self._places:
            chromium = await self._running()
            from playwright.async_api import Error

            try:
                context = await chromium.new_context(
                    user_agent=user_agent(), service_workers="block", accept_downloads=False
                )
                try:
                    async with asyncio.timeout(self._patience.total_secs):
                        return await Visit(self._web, page, self._patience).run(
                            context, is_complete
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
                reason = f"Chromium could not render {page.url}: {_first_line(error)}"
                is_crash = not chromium.is_connected()
                raise FetchError(Failure.BAD_REPLY, reason, passing=is_crash) from error

    async def _running(self) -> "async_api.Browser":
        async with self._starting:
            if self._start_failure:
                raise BrowserUnavailableError(self._start_failure)
            if self._chromium is None or not self._chromium.is_connected():
                await self._stack.aclose()
                self._chromium = await self._start(find_chromium(self._settings))
            return self._chromium

    async def _start(self, program: str) -> "async_api.Browser":
        from playwright.async_api import Error, async_playwright

        playwright = await self._stack.enter_async_context(async_playwright())
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        # Chromium's sandbox refuses root, and most containers refuse the sandbox.
        for has_sandbox in (False,) if is_root else (True, False):
            try:
                chromium = await playwright.chromium.launch(
                    executable_path=program,
                    args=_FLAGS,
                    chromium_sandbox=has_sandbox,
                    env={name: os.environ[name] for name in _INHERITED if name in os.environ},
                )
            except Error as error:
                cause = _first_line(error)
                continue
            if not has_sandbox:
                log.warning("Chromium runs without its sandbox", as_root=is_root)
            self._stack.push_async_callback(chromium.close)
            return chromium
        self._start_failure = f"{program} does not start ({cause}). Check PRICETRAIL_BROWSER."
        raise BrowserUnavailableError(self._start_failure)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
