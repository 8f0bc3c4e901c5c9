"""Structured logs on standard error, as text or JSON, with secrets blanked."""

import logging
import re
import sys
from collections.abc import Iterable
from urllib.parse import unquote

import structlog

from pipeline_defs.settings import Settings
from pipeline_defs.sheet_labels import with_labels

_ROOT = "pipeline_defs"
_URL_PASSWORD = re.compile(r"(?<=://)([^/\s:@]*):[^/\s]*@")
# In a list of notification URLs, whose tags are no secret.
_BETWEEN_URLS = re.compile(r"(?:^|[,\s]+)[\w, -]+= *(?=\w+://)|[,\s]+")
# Blanking anything shorter would garble ordinary words, and hide nothing worth hiding.
_SHORTEST_SECRET = 6


def get_logger(name: str) -> structlog.stdlib.BoundLogger:
    """A logger that takes fields: `log.info("sheet read", rows=12)`."""
    return structlog.stdlib.BoundLogger(
        logging.getLogger(name),
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        context={},
    )


def redact(text: str, secrets: Iterable[str]) -> str:
    """The text without the given secrets, any URL's password or any sheet's address."""
    for secret in secrets:
        for part in (secret, unquote(secret), *_BETWEEN_URLS.split(secret)):
            if len(part) >= _SHORTEST_SECRET:
                text = text.replace(part, "***")
    return _URL_PASSWORD.sub(r"\1:***@", with_labels(text))


class _Handler(logging.Handler):
    """Writes to whatever standard error is now: Dagster and the progress bars both swap it."""

    def __init__(self, secrets: list[str]) -> None:
        super().__init__()
        self._secrets = secrets

    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(redact(self.format(record), self._secrets) + "\n")


def configure_logging(settings: Settings) -> None:
    logger = logging.getLogger(_ROOT)
    logger.handlers = [log_handler(settings)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logging.getLogger("uvicorn").handlers = logger.handlers


def log_handler(settings: Settings) -> logging.Handler:
    # Both renderers quote values, so that a site's text cannot forge a log line.
    renderer: structlog.typing.Processor = (
        structlog.processors.JSONRenderer()
        if settings.log_format == "json"
        else structlog.dev.ConsoleRenderer(
            colors=False,
            repr_native_str=True,
            pad_event_to=0,
            sort_keys=False,
            exception_formatter=structlog.dev.plain_traceback,
        )
    )
    handler = _Handler(settings.secrets())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.add_log_level,
                structlog.processors.TimeStamper(fmt="%Y-%m-%dT%H:%M:%SZ", utc=True),
                structlog.processors.format_exc_info,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                renderer,
            ]
        )
    )
    return handler
