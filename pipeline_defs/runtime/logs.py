"""Structured logs on standard error, as text or JSON, with secrets redacted."""

import logging
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import structlog

from pipeline_defs.runtime.redaction import redact

_ROOT = "pipeline_defs"


def get_logger(name: str) -> structlog.stdlib.BoundLogger:
    """A logger that takes fields: `log.info("sheet read", rows=12)`."""
    return structlog.stdlib.BoundLogger(
        logging.getLogger(name),
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        context={},
    )


class _Handler(logging.Handler):
    """Writes to whatever standard error is now: Dagster and the progress bars both swap it."""

    def __init__(self, secrets: Sequence[str]) -> None:
        super().__init__()
        self._secrets = secrets
        self.file: IO[str] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        (self.file or sys.stderr).write(redact(self.format(record), self._secrets) + "\n")


def configure_logging(log_format: str, secrets: Sequence[str]) -> None:
    logger = logging.getLogger(_ROOT)
    logger.handlers = [log_handler(log_format, secrets)]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logging.getLogger("uvicorn").handlers = logger.handlers


@contextmanager
def deferred_warnings(secrets: Sequence[str]) -> Iterator[None]:
    """Keeps log lines out of a command's display. Warnings and errors are written after it."""
    logger, handler = logging.getLogger(_ROOT), log_handler("text", secrets)
    handler.setLevel(logging.WARNING)
    with tempfile.SpooledTemporaryFile(2**20, "w+", encoding="utf-8", errors="replace") as file:
        handler.file, usual, logger.handlers = file, logger.handlers, [handler]
        try:
            yield
        finally:
            logger.handlers = usual
            file.seek(0)
            shutil.copyfileobj(file, sys.stderr)


def log_handler(log_format: str, secrets: Sequence[str]) -> _Handler:
    # Both renderers quote values, so that a site's text cannot forge a log line.
    renderer: structlog.typing.Processor = (
        structlog.processors.JSONRenderer()
        if log_format == "json"
        else structlog.dev.ConsoleRenderer(
            colors=False,
            repr_native_str=True,
            pad_event_to=0,
            sort_keys=False,
            exception_formatter=structlog.dev.plain_traceback,
        )
    )
    handler = _Handler(secrets)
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
