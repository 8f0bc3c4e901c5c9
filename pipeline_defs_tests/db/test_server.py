import errno
import os
import pwd
import shutil
import stat
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import psycopg
import pytest
import sqlalchemy as sa

from pipeline_defs.cli import main
from pipeline_defs.config.settings import Settings
from pipeline_defs.db import binaries
from pipeline_defs.db.database import open_database
from pipeline_defs.db.locks import ProcessLock, is_held
from pipeline_defs.db.server import PrivateServer
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.runtime.errors import InputError, PricetrailError
from testkit.processes import eventually, free_port, is_alive


@pytest.fixture
def server(tmp_path):
    """In a closed folder, with a space in a path that is too long for a socket."""
    (tmp_path / "closed").mkdir(mode=0o700)
    private = PrivateServer(tmp_path / "closed" / ("long name " * 9))
    yield private
    private.stop()


def test_it_starts_by_itself_out_of_others_reach_and_survives_a_crash(server, monkeypatch):
    for name, value in {"PGPORT": "6543", "PGOPTIONS": "-c nonsense=1"}.items():
        monkeypatch.setenv(name, value)
    with closing(open_database(Settings(home=server.home))) as db:
        row = {"kind": "k", "subject": "s", "message": "kept", "opened_at": db.now()}
        with db.begin() as conn:
            conn.execute(incidents.insert(), row)
            assert conn.scalar(sa.text("SHOW listen_addresses")) == ""
        sockets = Path(db.engine.url.query["host"])
        assert stat.S_IMODE(sockets.parent.stat().st_mode) == 0o700
        assert server.process().uids().real != 0

        lock = ProcessLock(db.engine, "mine")
        assert lock.acquire()
        assert not ProcessLock(db.engine, "mine").acquire()
        crashed = [server.process(), *server.process().children()]
        for process in crashed:
            process.kill()
        eventually(lambda: not any(map(is_alive, crashed)), "the server is gone")
        with db.begin() as conn:
            assert conn.scalar(sa.select(incidents.c.message)) == "kept"
        eventually(lambda: db.transact(is_held, "mine"), "the lock is taken again")
        lock.release()

        server.stop_if_unused()
        assert server.process()
    server.stop_if_unused()
    assert server.process() is None
    assert not server.stop()


def test_it_starts_for_an_ordinary_user():
    home = Path(tempfile.mkdtemp())
    nobody = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    os.chown(home, nobody.pw_uid, nobody.pw_gid)
    # A fork, since the interpreter itself may lie where that user cannot start it.
    if (child := os.fork()) == 0:
        try:
            os.setuid(nobody.pw_uid)
            PrivateServer(home).ensure("pricetrail")
            is_ours = PrivateServer(home).process().uids().real == nobody.pw_uid
            os._exit(0 if PrivateServer(home).stop() and is_ours else 1)
        finally:
            os._exit(2)
    assert psutil.Process(child).wait() == 0
    shutil.rmtree(home)


def test_a_stale_process_id_is_never_signalled(server):
    data = server.folder / "cluster" / "data"
    data.mkdir(parents=True)
    (data / "postmaster.pid").write_text(f"{os.getpid()}\n")
    assert not server.stop()


def test_a_home_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"file/postgres cannot be used.*PRICETRAIL_HOME"):
        open_database(Settings(home=tmp_path / "file"))


def test_a_version_that_the_machine_lacks_is_asked_of_conda_forge(tmp_path, monkeypatch):
    async def offline(spec, prefix):
        raise OSError(f"no route for {spec}")

    monkeypatch.setattr(binaries, "_install", offline)
    with pytest.raises(PricetrailError, match=r"no route for postgresql=99.*set DATABASE_URL"):
        binaries.find_binaries(tmp_path, 99)


def test_an_unreachable_database_is_named_without_its_password():
    url = f"postgresql://me:hunter22@127.0.0.1:{free_port()}/prices"
    with pytest.raises(InputError, match=r"127\.0\.0\.1.*Connection refused") as caught:
        open_database(Settings(database_url=url))
    assert "hunter22" not in str(caught.value)


def test_any_text_can_be_stored(db):
    value = {"nul": "a\x00b", "surrogate": "\ud800", "escape": "\\u0000", "both": "\\\x00"}
    with db.begin() as conn:
        stored = conn.scalar(sa.select(sa.cast(value, sa.dialects.postgresql.JSONB)))
    assert stored == {"nul": "ab", "surrogate": "?", "escape": "\\u0000", "both": "\\"}


def test_a_start_that_fails_on_a_full_disk_says_so(server, monkeypatch):
    monkeypatch.setattr(PrivateServer, "_launch", lambda _: "an old line of the log")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    with pytest.raises(PricetrailError, match="did not start: the disk is full"):
        server.ensure("pricetrail")


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (Mock(side_effect=OSError(errno.ENOSPC, "No space left")), "Error: The disk is full"),
        (Mock(side_effect=psycopg.errors.DiskFull("No space left")), "failed: No space left"),
    ],
)
def test_a_command_that_fills_the_disk_ends_in_a_message(write, message, monkeypatch, capsys):
    monkeypatch.setattr(main, "app", write)
    with pytest.raises(SystemExit, match="1"):
        main.main()
    assert message in capsys.readouterr().err
