import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from pipeline_defs.db.database import open_database
from pipeline_defs.db.migrate import (
    VERSION_TABLE,
    current_revision,
    declared_schema,
    known_revisions,
    upgrade,
)
from pipeline_defs.runtime.errors import InputError

OPEN = """
from pipeline_defs.db.database import open_database
from pipeline_defs.config.settings import load_settings
open_database(load_settings())
"""


def test_the_migrated_schema_is_the_declared_one(db):
    with db.begin() as conn:
        context = MigrationContext.configure(conn, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, declared_schema()) == []


def test_the_upgrade_retires_duplicate_items_and_cuts_long_holds(db):
    released = """
        INSERT INTO domains (site, url, created_at)
        VALUES ('a.example', 'https://a.example/', now());
        INSERT INTO tracked_items (domain_id, url, kind, pinned, created_at)
        SELECT 1, 'https://a.example/' || path, 'product', path LIKE '%utm%', now()
        FROM unnest(ARRAY['p?id=1', 'p?utm_source=x&id=1', 'p?id=2&gclid=7']) AS path;
        INSERT INTO site_paces VALUES ('a.example', now(), now() + interval '1 year', 1);
        INSERT INTO work_items (stage, key, waiting_for, due_at)
        VALUES ('price_check', 1, 'a.example', now() + interval '1 year')
    """
    with db.begin() as conn:
        conn.execute(sa.text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        upgrade(conn, "0009")
        conn.execute(sa.text(released))
        upgrade(conn)
        items = conn.execute(sa.text("SELECT state, pinned FROM tracked_items ORDER BY id")).all()
        wait = conn.scalar(
            sa.text("SELECT greatest(held_until, due_at) - now() FROM site_paces, work_items")
        )
    assert (items, wait.days) == ([("active", True), ("retired", False), ("active", False)], 0)


def test_the_upgrade_keeps_links_their_readers_and_their_companies(db):
    with db.begin() as conn:
        conn.execute(sa.text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        upgrade(conn, "0009")
        conn.exec_driver_sql("""
            INSERT INTO companies (name, name_key, website_status, created_at)
            VALUES ('Acme', 'acme', 'given', now()), ('Birch', 'birch', 'chosen', now());
            INSERT INTO linkedin_links
                (url, identity, source, "row", month, first_seen_at, extracted_at, company_id)
            VALUES ('https://lnkd.in/Ab', 'short:Ab', 'a.csv', 2, '2026-08', now(), now(), 1);
            INSERT INTO link_sightings (link_id, source, month, occurrence, "row", first_seen_at)
            VALUES (1, 'a.csv', '2026-08', 1, 7, now());
            INSERT INTO company_mentions (link_id, company_id, name, name_rank, site)
            VALUES (1, 1, 'Acme', 0, 'acme.example');
            GRANT SELECT ON linkedin_links TO PUBLIC
        """)
        before = conn.exec_driver_sql("SELECT * FROM linkedin_links").one()._asdict()
        upgrade(conn)
        after = conn.exec_driver_sql("SELECT * FROM linkedin_links").one()._asdict()
        assert before.items() <= after.items()
        for query, rows in {
            "SELECT present_row FROM sheet_entries": [(7,)],
            "SELECT site, company_id FROM company_sites": [("acme.example", 1)],
            "SELECT is_added FROM companies ORDER BY id": [(False,), (True,)],
            "SELECT has_table_privilege('public', 'linkedin_links', 'SELECT')": [(True,)],
        }.items():
            assert conn.exec_driver_sql(query).all() == rows


def test_processes_that_start_together_migrate_once(db):
    with db.begin() as conn:
        conn.execute(sa.text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
    with ThreadPoolExecutor() as pool:
        starts = list(pool.map(subprocess.call, [[sys.executable, "-c", OPEN]] * 3))
    assert starts == [0, 0, 0]
    assert db.transact(current_revision) == known_revisions()[-1]


def test_a_connection_that_is_cut_while_opening_is_made_again(settings, monkeypatch):
    tries = []

    def cut_the_first(engine, _back_up):
        tries.append(engine)
        with engine.begin() as conn:
            if len(tries) == 1:
                conn.execute(sa.text("SELECT pg_terminate_backend(pg_backend_pid())"))

    monkeypatch.setattr("pipeline_defs.db.database.migrate", cut_the_first)
    open_database(settings).close()
    assert len(tries) == 2


def test_a_newer_database_is_refused_and_left_alone(db, settings):
    with db.begin() as conn:
        conn.execute(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer Pricetrail"):
        open_database(settings)
    assert db.transact(current_revision) == "9999"
