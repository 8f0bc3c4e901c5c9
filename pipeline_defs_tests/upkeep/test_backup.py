import json
import zipfile
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from pipeline_defs.db.backup import write_backup
from pipeline_defs.db.database import open_database
from pipeline_defs.db.migrate import current_revision, declared_schema, upgrade
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.demo.history import play_history
from pipeline_defs.demo.sites import clear_sample_data
from pipeline_defs.runtime.errors import InputError
from pipeline_defs.upkeep.backup import back_up_daily, is_backup_due, restore_backup
from pipeline_defs.upkeep.scheduler import beat, stop_beating

FILE = Path("backup.zip")


def contents(db):
    with db.begin() as conn:
        tables = declared_schema().sorted_tables
        return {table.name: sorted(map(repr, conn.execute(table.select()))) for table in tables}


def rewrite(name, change):
    with zipfile.ZipFile(FILE) as archive:
        files = {each: archive.read(each) for each in archive.namelist()}
    with zipfile.ZipFile(FILE, "w") as archive:
        for each, body in files.items():
            archive.writestr(each, change(body) if each == name else body)


def test_everything_comes_back_and_new_rows_get_new_ids(db, settings):
    play_history(settings.model_copy(update={"demo": True}), days=3)
    before = contents(db)
    assert before["price_snapshots"]
    rows = write_backup(db.engine, FILE)
    clear_sample_data(db)
    assert restore_backup(db, FILE, overwrite=False) == rows == sum(map(len, before.values()))
    with closing(open_database(settings)) as restored:
        assert contents(restored) == before
        with restored.begin() as conn:
            conn.execute(domains.insert(), {"site": "new", "url": "new", "created_at": db.now()})


def test_data_is_overwritten_only_when_asked(db, item):
    write_backup(db.engine, FILE)
    with db.begin() as conn:
        conn.execute(domains.update().values(name="Later"))
    with pytest.raises(InputError, match="--force"):
        restore_backup(db, FILE, overwrite=False)
    db.transact(beat)
    with pytest.raises(InputError, match="scheduler is running"):
        restore_backup(db, FILE, overwrite=True)
    db.transact(stop_beating)
    restore_backup(db, FILE, overwrite=True)
    with db.begin() as conn:
        assert conn.scalars(sa.select(domains.c.name)).all() == [None]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: FILE.unlink(), "cannot be read"),
        (lambda: FILE.write_bytes(FILE.read_bytes()[:-40]), "damaged"),
        (lambda: rewrite("tracked_items", lambda body: body + b"torn\n"), "damaged"),
        (lambda: rewrite("pricetrail.json", lambda _: json.dumps({"revision": "9999"})), "newer"),
    ],
)
def test_a_bad_file_changes_nothing(db, item, spoil, message):
    write_backup(db.engine, FILE)
    before = contents(db)
    spoil()
    with pytest.raises(InputError, match=message):
        restore_backup(db, FILE, overwrite=True)
    assert contents(db) == before


def test_a_folder_that_is_missing_is_named(db):
    with pytest.raises(InputError, match=r"nowhere/backup\.zip cannot be written"):
        write_backup(db.engine, Path("nowhere/backup.zip"))


def test_a_week_of_dailies_and_a_month_of_weeklies_are_kept_in_private(db, settings, item):
    folder, name = settings.home / "backups", db.engine.url.database
    assert back_up_daily(db, settings)["written"] == 1
    assert back_up_daily(db, settings)["written"] == 0
    for days in range(1, 60):
        (folder / f"{name}-daily-{db.now().date() - timedelta(days)}.zip").touch(0o600)
    (folder / f".{name}-daily-2026-08-01.zip.draft").touch()
    (folder / "other-daily-2020-01-01.zip").touch(0o600)
    back_up_daily(replace(db, clock=lambda: db.now() + timedelta(1)), settings)
    kept = sorted(folder.iterdir())
    assert [path.stem[-5:] for path in kept] == [
        *("01-01", "07-20", "07-27", "08-03", "08-10"),
        *(f"08-{day}" for day in range(12, 19)),
    ]
    assert {path.stat().st_mode & 0o077 for path in (folder, *kept)} == {0}
    assert restore_backup(db, kept[-1], overwrite=True) == 2


def test_a_failed_backup_is_an_incident_until_one_works(db, settings, item, incident_log):
    FILE.touch()
    blocked = settings.model_copy(update={"backup_dir": FILE})
    assert is_backup_due(db, blocked)
    assert back_up_daily(db, blocked)["failed"] == 1
    assert incident_log() == [("backup", "daily", True)]
    back_up_daily(db, settings)
    assert incident_log() == [("backup", "daily", False)]


def test_a_released_database_is_backed_up_whole_before_it_is_migrated(db, settings):
    with db.begin() as conn:
        conn.execute(sa.text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        upgrade(conn, "0009")
        released = set(sa.inspect(conn).get_table_names()) - {"pricetrail_version"}
        conn.exec_driver_sql("""
            INSERT INTO linkedin_links
                (url, identity, source, "row", month, first_seen_at, extracted_at)
            VALUES ('https://lnkd.in/Ab', 'short:Ab', 'a.csv', 2, '2026-08', now(), now());
            CREATE TABLE users_own AS SELECT 1
        """)
    FILE.touch()
    with pytest.raises(InputError, match="not upgraded"):
        open_database(settings.model_copy(update={"backup_dir": FILE}))
    assert db.transact(current_revision) == "0009"
    open_database(settings).close()
    [path] = settings.home.glob("backups/*-schema-0009.zip")
    with zipfile.ZipFile(path) as archive:
        assert set(archive.namelist()) == {*released, "pricetrail.json"}
    assert restore_backup(db, path, overwrite=True) == 1
