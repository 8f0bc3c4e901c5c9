"""Sends plain text to the user's notification services, through Apprise.

A notification URL is a credential, so it never leaves this module. Nor do Apprise's own messages,
which may quote one. Apprise is imported on first use, since loading it slows every command's start.
"""

import hashlib
import logging
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from pipeline_defs.config.settings import Settings

# As in Apprise: every channel has the first tag, and one with the second gets every message.
ALL, _ALWAYS = "all", "always"

# A URL may follow its tags, as in Apprise's files: `sales,ops=json://...`. A comma inside a URL,
# as in a list of recipients, starts no other, so tags hold a space only if one precedes them too.
_URL_START = re.compile(
    r"(?:[,;\n]\s+([\w-]+(?:[, ]+[\w-]+)*) *= *|[\s,;]+(?:([\w-]+(?:,[\w-]+)*) *= *)?)"
    r"(?=[a-z0-9]+://)",
    re.IGNORECASE,
)
_HTTP_STATUS = re.compile(r"error=([1-5]\d\d)\b")
_TIMED_OUT = "Read timed out"
# Chat services act on mentions and masked links even in what they call plain text.
_ACTIVE_MARKUP = re.compile(r"(?<![\w/])@(?=\S)|@(?=everyone|here)|\](?=\()")
_ZERO_WIDTH_SPACE = "\u200b"
# Apprise escapes a body for each service, but hands most titles over as they are.
_INERT_TITLE = str.maketrans("<>", "‹›")
# Apprise's own 4 seconds are too few for a webhook that does its work before it answers.
_READ_TIMEOUT_SECS = 30
_TIME_LIMIT_SECS = 120


class NotifyError(Exception):
    """A service did not accept a message. The text is safe to store and to show."""


class NoAnswerError(NotifyError):
    """A service was sent a message and did not answer, so a retry could deliver it twice."""

    def __init__(self, channel: "Channel") -> None:
        super().__init__(f"{channel.name} did not answer in time. The message may have arrived.")


@dataclass(frozen=True)
class Channel:
    """One notification URL, with the tags by which rules choose it."""

    number: int
    tags: tuple[str, ...]
    _url: str = field(repr=False)

    @property
    def key(self) -> str:
        """Long enough to tell a user's few URLs apart, and too short to recover one from."""
        return hashlib.blake2b(self._url.encode(), digest_size=4).hexdigest()

    @property
    def name(self) -> str:
        return f"URL {self.number} of PRICETRAIL_NOTIFY_URLS"

    @property
    def service(self) -> str | None:
        """Like `Discord`; None if Apprise does not understand the URL."""
        return None if self._service is None else str(self._service.service_name)

    def receives(self, tag: str) -> bool:
        return tag in (ALL, *self.tags) or _ALWAYS in self.tags

    def check(self) -> None:
        """Raises NotifyError unless Apprise understands the URL. Sends nothing."""
        if self._service is None:
            raise NotifyError(
                f"{self.name} is not one that Apprise understands. "
                "A plain webhook is written like json://host/path, or jsons:// for HTTPS."
            )

    def fits(self, title: str, body: str) -> bool:
        """Whether the service takes it as one message, or the URL asks for long ones in parts."""
        import apprise

        self.check()
        if "overflow=split" in self._url.lower():
            return True
        if 0 < self._service.body_max_line_count <= body.count("\n") + 1:
            return False
        # Only a dry run tells the length after escaping: a second instance, whose sending methods
        # are replaced, counts the parts.
        dry_run, parts = self._instantiate(), []

        def count(**part: object) -> bool:
            parts.append(part)
            return True

        for method in ("send", *(f"send_{each.value}" for each in apprise.NotifyFormat)):
            setattr(dry_run, method, count)
        # Discord's title is escaped only as it is sent, and counts towards the limit too.
        title = dry_run.dialect_convert(_inert(title))
        dry_run.notify(body=_inert(body), title=title, overflow="split", body_format="text")
        return len(parts) == 1

    def send(self, title: str, body: str) -> None:
        """A message that does not fit is split between words."""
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
            log_level=logging.DEBUG,
        ) as result:
            if result:
                return
            log = " ".join(entry.message for entry in result.logs())
        if status := _HTTP_STATUS.search(log):
            raise NotifyError(f"{self.name} answered with HTTP {status[1]}.")
        if _TIMED_OUT in log or result.status is apprise.AppriseResultStatus.TIMEOUT:
            raise NoAnswerError(self)
        raise NotifyError(f"{self.name} could not be reached, or refused the message.")

    @cached_property
    def _service(self) -> Any:
        return self._instantiate()

    def _instantiate(self) -> Any:
        import apprise
        from apprise.logger import quiet_logs

        # Its log goes nowhere, but cannot be switched off: a failed send's cause is read from it.
        logger = logging.getLogger("apprise")
        logger.propagate = False
        logger.setLevel(logging.DEBUG)
        logger.addFilter(_filter_record)
        with quiet_logs():
            service = apprise.Apprise.instantiate(self._url)
        if service is None:
            return None
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
            # Left as it is, a message that is too long would be refused on every try.
            service.overflow_mode = apprise.OverflowMode.SPLIT
        if "socket_read_timeout" not in vars(service):  # There if the URL has `rto=`.
            service.socket_read_timeout = _READ_TIMEOUT_SECS
        return service


def list_channels(settings: Settings) -> list[Channel]:
    """In the order of the setting. A URL that is given twice is one channel, with all its tags."""
    listed = settings.notify_urls.get_secret_value() if settings.notify_urls else ""
    parts = ["", "", *_URL_START.split(f", {listed}")]
    tags: dict[str, set[str]] = {}
    for spaced, unspaced, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if url := text.strip(" ,;\r\n\t"):
            names = (spaced or unspaced or "").lower().replace(",", " ").split()
            tags.setdefault(url, set()).update(names)
    return [Channel(number, tuple(sorted(tags[url])), url) for number, url in enumerate(tags, 1)]


def _filter_record(record: logging.LogRecord) -> bool:
    """Only Apprise's debug records tell a timeout from other errors, but they also quote URLs."""
    if record.levelno >= logging.WARNING:
        return True
    text = record.getMessage()
    record.msg, record.args = _TIMED_OUT, ()
    return text.startswith("Socket Exception") and _TIMED_OUT in text


def _inert(text: str) -> str:
    return _ACTIVE_MARKUP.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
