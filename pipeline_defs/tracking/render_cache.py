"""Keeps each pricing page's last rendering, and gives it back while the page is unchanged."""

import zlib
from collections.abc import Collection
from datetime import timedelta
from decimal import Decimal
from http import HTTPStatus
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.browser.visit import Rendered
from pipeline_defs.clients.web.client import WebClient
from pipeline_defs.clients.web.failures import FetchError
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.tracking import page_renderings
from pipeline_defs.tracking.findings import Look
from pipeline_defs.tracking.render_inputs import page_digest, price_sources, source_digest

# An hour short of a week, since a daily check may come a little earlier than the last.
_LIFETIME = timedelta(days=7, hours=-1)
# Asking for more costs the site about as much as a rendering does.
_MAX_SOURCES = 8


class RenderCache:
    def __init__(self, db: Database, web: WebClient) -> None:
        self._db = db
        self._web = web

    async def get(self, fetched: Look) -> Rendered | None:
        """The last rendering, if it is recent and neither the page nor its data has changed."""
        row = await self._db.atransact(_load, fetched.page.id)
        if row is None or fetched.source.fetched_at - row.rendered_at >= _LIFETIME:
            return None
        # A surprising price is confirmed by a second look, and not by the same one again.
        if fetched.page.state.unconfirmed or row.digest != page_digest(fetched.document):
            return None
        for url, digest in row.sources.items():
            if await self._digest_now(url) != digest:
                return None
        return Rendered(row.url, zlib.decompress(row.packed_html).decode())

    async def put(self, fetched: Look, rendered: Rendered, amounts: Collection[Decimal]) -> None:
        """Keeps nothing for a page whose data cannot be asked for again cheaply and safely."""
        sources = price_sources(rendered, amounts)
        digests = {each.response.url: source_digest(each.response) for each in sources}
        if len(digests) > _MAX_SOURCES or any(each.method != "GET" for each in sources):
            await self._db.atransact(_remove, fetched.page.id)
            return
        values = {
            "digest": page_digest(fetched.document),
            "sources": digests,
            "url": rendered.url,
            "rendered_at": fetched.source.fetched_at,
            "packed_html": zlib.compress(rendered.html.encode(errors="replace")),
        }
        await self._db.atransact(_save, fetched.page.id, values)

    async def _digest_now(self, url: str) -> str | None:
        try:
            await self._web.check(url)
            response = await self._web.fetch_raw(url)
        except FetchError:
            return None
        return source_digest(response) if response.status == HTTPStatus.OK else None


def _load(conn: sa.Connection, item_id: int) -> sa.Row[*tuple[Any, ...]] | None:
    return conn.execute(
        page_renderings.select().where(page_renderings.c.item_id == item_id)
    ).first()


def _save(conn: sa.Connection, item_id: int, values: dict[str, Any]) -> None:
    statement = insert(page_renderings).values(item_id=item_id, **values)
    replaced = {name: statement.excluded[name] for name in values}
    conn.execute(statement.on_conflict_do_update(index_elements=["item_id"], set_=replaced))


def _remove(conn: sa.Connection, item_id: int) -> None:
    conn.execute(page_renderings.delete().where(page_renderings.c.item_id == item_id))
