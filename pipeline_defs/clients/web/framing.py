"""Tells whether a reply that states no length arrived whole.

Such a reply ends when its connection does, and aiohttp takes any end for the right one. A page
cut off in "£129" would be read as £12.
"""

import re
from typing import Self

import aiohttp
from aiohttp.connector import Connection

_CLOSING_TAG = re.compile(rb"(?i)</(?:body|html)")


class WatchedResponse(aiohttp.ClientResponse):
    async def start(self, connection: Connection) -> Self:
        # The response lets go of its connection at the body's end, before anyone can ask why.
        self._watched = connection.protocol
        await super().start(connection)
        return self

    def broke_off(self, body: bytes) -> bool:
        """Asked once the whole of `body` has been read."""
        is_chunked = "chunked" in self.headers.get("Transfer-Encoding", "").lower()
        if is_chunked or self.content_length is not None or not body:
            return False
        ending = None if self._watched is None else self._watched.exception()
        if isinstance(ending, aiohttp.ClientOSError):
            return True
        # A server that crashes closes its connections in good order, so only the text can tell.
        is_page = self.content_type == "text/html" and body.lstrip().startswith(b"<")
        ends_in_a_tag = body.rstrip(b" \t\r\n\0").endswith(b">")
        return is_page and not ends_in_a_tag and not _CLOSING_TAG.search(body)
