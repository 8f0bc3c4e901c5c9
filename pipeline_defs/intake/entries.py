"""Turns raw rows into distinct sheet entries, and queues the new ones for company matching.

An entry is a LinkedIn link or, for a row without one, the company's name and website. A sighting is
one row in which an entry appears. The work is done in bulk SQL, through temporary tables.
"""

import codecs
import csv
from collections import Counter
from collections.abc import Collection
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.clients.sheets.cells import csv_value
from pipeline_defs.config.settings import Settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.backup import backup_folder, private_file
from pipeline_defs.db.database import Database
from pipeline_defs.db.locks import Lock, lock_until_commit
from pipeline_defs.db.tables.base import Timestamp
from pipeline_defs.db.tables.companies import company_mentions
from pipeline_defs.db.tables.intake import (
    ENTRY_KEY_SQL,
    LinkStatus,
    link_events,
    link_sightings,
    linkedin_links,
    revised_links,
    sheet_entries,
)
from pipeline_defs.links.linkedin import Classification
from pipeline_defs.work.queue import enqueue_from

# What a row says beside its link. Raw rows, entries and sightings all have these columns.
_ROW_FIELDS = "company, website, title, notes, pricing_page, groups"

# The next stage updates links too, in an order of its own, which would deadlock with a bulk upsert.
_BLOCK_OTHER_WRITERS = "LOCK TABLE sheet_entries IN SHARE ROW EXCLUSIVE MODE"

# The rows are seconds old, so the planner has no statistics and would join them in nested loops.
_PLAN_FOR_BULK = """
    SELECT set_config('enable_nestloop', 'off', true), set_config('jit', 'off', true),
           set_config('work_mem', '64MB', true)
"""

# A run may have read months besides its partitions, so any read not yet linked is taken too.
# Its row stays locked, so that a newer read is marked unlinked only after this one is done.
_TAKE_READS = """
    CREATE TEMP TABLE reads ON COMMIT DROP AS
    WITH taken AS (
        SELECT source, month FROM sheet_reads
        WHERE month = ANY(:months) OR NOT is_linked
        ORDER BY source, month FOR UPDATE
    ), marked AS (
        UPDATE sheet_reads SET is_linked = true FROM taken
        WHERE (sheet_reads.source, sheet_reads.month) = (taken.source, taken.month)
        RETURNING sheet_reads.source, sheet_reads.month, sheet_reads.read_at
    )
    SELECT * FROM marked
"""

# The row's links or, if it has none, one entry that is identified by its company and website.
_ENTRIES_OF_ROW = """
    CASE WHEN raw.links <> '[]' OR coalesce(raw.company, raw.website, raw.pricing_page) IS NULL
    THEN raw.links
    ELSE jsonb_build_array(jsonb_build_object('identity', 'row:' || md5(
        concat(lower(raw.company), chr(10), coalesce(raw.website, raw.pricing_page))
    ))) END
"""

# One row per entry and row, numbered in sheet order by `place`.
_LIST_SEEN = f"""
    CREATE TEMP TABLE seen ON COMMIT DROP AS
    SELECT link.url, {ENTRY_KEY_SQL} COLLATE "C" AS key, link.identity,
           link.classification, link.company_hint, link.job_hint, link.country_hint,
           coalesce(link.company_slug, raw.company_slug) AS company_slug,
           {_ROW_FIELDS}, raw.source, raw.month, raw.tab, raw."row", raw.extracted_at,
           row_number() OVER (
               ORDER BY raw.month, sources.id, raw.tab_position, raw."row", link.ordinality
           ) AS place
    FROM reads
    JOIN (SELECT id, label FROM sources) sources ON sources.label = reads.source
    JOIN raw_sheet_rows raw ON (raw.source, raw.month) = (reads.source, reads.month),
    ROWS FROM (jsonb_to_recordset({_ENTRIES_OF_ROW}) AS (
        url text, identity text, classification text, company_hint text, company_slug text,
        job_hint text, country_hint text
    )) WITH ORDINALITY AS link
"""

# An entry's source, tab and row are those of its first sighting in its earliest month.
_UPSERT_LINKS = f"""
    WITH earliest AS (
        SELECT DISTINCT ON (key)
               *, max(extracted_at) OVER same_link AS last_extracted_at,
               max(job_hint) OVER same_link AS any_job,
               max(country_hint) OVER same_link AS any_country
        FROM seen WINDOW same_link AS (PARTITION BY key) ORDER BY key, place
    ), stored AS (
        INSERT INTO sheet_entries AS link (
            url, identity, classification, company_hint, company_slug, {_ROW_FIELDS},
            source, month, tab, "row", first_seen_at, extracted_at,
            present_source, present_tab, present_row, job_hint, country_hint
        )
        SELECT url, identity, classification, company_hint, company_slug, {_ROW_FIELDS},
               source, month, tab, "row", :now, last_extracted_at,
               source, tab, "row", any_job, any_country
        FROM earliest ORDER BY place
        ON CONFLICT (key) DO UPDATE SET
            extracted_at = greatest(link.extracted_at, excluded.extracted_at),
            job_hint = coalesce(link.job_hint, excluded.job_hint),
            country_hint = coalesce(link.country_hint, excluded.country_hint),
            month = least(link.month, excluded.month),
            source = CASE WHEN excluded.month < link.month
                     THEN excluded.source ELSE link.source END,
            tab = CASE WHEN excluded.month < link.month THEN excluded.tab ELSE link.tab END,
            "row" = CASE WHEN excluded.month < link.month THEN excluded."row" ELSE link."row" END
        RETURNING id, url IS NOT NULL AS is_link
    )
    SELECT count(*) FILTER (WHERE is_link), count(*) FILTER (WHERE is_link AND id > :last_id),
           count(*) FILTER (WHERE NOT is_link)
    FROM stored
"""

# A sighting's key is its occurrence within the month, so that sorting a sheet removes none.
_NUMBER_SEEN = f"""
    CREATE TEMP TABLE sighted ON COMMIT DROP AS
    SELECT link_id, source, month, tab, "row", company_hint, company_slug, {_ROW_FIELDS},
           row_number() OVER (PARTITION BY link_id, source, month ORDER BY place) AS occurrence
    FROM seen JOIN (SELECT id AS link_id, key FROM sheet_entries) link USING (key)
"""

_MARK_REMOVED = """
    UPDATE link_sightings old SET removed_at = reads.read_at
    FROM reads
    WHERE (old.source, old.month) = (reads.source, reads.month) AND old.removed_at IS NULL
      AND NOT EXISTS (
          SELECT FROM sighted
          WHERE (link_id, source, month, occurrence)
              = (old.link_id, old.source, old.month, old.occurrence)
      )
"""

# Only changed sightings are written, since most reads find the sheet as it was.
_UPDATE_SIGHTINGS = """
    UPDATE link_sightings old SET
        tab = new.tab, "row" = new."row", removed_at = NULL,
        company_hint = coalesce(new.company_hint, old.company_hint),
        company_slug = new.company_slug, company = new.company, website = new.website,
        title = new.title, notes = new.notes, pricing_page = new.pricing_page, groups = new.groups
    FROM sighted new
    WHERE (old.link_id, old.source, old.month, old.occurrence)
        = (new.link_id, new.source, new.month, new.occurrence)
      AND (old.tab, old."row", old.removed_at, old.company_hint,
           old.company_slug, old.company, old.website, old.title, old.notes, old.pricing_page,
           old.groups)
          IS DISTINCT FROM
          (new.tab, new."row", NULL, coalesce(new.company_hint, old.company_hint),
           new.company_slug, new.company, new.website, new.title, new.notes, new.pricing_page,
           new.groups)
"""

_ADD_SIGHTINGS = f"""
    INSERT INTO link_sightings (
        link_id, source, month, occurrence, tab, "row", company_hint, company_slug, {_ROW_FIELDS},
        first_seen_at
    )
    SELECT link_id, source, month, occurrence, tab, "row", company_hint, company_slug,
           {_ROW_FIELDS}, :now
    FROM sighted new
    WHERE NOT EXISTS (
        SELECT FROM link_sightings old
        WHERE (old.link_id, old.source, old.month, old.occurrence)
            = (new.link_id, new.source, new.month, new.occurrence)
    )
"""

# Each field of an entry comes from the earliest row that has it. Removed rows count last, so that
# deleting an old tab loses nothing, and a duplicate row that was deleted alone does not count.
# A new entry with one sighting is already right, and is left out.
_MOST_TRUSTED_FIRST = "ORDER BY removed_at DESC NULLS FIRST, month, source, occurrence"
_COMPANY_FIELDS = ("company_hint", "company_slug", "company", "website", "pricing_page")
_BEST = {
    **{
        fact: f"(array_agg({fact} {_MOST_TRUSTED_FIRST}) FILTER (WHERE {fact} IS NOT NULL))[1]"
        for fact in (*_COMPANY_FIELDS, "title", "notes")
    },
    "groups": "string_agg(DISTINCT groups, chr(10)) FILTER (WHERE removed_at IS NULL)",
    "present_source": f"(array_agg(source {_MOST_TRUSTED_FIRST}))[1]",
    "present_tab": f"(array_agg(tab {_MOST_TRUSTED_FIRST}))[1]",
    "present_row": f'(array_agg("row" {_MOST_TRUSTED_FIRST}))[1]',
    "removed_at": f"(array_agg(removed_at {_MOST_TRUSTED_FIRST}))[1]",
}

_link = sheet_entries.c

_BACKUP_COLUMNS = (
    *("url", "identity", "classification", "status", "company", "website", "title", "notes"),
    *("source", "tab", "row", "month", "first_seen_at", "extracted_at"),
)


def _differ(columns: Collection[str]) -> str:
    stored, best = (", ".join(f"{row}.{name}" for name in columns) for row in ("link", "best"))
    return f"({stored}) IS DISTINCT FROM ({best})"


# Updates the entries whose sightings changed, and lists the queued ones for matching again.
_REVISE_LINKS = f"""
    WITH best AS (
        SELECT link_id, {", ".join(f"{value} AS {name}" for name, value in _BEST.items())}
        FROM link_sightings seen
        WHERE link_id IN (
            SELECT link_id FROM link_sightings JOIN reads USING (source, month)
            GROUP BY link_id HAVING link_id <= :last_id OR count(*) > 1
        ) AND (occurrence = 1 OR removed_at IS NULL OR removed_at = (
            SELECT removed_at FROM link_sightings
            WHERE (link_id, source, month, occurrence) = (seen.link_id, seen.source, seen.month, 1)
        ))
        GROUP BY link_id
    ), changed AS (
        SELECT best.*, link.status,
               {_differ(_COMPANY_FIELDS)}
               OR (link.removed_at IS NOT NULL AND best.removed_at IS NULL)
               OR (link.url IS NULL AND link.removed_at IS NULL AND best.removed_at IS NOT NULL)
               AS is_reworded,
               {_differ(["groups"])} AS is_regrouped
        FROM best JOIN sheet_entries link ON link.id = best.link_id
        WHERE {_differ(_BEST)}
    ), updated AS (
        UPDATE sheet_entries link SET {", ".join(f"{name} = changed.{name}" for name in _BEST)}
        FROM changed WHERE link.id = changed.link_id
    )
    INSERT INTO revised_links AS revised
    SELECT link_id, is_reworded FROM changed
    WHERE status = 'queued' AND (is_reworded OR is_regrouped)
    ON CONFLICT (link_id) DO UPDATE SET is_reworded = revised.is_reworded OR excluded.is_reworded
"""

_TAKE_SOURCE = """
    CREATE TEMP TABLE reads ON COMMIT DROP AS
    SELECT source, month FROM sheet_reads WHERE source = :source
"""
_EMPTY_SOURCE = (
    "UPDATE link_sightings SET removed_at = :now WHERE source = :source AND removed_at IS NULL"
)
_LARGEST_ID = 2**63 - 1


def store_links(db: Database, months: Collection[str]) -> Counter[str]:
    """Upserts the links in these months' rows. Months may come in any order, and again."""
    with db.begin() as conn:
        lock_until_commit(conn, Lock.SHEET_ENTRIES)
        last_id = conn.scalar(sa.text("SELECT coalesce(max(id), 0) FROM sheet_entries"))
        values = {"months": list(months), "now": db.now(), "last_id": last_id}

        def run(statement: str) -> sa.CursorResult[*tuple[Any, ...]]:
            return conn.execute(sa.text(statement), values)

        run(_PLAN_FOR_BULK)
        run(_TAKE_READS)
        run(_LIST_SEEN)
        run(_BLOCK_OTHER_WRITERS)
        links, new_links, rows_without_link = run(_UPSERT_LINKS).one()
        sightings = run(_NUMBER_SEEN).rowcount
        removed = run(_MARK_REMOVED).rowcount
        written = run(_UPDATE_SIGHTINGS).rowcount + run(_ADD_SIGHTINGS).rowcount
        revised = run(_REVISE_LINKS).rowcount if removed or written else 0
    return Counter(
        links=links,
        new_links=new_links,
        rows_without_link=rows_without_link,
        revised_links=revised,
        sightings=sightings,
        removed_sightings=removed,
    )


def remove_sightings(conn: sa.Connection, label: str, now: datetime) -> None:
    """Counts all of a source's rows as deleted, until it is read again."""
    lock_until_commit(conn, Lock.SHEET_ENTRIES)
    values = {"source": label, "now": now, "last_id": _LARGEST_ID}
    for statement in (
        _PLAN_FOR_BULK,
        _BLOCK_OTHER_WRITERS,
        _TAKE_SOURCE,
        _EMPTY_SOURCE,
        _REVISE_LINKS,
    ):
        conn.execute(sa.text(statement), values)


def is_new_in(months: Collection[str] | None) -> sa.ColumnElement[bool]:
    """Whether a link has yet to be queued, and was seen in one of these months. None is all."""
    is_new, seen = _link.status == LinkStatus.NEW, link_sightings.c
    if months is None:
        return is_new
    is_repeated = sa.exists().where(seen.link_id == _link.id, seen.month.in_(months))
    return is_new & (_link.month.in_(months) | is_repeated)


def queue_links(db: Database, months: Collection[str] | None = None) -> Counter[str]:
    """Moves these months' `new` links to `queued`, one event each, and requeues revised links."""
    is_new = is_new_in(months)
    with db.begin() as conn:
        lock_until_commit(conn, Lock.SHEET_ENTRIES)
        # Work items are locked before links, which is the order in which a drain locks them.
        revised = enqueue_from(conn, Stage.COMPANY, sa.select(revised_links.c.link_id.label("key")))
        enqueue_from(conn, Stage.COMPANY, sa.select(_link.id.label("key")).where(is_new))
        if revised:
            _mark_mentions_stale(conn)
        conn.execute(revised_links.delete())

        queued = (
            sheet_entries.update()
            .where(is_new)
            .values(status=LinkStatus.QUEUED)
            .returning(_link.id, _link.classification)
            .cte("queued")
        )
        happened = sa.literal("classified"), sa.literal(db.now(), Timestamp)
        events = (
            insert(link_events)
            .from_select(
                ["link_id", "classification", "event", "occurred_at"],
                sa.select(queued, *happened).where(queued.c.classification.is_not(None)),
            )
            .on_conflict_do_nothing()
            .cte("events")
        )
        by_class = sa.select(queued.c.classification, sa.func.count()).add_cte(events)
        found = dict(conn.execute(by_class.group_by(queued.c.classification)).all())
    counts = Counter({kind.value: found.get(kind.value, 0) for kind in Classification})
    counts.update(queued=sum(found.values()), queued_again=revised)
    return counts


def _mark_mentions_stale(conn: sa.Connection) -> None:
    """In one statement, so that an edit of many rows has the same result in any order."""
    lock_until_commit(conn, Lock.COMPANIES)
    reworded = sa.select(revised_links.c.link_id).where(revised_links.c.is_reworded)
    is_outdated = company_mentions.c.link_id.in_(reworded)
    conn.execute(company_mentions.update().where(is_outdated).values(is_stale=True))


def back_up_links(db: Database, settings: Settings, minutes: float) -> Path | None:
    """Writes the links read in the last minutes to a CSV file. With 0 it writes nothing."""
    if not minutes:
        return None
    now = db.now()
    touched = (
        sa.select(*(linkedin_links.c[name] for name in _BACKUP_COLUMNS))
        .where(linkedin_links.c.extracted_at >= now - timedelta(minutes=minutes))
        .order_by(linkedin_links.c.id)
        .execution_options(yield_per=5000)
    )
    path = backup_folder(settings) / f"links-{now:%Y%m%dT%H%M%S.%fZ}.csv"
    with private_file(path) as file, db.begin() as conn:
        writer = csv.writer(codecs.getwriter("utf-8")(file))
        writer.writerow(_BACKUP_COLUMNS)
        writer.writerows(map(csv_value, link) for link in conn.execute(touched))
    return path
