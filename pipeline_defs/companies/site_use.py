"""Starts and stops the checks of a website, as it gains or loses an active company."""

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage
from pipeline_defs.db.tables.catalog import ItemState, tracked_items
from pipeline_defs.db.tables.companies import IS_ACTIVE, DomainStatus, companies, domains
from pipeline_defs.work.queue import enqueue_from

_OUT_OF_USE = "Its site is no active company's website."

_item = tracked_items.c


def align_site(conn: sa.Connection, domain_id: int) -> None:
    """A site is checked while an active company has it. Its history stays either way."""
    is_active = conn.scalar(sa.select(IS_ACTIVE).where(companies.c.domain_id == domain_id))
    if is_active:
        _resume(conn, domain_id)
    else:
        # A page that a person pinned outlasts the row that gave its site, but not archiving.
        _retire(conn, domain_id, spare_pinned=is_active is None)


def _resume(conn: sa.Connection, domain_id: int) -> None:
    is_it = domains.c.id == domain_id
    revived = conn.scalar(
        domains.update()
        .where(is_it, domains.c.status == DomainStatus.RETIRED)
        .values(status=DomainStatus.PENDING, reason=None)
        .returning(domains.c.id)
    )
    if revived:
        conn.execute(
            tracked_items.update()
            .where(_item.domain_id == domain_id, _item.retired_reason == _OUT_OF_USE)
            .where(_item.state == ItemState.RETIRED)
            .values(state=ItemState.ACTIVE, retired_reason=None)
        )
    unread = sa.select(domains.c.id.label("key"), domains.c.site.label("lane")).where(
        is_it, domains.c.status == DomainStatus.PENDING
    )
    # Not twice: that would read the home page again after the read that is under way.
    enqueue_from(conn, Stage.DOMAIN, unread, only_if_idle=True)


def _retire(conn: sa.Connection, domain_id: int, *, spare_pinned: bool) -> None:
    conn.execute(
        domains.update()
        .where(domains.c.id == domain_id, domains.c.status != DomainStatus.REDIRECTED)
        .values(status=DomainStatus.RETIRED, reason="It is no active company's website.")
    )
    conn.execute(
        tracked_items.update()
        .where(_item.domain_id == domain_id, _item.state == ItemState.ACTIVE)
        .where(~_item.pinned if spare_pinned else sa.true())
        .values(state=ItemState.RETIRED, retired_reason=_OUT_OF_USE)
    )
