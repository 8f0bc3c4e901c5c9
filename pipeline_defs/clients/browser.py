"""Renders script-built pages in a Chromium that has no network of its own.

Every name and address is made unresolvable, and each request of the page is paused and answered
through the web client. What cannot be paused (WebSockets, pop-ups, other sites' frames) fails.
"""

import asyncio
import base64
import importlib.util
import os
import shutil
import time
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.failures import Failure, FetchError, SiteBusyError
from pipeline_defs.clients.web.limits import PAGE_LIMITS
from pipeline_defs.clients.web.response import Response
from pipeline_defs.clients.web.statuses import REDIRECTS, failure_of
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
_NEEDED_RESOURCES = frozenset({"Document", "Script", "Stylesheet", "XHR", "Fetch", "Other"})
_PAGES_AT_ONCE = 3
_MAX_REQUESTS = 200
_LOOK_SECS = 0.1
_QUIET_SECS = 0.4
# The readers know no style sheets, so what those hide or strike is written into a copy.
_SNAPSHOT = """limit => {
    const copy = document.documentElement.cloneNode(true);
    const twins = copy.querySelectorAll("body *");
    document.documentElement.querySelectorAll("body *").forEach((element, n) => {
        const style = getComputedStyle(element);
        if (style.display === "none") twins[n]?.setAttribute("hidden", "");
        if (style.textDecorationLine.includes("line-through"))
            twins[n]?.style?.setProperty("text-decoration", "line-through");
    });
    return "<!doctype html>" + copy.outerHTML.slice(0, limit);
}"""


class BrowserUnavailableError(Exception):
    """No page can be rendered on this machine. The message says how to mend that."""


@dataclass(frozen=True)
class Rendered:
    url: str
    html: str


@dataclass(frozen=True)
class Patience:
    # For an incomplete page that has stopped asking for anything.
    idle_secs: float = 3
    # For one that never stops. It is then taken as it stands.
    busy_secs: float = 15
    # For one that hangs.
    total_secs: float = 30


def find_chromium(settings: Settings) -> str:
    """The browser's program. Raises BrowserUnavailableError if it or Playwright is missing."""
    if importlib.util.find_spec("playwright") is None:
        raise BrowserUnavailableError(
            "To render it, install Chromium and run `pip install 'pricetrail[browser]'`."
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
                        return await _Visit(self._web, page, self._patience).run(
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


class _Visit:
    """One page's requests. Playwright's own routing lets redirects by, so this speaks CDP."""

    def __init__(self, web: WebClient, page: Response, patience: Patience) -> None:
        self._web = web
        self._fetched: Response | None = page
        self._url = page.url
        self._patience = patience
        self._answering: set[asyncio.Task[None]] = set()
        self._requests = 0
        self._active_at = time.monotonic()
        self._failure: Exception | None = None

    async def run(
        self, context: "async_api.BrowserContext", is_complete: Callable[[Rendered], bool]
    ) -> Rendered:
        page = await context.new_page()
        self._cdp = await context.new_cdp_session(page)
        self._frame = (await self._cdp.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
        self._cdp.on("Fetch.requestPaused", self._on_request)
        await self._cdp.send("Fetch.enable")
        try:
            await page.goto(self._url, wait_until="commit", timeout=0)
            return await self._settled(page, is_complete)
        finally:
            self._cdp.remove_listener("Fetch.requestPaused", self._on_request)
            for task in self._answering:
                task.cancel()

    async def _settled(
        self, page: "async_api.Page", is_complete: Callable[[Rendered], bool]
    ) -> Rendered:
        from playwright.async_api import Error

        began = self._active_at = time.monotonic()
        while True:
            await asyncio.sleep(_LOOK_SECS)
            if self._failure:
                raise self._failure
            now = time.monotonic()
            quiet_secs = 0 if self._answering else now - self._active_at
            is_last = (
                quiet_secs >= self._patience.idle_secs or now - began >= self._patience.busy_secs
            )
            if quiet_secs < _QUIET_SECS and not is_last:
                continue
            requests = self._requests
            try:
                html = await page.evaluate(_SNAPSHOT, PAGE_LIMITS.max_bytes)
            except Error:
                if is_last:
                    raise
                continue  # The page is on its way to another.
            # On a slow machine, silence may mean only that the scripts had not run yet.
            if requests != self._requests and now - began < self._patience.busy_secs:
                continue
            rendered = Rendered(page.url.partition("#")[0], str(html))
            if is_last or is_complete(rendered):
                return rendered
            await asyncio.sleep(_QUIET_SECS)

    def _on_request(self, paused: dict[str, Any]) -> None:
        task = asyncio.create_task(self._answer(paused))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _answer(self, paused: dict[str, Any]) -> None:
        from playwright.async_api import Error

        is_document = paused["resourceType"] == "Document"
        is_page = is_document and paused["frameId"] == self._frame
        is_needed = paused["resourceType"] in _NEEDED_RESOURCES and is_page == is_document
        command, details = "Fetch.failRequest", {"errorReason": "Aborted"}
        if is_needed and self._requests < _MAX_REQUESTS:
            self._requests += 1
            try:
                response = await self._fetch(paused["request"], is_page)
                command, details = "Fetch.fulfillRequest", _for_chromium(response)
            except (FetchError, SiteBusyError) as error:
                details = {"errorReason": "Failed"}
                if is_page:
                    self._failure = error
            self._active_at = time.monotonic()
        with suppress(Error):  # The page no longer wants it.
            await self._cdp.send(command, {"requestId": paused["requestId"], **details})

    async def _fetch(self, request: dict[str, Any], is_page: bool) -> Response:
        if is_page and self._fetched:
            response, self._fetched = self._fetched, None
            return response
        await self._web.check(request["url"])
        parts = [base64.b64decode(p.get("bytes", "")) for p in request.get("postDataEntries", ())]
        response = await self._web.fetch_raw(
            request["url"],
            method=request["method"],
            headers=request["headers"],
            body=b"".join(parts) or None,
        )
        if is_page and response.status not in REDIRECTS and (failure := failure_of(response)):
            raise failure
        return response


def _for_chromium(response: Response) -> dict[str, Any]:
    return {
        "responseCode": response.status,
        "responsePhrase": "-",  # Without one, Chromium refuses a status that it does not know.
        "responseHeaders": [
            {"name": name, "value": value}
            for name, value in response.headers.items()
            if value.isprintable()
        ],
        "body": base64.b64encode(response.body).decode(),
    }


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
