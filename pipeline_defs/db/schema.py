"""The whole declared schema."""

import importlib
import pkgutil

import sqlalchemy as sa

from pipeline_defs.db import tables
from pipeline_defs.db.tables.base import metadata


def declared_schema() -> sa.MetaData:
    for module in pkgutil.iter_modules(tables.__path__, f"{tables.__name__}."):
        importlib.import_module(module.name)
    return metadata
