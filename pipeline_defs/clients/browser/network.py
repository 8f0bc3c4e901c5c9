"""Intercepts a page's requests in the browser, and answers them through the web client.

Playwright's own routing does not intercept redirects, so this uses the DevTools protocol.
"""

import asyncio
import base64
import time
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, Self

from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.response import (
    REDIRECTS,
    FetchError,
    Response,
    SiteBusyError,
    failure_of,
)
from pipeline_defs.links.sites import site_of

if TYPE_CHECKING:
    from playwright import async_api

_DATA = frozenset({"XHR", "Fetch"})
_STYLING = frozenset({"Script", "Stylesheet"})
_NEEDED_RESOURCES = _DATA | _STYLING | {"Document", "Other"}
_MAX_REQUESTS = 200


@dataclass(frozen=True)
class Resource:
    """A script that the page loaded, or data that its scripts asked for."""

    response: Response
    method: str
    is_script: bool


class Network:
    """Use it as `async with network:`. The page's first request gets the reply already fetched."""

    def __init__(
        self, web: WebClient, page: Response, cdp: "async_api.CDPSession", frame: str
    ) -> None:
        self._web = web
        self._fetched: Response | None = page
        self._site = site_of(page.url)
        self._cdp = cdp
        self._frame = frame
        self._answering: set[asyncio.Task[None]] = set()
        self.requests = 0
        self.active_at = time.monotonic()
        self.resources: list[Resource] = []
        # Why the page itself, or one that it navigated to, could not be fetched.
        self.failure: Exception | None = None
        # While it is set, only GET requests are made, and none for another page.
        self.is_read_only = False
        self.lacks_styles = False
        # Something failed that may well load another time.
        self.had_transient_error = False

    async def __aenter__(self) -> Self:
        self._cdp.on("Fetch.requestPaused", self._on_request)
        await self._cdp.send("Fetch.enable")
        return self

    async def __aexit__(self, *_: object) -> None:
        self._cdp.remove_listener("Fetch.requestPaused", self._on_request)
        for task in self._answering:
            task.cancel()

    @property
    def is_busy(self) -> bool:
        return bool(self._answering)

    def _on_request(self, paused: dict[str, Any]) -> None:
        task = asyncio.create_task(self._answer(paused))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)

    async def _answer(self, paused: dict[str, Any]) -> None:
        from playwright.async_api import Error

        kind, request = paused["resourceType"], paused["request"]
        is_page = kind == "Document" and paused["frameId"] == self._frame
        is_needed = kind in _NEEDED_RESOURCES and is_page == (kind == "Document")
        is_forbidden = self.is_read_only and (is_page or request["method"] != "GET")
        command, details = "Fetch.failRequest", {"errorReason": "Aborted"}
        if is_needed and not is_forbidden and self.requests < _MAX_REQUESTS:
            self.requests += 1
            try:
                response = await self._fetch(request, is_page)
                command, details = "Fetch.fulfillRequest", _for_chromium(response)
                self._note_reply(response, kind, request["method"])
            except (FetchError, SiteBusyError) as error:
                details = {"errorReason": "Failed"}
                self._note_failure(error, kind, request["url"])
                if is_page:
                    self.failure = error
            self.active_at = time.monotonic()
        with suppress(Error):  # The page no longer wants it.
            await self._cdp.send(command, {"requestId": paused["requestId"], **details})

    def _note_reply(self, response: Response, kind: str, method: str) -> None:
        if response.status == HTTPStatus.OK and (kind in _DATA or kind == "Script"):
            self.resources.append(Resource(response, method, is_script=kind == "Script"))
        elif response.status >= HTTPStatus.BAD_REQUEST and (error := failure_of(response)):
            self._note_failure(error, kind, response.url)

    def _note_failure(self, error: FetchError | SiteBusyError, kind: str, url: str) -> None:
        self.lacks_styles |= kind in _STYLING
        # Other sites' trackers fail on many networks, and always will.
        is_transient = isinstance(error, SiteBusyError) or error.transient
        self.had_transient_error |= is_transient and site_of(url) == self._site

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
