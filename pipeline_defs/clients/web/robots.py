"""A site's robots.txt, read by RFC 9309."""

import codecs
import math
import re
from urllib.parse import quote_from_bytes

from protego import Protego

PRODUCT_TOKEN = "Pricetrail"

# Reading the file takes a turn too. If a delay outlasted the kept copy, it would take every one.
_MAX_CRAWL_DELAY_SECS = 12 * 3600
_CUT_BYTE_ORDER_MARK = re.compile(rb"\A\xef(\xbb\xbf?)?")
_AGENT_LINE = re.compile(r"(?im)^[ \t]*user-agent[ \t]*:[ \t]*([\w-]+|\*(?=\s)).*")
_UNDECODED = re.compile("[\udc80-\udcff]+")


def robots_text(body: bytes) -> str:
    """The file as text that can be stored. Bytes that are not UTF-8 match as percent escapes."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body = body.decode("utf-16", errors="replace").encode()
    text = _CUT_BYTE_ORDER_MARK.sub(b"", body).decode(errors="surrogateescape")
    text = _UNDECODED.sub(lambda m: quote_from_bytes(m[0].encode(errors="surrogateescape")), text)
    return text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")


class Robots:
    """The rules for one agent."""

    def __init__(self, text: str, agent: str = PRODUCT_TOKEN) -> None:
        self._agent = agent
        self._rules = Protego.parse(_AGENT_LINE.sub(self._exact_agent_line, text))
        self.sitemaps = tuple(dict.fromkeys(self._rules.sitemaps))
        delay = self._rules.crawl_delay(agent) or 0
        is_usable = math.isfinite(delay) and delay > 0
        self.crawl_delay_secs = min(delay, _MAX_CRAWL_DELAY_SECS) if is_usable else 0

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, self._agent)

    def _exact_agent_line(self, line: re.Match[str]) -> str:
        """`Pricetrail/1.0` means us and `Price` does not; Protego would have it the other way."""
        applies = line[1].lower() in ("*", self._agent.lower())
        return f"User-agent: {line[1] if applies else '(another)'}"
