"""Loads a tracked page with its stored state, offers and versions, as a check needs them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from pipeline_defs.db.bulk import ANY_KEY, any_of
from pipeline_defs.db.tables.catalog import ItemKind, ItemState, tracked_items
from pipeline_defs.db.tables.tracking import check_states, page_versions
from pipeline_defs.extraction.offers import Offer
from pipeline_defs.tracking.history.known import KnownOffer
from pipeline_defs.tracking.history.storage import load_offers


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckState:
    """A row of `check_states`: what one check passes on to the next."""

    revision: int = 0
    read_url: str | None = None
    read_at: datetime | None = None
    read_by: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    content_digest: str | None = None
    unconfirmed: Mapping[str, str] | None = None
    is_rechecking: bool = False
    gone_since: datetime | None = None
    missed_at: datetime | None = None
    answer: Mapping[str, Any] | None = None
    best_reading: Mapping[str, Any] | None = None
    why_incomplete: str | None = None
    rendered_only: Sequence[str] | None = None
    seen_digest: str | None = None
    read_digest: str | None = None
    figures_digest: str | None = None
    taught: Mapping[str, Any] | None = None


STATE_COLUMNS = tuple(each.name for each in fields(CheckState))


@dataclass(frozen=True, slots=True, kw_only=True)
class KeptVersion:
    """A row of `page_versions`. It is parsed again only when the page has changed."""

    id: int
    digest: str
    url: str
    packed_html: Sequence[bytes] = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class TrackedPage:
    id: int
    domain_id: int
    url: str
    kind: ItemKind
    title: str | None
    last_checked_at: datetime | None
    last_priced_at: datetime | None
    days_without_price: int
    state: CheckState
    offers: Sequence[KnownOffer]
    # Those that the next reading may be compared with. A product's are kept only as proof.
    versions: Sequence[KeptVersion] = ()

    def version(self, digest: str | None) -> KeptVersion | None:
        return next((each for each in self.versions if each.digest == digest), None)

    @property
    def current_offers(self) -> tuple[Offer, ...]:
        return tuple(each.offer for each in self.offers if each.is_current)

    @property
    def rendered_offers(self) -> tuple[Offer, ...]:
        """The current offers that only a browser has shown."""
        amounts = set(map(Decimal, self.state.rendered_only or ()))
        return tuple(offer for offer in self.current_offers if offer.amount in amounts)


_ITEM_COLUMNS = [
    f.name for f in fields(TrackedPage) if f.name in tracked_items.c and f.name != "state"
]
_state, _version = check_states.c, page_versions.c
_PAGES = (
    sa.select(*tracked_items.c[*_ITEM_COLUMNS], *_state[*STATE_COLUMNS])
    .outerjoin_from(tracked_items, check_states)
    .where(tracked_items.c.id == ANY_KEY)
)
_ACTIVE_PAGES = _PAGES.where(tracked_items.c.state == ItemState.ACTIVE)
_LAST_VERSIONS = (
    sa.select(_version.id)
    .join_from(check_states, page_versions, _version.item_id == _state.item_id)
    .where(
        _state.item_id == ANY_KEY, _version.digest.in_([_state.read_digest, _state.figures_digest])
    )
)


def load_pages(conn: sa.Connection, keys: Sequence[int]) -> dict[int, TrackedPage]:
    """The active items among these."""
    return _load(conn, _ACTIVE_PAGES, list(keys))


def load_page(conn: sa.Connection, item_id: int) -> TrackedPage:
    """An item, whether or not it is active."""
    return _load(conn, _PAGES, [item_id])[item_id]


def _load(conn: sa.Connection, query: sa.Select[Any], keys: list[int]) -> dict[int, TrackedPage]:
    # The revision is read first, so that it is never newer than the offers that go with it.
    rows = conn.execute(query, {"keys": keys}).mappings().all()
    known = load_offers(conn, keys)
    ids = {
        e.version_id for offers in known.values() for e in offers if e.is_current and e.version_id
    }
    ids.update(conn.scalars(_LAST_VERSIONS, {"keys": keys}))
    versions = defaultdict(list)
    kept = sa.select(*_version["item_id", "id", "digest", "url", "packed_html"])
    for row in conn.execute(kept.where(_version.id == any_of(ids), _version.text.is_not(None))):
        versions[row.item_id].append(
            KeptVersion(id=row.id, digest=row.digest, url=row.url, packed_html=row.packed_html)
        )
    return {
        row["id"]: TrackedPage(
            **{name: row[name] for name in _ITEM_COLUMNS},
            state=CheckState(**{name: row[name] for name in STATE_COLUMNS if row["revision"]}),
            offers=known[row["id"]],
            versions=versions[row["id"]],
        )
        for row in rows
    }
