"""The brief to show for a company, which states only what holds at this moment."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from pipeline_defs.db.tables.companies import companies
from pipeline_defs.db.tables.reporting import BriefMethod, briefed_news, company_briefs
from pipeline_defs.reporting.briefs.facts import Dossier, gather
from pipeline_defs.reporting.briefs.template import from_template


def current_brief(
    conn: sa.Connection, company_id: int, now: datetime, zone: ZoneInfo
) -> Mapping[str, Any] | None:
    """The stored brief while its facts are today's facts; otherwise the template's, worded now.

    It has the columns of `company_briefs`. None for a company that has never had news.
    """
    name = conn.execute(sa.select(companies.c.name).filter_by(id=company_id)).scalar_one()
    dossier = gather(conn, company_id, name, now, zone)
    its_briefs = sa.select(company_briefs).filter_by(company_id=company_id)
    stored = conn.execute(its_briefs.order_by(company_briefs.c.id.desc()).limit(1)).first()
    if stored is None and not dossier.events:
        return None
    if (
        stored is not None
        and stored.citations == dossier.citations(stored.text)
        and _has_covered(conn, company_id, dossier)
    ):
        return stored._asdict()
    text = from_template(dossier)
    citations = dossier.citations(text)
    return {"text": text, "citations": citations, "method": BriefMethod.TEMPLATE, "written_at": now}


def _has_covered(conn: sa.Connection, company_id: int, dossier: Dossier) -> bool:
    """A brief counts the events that it does not cite, so those must be the same too."""
    briefed = sa.select(*briefed_news.c["kind", "key"]).filter_by(company_id=company_id)
    covered = {(kind, key) for kind, key in conn.execute(briefed)}
    return covered == {(event.kind, event.key) for event in dossier.events}
