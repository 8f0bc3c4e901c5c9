"""Compares the database with the truth, row for row, and proves that it would see a difference."""

from collections import Counter
from dataclasses import dataclass

import sqlalchemy as sa

from benchmarks.faults.truth import Ledger
from pipeline_defs.orchestration.storage import SCHEMA


@dataclass(frozen=True)
class Check:
    """`damage` corrupts one row in a way that `query` must show."""

    name: str
    query: str
    damage: str


def _day(column: str) -> str:
    return f"CAST(:last_day - floor(extract(epoch FROM now() - {column}) / 86400) AS int)"


def _corrupt(table: str, change: str) -> str:
    return f"UPDATE {table} SET {change} WHERE ctid = (SELECT ctid FROM {table} LIMIT 1)"


def _double(table: str, columns: str) -> str:
    return f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {table} LIMIT 1"


_OF_ITEM = "JOIN offers ON offers.id = offer_id JOIN tracked_items item ON item.id = offers.item_id"

RESULTS = (
    Check(
        "links",
        f"""SELECT {_day("first_seen_at")}, identity, name
            FROM linkedin_links LEFT JOIN companies ON companies.id = company_id""",
        _corrupt("sheet_entries", "company_id = NULL"),
    ),
    Check(
        "link events",
        """SELECT identity FROM link_events JOIN linkedin_links ON id = link_id
           WHERE event = 'classified'""",
        "DELETE FROM link_events WHERE link_id = (SELECT min(link_id) FROM link_events)",
    ),
    Check(
        "companies",
        "SELECT companies.name, url FROM companies LEFT JOIN domains ON domains.id = domain_id",
        _corrupt("companies", "name = 'Another'"),
    ),
    Check("items", "SELECT url, state FROM tracked_items", _corrupt("tracked_items", "url = ''")),
    Check(
        "snapshots",
        f"SELECT {_day('checked_at')}, url, amount, s.currency FROM price_snapshots s {_OF_ITEM}",
        _double("price_snapshots", "offer_id, checked_at, amount, starting_at, method, evidence"),
    ),
    Check(
        "changes",
        f"""SELECT {_day("changed_at")}, url, change.kind, old_amount, new_amount
            FROM price_changes change {_OF_ITEM}""",
        _double("price_changes", "item_id, offer_id, kind, old_amount, new_amount, changed_at"),
    ),
    Check(
        "changes alerted",
        f"""SELECT {_day("sent_at")}, url, new_amount FROM alert_events
            JOIN price_alerts alert ON alert.id = alert_id
            JOIN price_changes change ON change.id = change_id {_OF_ITEM}""",
        _corrupt("alert_events", "alert_id = NULL"),
    ),
    Check(
        "alerts",
        f"""SELECT {_day("alert.created_at")}, name, status
            FROM price_alerts alert LEFT JOIN companies USING (domain_id)""",
        _corrupt("price_alerts", "status = 'pending'"),
    ),
    Check(
        "briefs",
        f"""SELECT {_day("written_at")}, name
            FROM company_briefs JOIN companies ON companies.id = company_id""",
        _double("company_briefs", "company_id, text, citations, method, written_at"),
    ),
    Check(
        "corrections",
        f"""SELECT {_day("made_at")}, url, undone_at IS NOT NULL
            FROM corrections JOIN tracked_items item ON item.id = item_id""",
        _corrupt("corrections", "undone_at = NULL"),
    ),
    Check(
        "rounds",
        f"""SELECT {_day("started_at")}, status, items_total, items_success, items_failed
            FROM scheduler_runs""",
        _corrupt("scheduler_runs", "items_success = items_success + 1"),
    ),
)
LEFTOVERS = (
    Check(
        "work not done",
        "SELECT stage, key, status, attempts, error FROM work_items WHERE status <> 'done'",
        _corrupt("work_items", "status = 'dead'"),
    ),
    Check(
        "still corrected",
        """SELECT id FROM offers WHERE is_ignored OR joined_to_id IS NOT NULL OR name = 'Renamed'
           UNION ALL SELECT id FROM price_snapshots WHERE marked_wrong_at IS NOT NULL
           UNION ALL SELECT id FROM price_changes WHERE retracted_at IS NOT NULL""",
        _corrupt("price_changes", "retracted_at = now()"),
    ),
    Check(
        "no screenshot",
        """SELECT id FROM page_versions WHERE text IS NOT NULL
           EXCEPT SELECT key FROM work_items WHERE stage = 'screenshot'""",
        "DELETE FROM work_items WHERE stage = 'screenshot'",
    ),
    Check(
        "checks awaited",
        "SELECT item_id FROM awaited_checks UNION ALL SELECT item_id FROM model_questions",
        """INSERT INTO awaited_checks (item_id, run_id)
           SELECT item.id, run.id FROM tracked_items item, scheduler_runs run LIMIT 1""",
    ),
)
DAGSTERS_LEFTOVERS = (
    Check(
        "runs not ended",
        f"SELECT run_id, status FROM {SCHEMA}.runs WHERE status NOT IN ('SUCCESS', 'FAILURE')",
        _corrupt(f"{SCHEMA}.runs", "status = 'STARTED'"),
    ),
    Check(
        "pool slots held",
        f"""SELECT run_id FROM {SCHEMA}.concurrency_slots WHERE run_id IS NOT NULL
            UNION ALL SELECT run_id FROM {SCHEMA}.pending_steps""",
        _corrupt(f"{SCHEMA}.concurrency_slots", "run_id = 'gone'"),
    ),
)


@dataclass(frozen=True)
class Verdict:
    name: str
    expected: int
    missing: list[tuple[object, ...]]
    surplus: list[tuple[object, ...]]
    sees_damage: bool

    @property
    def holds(self) -> bool:
        return self.sees_damage and not (self.missing or self.surplus)


def judge(conn: sa.Connection, check: Check, truth: Ledger, last_day: int) -> Verdict:
    def read_rows() -> Counter[tuple[object, ...]]:
        return Counter(map(tuple, conn.execute(sa.text(check.query), {"last_day": last_day})))

    expected, found = truth[check.name], read_rows()
    with conn.begin_nested() as savepoint:
        conn.execute(sa.text(check.damage))
        sees_damage = read_rows() != found
        savepoint.rollback()
    missing, surplus = (list(rows.elements()) for rows in (expected - found, found - expected))
    return Verdict(check.name, expected.total(), missing, surplus, sees_damage)
