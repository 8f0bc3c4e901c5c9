"""Dagster's own messages about a run, in the product's log format."""

import logging
from typing import Any

import dagster as dg

from pipeline_defs.logs import log_handler
from pipeline_defs.settings import load_settings

# Dagster uses a job's loggers only where its configuration names them.
USE_CONSOLE: dict[str, Any] = {"loggers": {"console": {}}}


@dg.logger(config_schema={"log_level": dg.Field(str, default_value="WARNING")})
def console(context: dg.InitLoggerContext) -> logging.Logger:
    """Warnings and errors on standard error. Every event is in the run's own log all the same."""
    logger = logging.Logger("dagster", context.logger_config["log_level"])
    logger.addHandler(log_handler(load_settings()))
    return logger
