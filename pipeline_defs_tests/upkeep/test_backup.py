import json
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from pipeline_defs.db.database import open_database
from pipeline_defs.db.schema import declared_schema
from pipeline_defs.db.tables.companies import domains
from pipeline_defs.demo.history import play_history
from pipeline_defs.demo.sites import clear_sample_data
from pipeline_defs.errors import InputError
from pipeline_defs.upkeep.backup import restore_backup, write_backup
from pipeline_defs.upkeep.heartbeat import beat, stop_beating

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
    rows = write_backup(db, FILE)
    clear_sample_data(db)
    assert restore_backup(db, FILE, overwrite=False) == rows == sum(map(len, before.values()))
    with closing(open_database(settings)) as restored:
        assert contents(restored) == before
        with restored.begin() as conn:
            conn.execute(domains.insert(), {"site": "new", "url": "new", "created_at": db.now()})


def test_data_is_overwritten_only_when_asked(db, item):
    write_backup(db, FILE)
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
    write_backup(db, FILE)
    before = contents(db)
    spoil()
    with pytest.raises(InputError, match=message):
        restore_backup(db, FILE, overwrite=True)
    assert contents(db) == before


def test_a_folder_that_is_missing_is_named(db):
    with pytest.raises(InputError, match=r"nowhere/backup\.zip cannot be written"):
        write_backup(db, Path("nowhere/backup.zip"))
