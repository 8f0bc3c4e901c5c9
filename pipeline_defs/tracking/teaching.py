"""Stores a person's reading of a page as a check, and teaches later checks to read it so."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Self

import sqlalchemy as sa
from pydantic import TypeAdapter

from pipeline_defs.db.tables.catalog import CheckOutcome, tracked_items
from pipeline_defs.db.tables.tracking import check_states, checks, corrections, page_versions
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import Offer
from pipeline_defs.tracking.checks import Check
from pipeline_defs.tracking.findings import outcome_of
from pipeline_defs.tracking.history.comparison import Comparison
from pipeline_defs.tracking.history.edits import Edits
from pipeline_defs.tracking.pages import TrackedPage, load_page
from pipeline_defs.tracking.recording import record
from pipeline_defs.tracking.taught import teach
from pipeline_defs.tracking.versions import PageVersion, unpacked

_check, _item, _state = checks.c, tracked_items.c, check_states.c
_OFFERS = TypeAdapter(tuple[Offer, ...])
_ITEM_BEFORE = ("outcome", "reason", "last_priced_at", "days_without_price")
_STATE_BEFORE = ("best_reading", "read_digest", "read_by")
_PLAIN = TypeAdapter(dict[str, Any])


@dataclass(frozen=True, slots=True)
class LastSeen:
    """An item, with its page as a check last saw it. A page that none could see is blank."""

    page: TrackedPage
    version: PageVersion
    version_id: int | None = None
    digest: str | None = None
    seen_at: datetime | None = None

    @classmethod
    def load(cls, conn: sa.Connection, item_id: int) -> Self:
        kept = page_versions.c
        query = (
            sa.select(_check.checked_at, *kept["id", "digest", "url", "packed_html"])
            .join_from(checks, page_versions)
            .where(_check.item_id == item_id)
        )
        row = conn.execute(query.order_by(_check.id.desc()).limit(1)).first()
        page = load_page(conn, item_id)
        if row is None:
            return cls(page, PageVersion(parse_page("", page.url)))
        version = PageVersion(*(unpacked(html, row.url) for html in row.packed_html))
        return cls(page, version, row.id, row.digest, row.checked_at)

    @property
    def doubtful_offers(self) -> tuple[Offer, ...]:
        return _OFFERS.validate_python((self.page.state.best_reading or {}).get("offers", ()))

    def edits(self, seen: Sequence[Offer]) -> Edits:
        return Edits(self.page, self.version, seen)


def item_before(conn: sa.Connection, item_id: int) -> dict[str, Any]:
    """What a person's check overwrites."""
    query = sa.select(*_item[*_ITEM_BEFORE], *_state[*_STATE_BEFORE])
    query = query.join_from(tracked_items, check_states).where(_item.id == item_id)
    return dict(_PLAIN.dump_python(dict(conn.execute(query).mappings().one()), mode="json"))


def store_reading(
    conn: sa.Connection, seen: LastSeen, comparison: Comparison, correction_id: int, now: datetime
) -> None:
    """It is dated as the version that the person read."""
    page, checked_at = load_page(conn, seen.page.id), seen.seen_at or now
    known = {each.id: each for each in page.offers}
    entries = [replace(e, known=e.known and known[e.known.id]) for e in comparison.entries]
    state = replace(page.state, revision=page.state.revision + 1, best_reading=None)
    state = replace(state, read_digest=seen.digest, read_by="person")
    check = Check(
        page=replace(page, state=state, last_priced_at=checked_at, days_without_price=0),
        checked_at=checked_at,
        outcome=CheckOutcome(outcome_of([*page.standing_offers, *(e.offer for e in entries)])),
        comparison=replace(comparison, entries=entries),
        version_digest=seen.digest,
        correction_id=correction_id,
    )
    record(conn, [check])


def put_back(conn: sa.Connection, item_id: int, correction_id: int, before: dict[str, Any]) -> None:
    """Returns the item to what an undone correction found, unless it was checked since."""
    latest = (
        sa.select(_check.correction_id)
        .outerjoin_from(checks, corrections)
        .where(_check.item_id == item_id)
        .where(corrections.c.undone_at.is_(None) | (corrections.c.id == correction_id))
    )
    if conn.scalar(latest.order_by(_check.id.desc()).limit(1)) == correction_id:
        item = {name: before[name] for name in _ITEM_BEFORE}
        state = {
            name: sa.null() if before[name] is None else before[name] for name in _STATE_BEFORE
        }
        conn.execute(tracked_items.update().where(_item.id == item_id).values(item))
        conn.execute(check_states.update().where(_state.item_id == item_id).values(state))


def reteach(conn: sa.Connection, item_id: int) -> None:
    """Teaches the page its standing offers, for as long as any reading by a person holds."""
    is_ours = (corrections.c.item_id == item_id) & corrections.c.undone_at.is_(None)
    taught: object = sa.null()
    if conn.scalar(
        sa.select(sa.exists().where(is_ours, corrections.c.details.has_key("item_before")))
    ):
        seen = LastSeen.load(conn, item_id)
        standing = [each for each in seen.page.offers if each.stands]
        taught = teach(seen.version, seen.version_id, standing).model_dump(mode="json")
    conn.execute(check_states.update().where(_state.item_id == item_id).values(taught=taught))
