"""One page in the browser: answers its requests, and tells when it has settled."""

import asyncio
import base64
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.failures import FetchError, SiteBusyError
from pipeline_defs.clients.web.limits import PAGE_LIMITS
from pipeline_defs.clients.web.response import Response
from pipeline_defs.clients.web.statuses import REDIRECTS, failure_of

if TYPE_CHECKING:
    from playwright import async_api

_NEEDED_RESOURCES = frozenset({"Document", "Script", "Stylesheet", "XHR", "Fetch", "Other"})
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


class Visit:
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
