"""Fills the tables with the past of the tracked items, as daily checks would have left it."""

import sqlalchemy as sa

from pipeline_defs.db.database import Database

# Each offer's price moves once in this many days.
_DAYS_A_CHANGE = 30

# Day by day, so that an offer's snapshots lie as far apart as they really do.
_SNAPSHOTS = """
    INSERT INTO price_snapshots (offer_id, checked_at, amount, currency, starting_at, availability,
        method, evidence, symbol, description_id, check_id)
    SELECT offer_id, checked_at - make_interval(days => :ago), amount, currency, starting_at,
        availability, method, evidence, symbol, description_id, check_id - :shift
    FROM price_snapshots WHERE id <= :last_real_id
"""
# A check's id gives its place in the history, so the past takes ids below the real ones.
_CHECKS = """
    INSERT INTO checks (id, item_id, checked_at, outcome, read_by, version_id)
    SELECT id - :shift, item_id, checked_at - make_interval(days => :ago), outcome, read_by,
        version_id
    FROM checks WHERE id > 0
"""
_THE_REST = (
    f"""
    INSERT INTO price_changes (item_id, check_id, offer_id, snapshot_id, old_snapshot_id, kind,
        old_amount, new_amount, currency, changed_at, old_text, new_text)
    SELECT (SELECT item_id FROM offers WHERE offers.id = offer_id), check_id, offer_id, id, id,
        'price_down', amount + 1, amount, currency, checked_at, evidence, evidence
    FROM price_snapshots
    WHERE (offer_id + CAST(extract(doy FROM checked_at) AS int)) % {_DAYS_A_CHANGE} = 0
    """,
    """
    INSERT INTO alert_events (kind, change_id, item_id, noted_at)
    SELECT 'change', id, item_id, changed_at FROM price_changes
    """,
    """
    INSERT INTO scheduler_runs (started_at, completed_at, status, items_total, items_success)
    SELECT started_at - make_interval(days => ago), completed_at - make_interval(days => ago),
        status, items_total, items_success
    FROM scheduler_runs, generate_series(1, :days - 1) AS ago
    """,
    "UPDATE robots_files SET fetched_at = fetched_at - interval '1 day'",
)


def extend_history(db: Database, days: int) -> None:
    """Repeats the one round of checks that is stored, back to this many days."""
    with db.begin() as conn:
        # Copies need no check of their foreign keys, which would take most of the time.
        conn.execute(sa.text("SET LOCAL session_replication_role = replica"))
        last_real_id = conn.scalar(sa.text("SELECT max(id) FROM price_snapshots"))
        last_check_id = conn.scalar(sa.text("SELECT max(id) FROM checks"))
        for ago in range(days - 1, 0, -1):
            day = {"ago": ago, "shift": ago * last_check_id, "last_real_id": last_real_id}
            conn.execute(sa.text(_CHECKS), day)
            conn.execute(sa.text(_SNAPSHOTS), day)
        for statement in _THE_REST:
            conn.execute(sa.text(statement), {"days": days})
    # Left to itself, the server would do this while it is being measured.
    with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as conn:
        conn.execute(sa.text("VACUUM ANALYZE"))
        conn.execute(sa.text("CHECKPOINT"))
