"""Dagster's own messages about a run, in the product's log format."""

import logging

import dagster as dg

from pipeline_defs.logs import log_handler
from pipeline_defs.settings import load_settings


@dg.logger(config_schema={"log_level": dg.Field(str, default_value="WARNING")})
def console(context: dg.InitLoggerContext) -> logging.Logger:
    """Warnings and errors on standard error. Every event is in the run's own log all the same."""
    logger = logging.Logger("dagster", context.logger_config["log_level"])
    logger.addHandler(log_handler(load_settings()))
    return logger
