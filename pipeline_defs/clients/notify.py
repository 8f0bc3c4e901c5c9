"""Sends plain text to the user's notification services, through Apprise.

A notification URL is a credential. None leaves this module, nor does any of Apprise's own wording,
which may quote one.
"""

import hashlib
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipeline_defs.settings import Settings

# A comma inside a URL, as in a list of recipients, does not start another.
_BETWEEN_URLS = re.compile(r"[\s,;]+(?=[a-z0-9]+://)", re.IGNORECASE)
_HTTP_STATUS = re.compile(r"error=([1-5]\d\d)\b")
# Chat services act on mentions and masked links even in what they call plain text.
_ACTIVE_MARKUP = re.compile(r"(?<![\w/])@(?=\S)|@(?=everyone|here)|\](?=\()")
_ZERO_WIDTH_SPACE = "\u200b"
# Apprise escapes a body for each service, but hands most titles over as they are.
_INERT_TITLE = str.maketrans("<>", "‹›")
_TIME_LIMIT_SECS = 60


class NotifyError(Exception):
    """A service did not accept a message. The text is safe to store and to show."""


@dataclass(frozen=True)
class Target:
    """One notification URL."""

    number: int
    _url: str = field(repr=False)

    @property
    def key(self) -> str:
        """Long enough to tell a user's few URLs apart, and too short to recover one from."""
        return hashlib.blake2b(self._url.encode(), digest_size=4).hexdigest()

    def check(self) -> None:
        """Raises NotifyError unless Apprise understands the URL. Sends nothing."""
        if self._service is None:
            raise NotifyError(
                f"{self._name} is not one that Apprise understands. "
                "A plain webhook is written like json://host/path, or jsons:// for HTTPS."
            )

    def send(self, title: str, body: str) -> None:
        import apprise

        self.check()
        sender = apprise.Apprise()
        sender.add(self._service)
        with sender.notify(
            title=_inert(title).translate(_INERT_TITLE),
            body=_inert(body),
            body_format=apprise.NotifyFormat.TEXT,
            interpret_escapes=False,
            timeout=_TIME_LIMIT_SECS,
        ) as result:
            if not result:
                cause = _cause(entry.message for entry in result.logs())
                raise NotifyError(f"{self._name} {cause}.")

    @property
    def _name(self) -> str:
        return f"URL {self.number} of PRICETRAIL_NOTIFY_URLS"

    @cached_property
    def _service(self) -> Any:
        import apprise
        from apprise.logger import quiet_logs

        # Its log cannot be switched off for good, since a failed send's status is read from it.
        logging.getLogger("apprise").propagate = False
        with quiet_logs():
            service = apprise.Apprise.instantiate(self._url)
        if service is not None and service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            # Left as it is, a message that is too long would be refused on every try.
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        return service


def notification_targets(settings: Settings) -> list[Target]:
    listed = settings.notify_urls.get_secret_value() if settings.notify_urls else ""
    urls = dict.fromkeys(url.strip(" ,;\r\n\t") for url in _BETWEEN_URLS.split(listed))
    return [Target(number, url) for number, url in enumerate(filter(None, urls), start=1)]


def _inert(text: str) -> str:
    return _ACTIVE_MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def _cause(messages: Iterable[str]) -> str:
    status = _HTTP_STATUS.search(" ".join(messages))
    if status:
        return f"answered with HTTP {status[1]}"
    return "could not be reached, or refused the message"
