"""What the stages that change companies share."""

from collections.abc import Sequence

import sqlalchemy as sa

from pipeline_defs.companies import registry
from pipeline_defs.work.handler import Handler, Store, Subject


class RegistryHandler(Handler[Subject]):
    """Stores its results under the registry's lock."""

    def store_all(self, conn: sa.Connection, stores: Sequence[Store]) -> None:
        registry.lock(conn)
        super().store_all(conn, stores)
