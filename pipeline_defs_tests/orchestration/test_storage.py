import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from unittest import mock

import dagster as dg
import pytest
import sqlalchemy as sa
import yaml
from dagster._core.storage.compute_log_manager import ComputeIOType
from dagster_postgres import PostgresEventLogStorage, PostgresRunStorage, PostgresScheduleStorage

from pipeline_defs.config.settings import load_settings
from pipeline_defs.db.database import open_database
from pipeline_defs.orchestration.processes.services import DagsterServices, write_dagster_home
from pipeline_defs.orchestration.storage import open_instance
from pipeline_defs_tests.released.dagster_history import RUN_ID, load_dagster_history
from testkit.processes import eventually, free_port, running

ROOT = Path(__file__).parents[2]
# It refuses a connection that sends any other.
PGBOUNCER_STARTUP_PARAMETERS = {
    "application_name", "client_encoding", "DateStyle", "TimeZone", "standard_conforming_strings",
}  # fmt: skip
PGBOUNCER = """
[databases]
* = host={host} user=pricetrail
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = session
"""


@dg.asset
def greeting():
    pass


def test_the_storage_is_stock_and_a_tick_opens_no_connection(instance):
    def backend_of(opened):
        with opened.run_storage.connect() as conn:
            return conn.scalar(sa.select(sa.func.pg_backend_pid()))

    parts = (instance.run_storage, instance.event_log_storage, instance.schedule_storage)
    stock = [PostgresRunStorage, PostgresEventLogStorage, PostgresScheduleStorage]
    assert list(map(type, parts)) == stock
    with dg.DagsterInstance.from_ref(instance.get_ref()) as ticks:
        assert backend_of(ticks) == backend_of(instance)


@pytest.mark.parametrize("written_by", ["1.13.27", "1.13.0"])
def test_the_first_releases_runs_and_pause_are_kept(database_url, settings, db, written_by):
    load_dagster_history(database_url)
    with db.begin() as conn:  # An older Dagster's schema is upgraded.
        conn.execute(sa.text(f"COMMENT ON SCHEMA pricetrail_dagster IS '{written_by}'"))

    with open_instance(settings) as instance:
        (run,) = instance.get_runs()
        assert (run.run_id, run.job_name, run.is_success) == (RUN_ID, "company_stage", True)
        assert instance.all_logs(RUN_ID, of_type=dg.DagsterEventType.RUN_SUCCESS)
        (state,) = instance.all_instigator_state()
        assert (state.instigator_name, state.is_running) == ("daily_extraction", False)


@pytest.fixture
def pgbouncer(postgres, database_url, monkeypatch):
    """DATABASE_URL leads through a real PgBouncer in session mode, where the machine has one."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if program is None:
        assert not os.environ.get("CI"), "PgBouncer is not installed."
        yield
        return
    port, sockets = free_port(), Path(postgres.info.host)
    # It refuses root, and only the server's user may enter the socket's folder.
    folder = os.open(sockets, os.O_RDONLY)
    with tempfile.NamedTemporaryFile("w") as config, Path("pgbouncer.log").open("w") as log:
        config.write(PGBOUNCER.format(host=f"/proc/self/fd/{folder}", port=port))
        config.flush()
        Path(config.name).chmod(0o644)
        options = {"user": sockets.stat().st_uid, "pass_fds": [folder], "cwd": "/"}
        with running([program, config.name], stdout=log, stderr=subprocess.STDOUT, **options):
            eventually(lambda: "process up" in Path(log.name).read_text(), "it listens", 20)
            name = sa.make_url(database_url).database
            monkeypatch.setenv("DATABASE_URL", f"postgresql://pricetrail@127.0.0.1:{port}/{name}")
            yield
    os.close(folder)


def test_runs_are_stored_through_pgbouncer_and_in_dagsters_own_schema(pgbouncer):
    settings = load_settings()
    with open_instance(settings) as instance, closing(open_database(settings)) as db:
        run_id = dg.materialize([greeting], instance=instance).run_id

        assert instance.get_latest_materialization_event(greeting.key).run_id == run_id
        for connect in (db.begin, instance.run_storage.connect):
            with connect() as conn:
                sent = conn.scalars(sa.text("SELECT name FROM pg_settings WHERE source = 'client'"))
                assert set(sent) <= PGBOUNCER_STARTUP_PARAMETERS
        with db.begin() as conn:
            assert conn.scalar(sa.text("SELECT run_id FROM pricetrail_dagster.runs")) == run_id
            assert conn.scalar(sa.select(sa.func.to_regclass("runs"))) is None


def test_output_that_dagster_dev_captured_opens_in_the_homes_instance(settings):
    # As `dagster dev` makes its instance: the checkout's file, and a folder that it deletes.
    config = yaml.safe_load((ROOT / "dagster.yaml").read_text())
    with (
        tempfile.TemporaryDirectory() as folder,
        dg.DagsterInstance.local_temp(folder, config) as dev,
        dev.compute_log_manager.open_log_stream(["run", "step"], ComputeIOType.STDERR) as stream,
    ):
        stream.write("Hello")

    with open_instance(settings, for_ui=True) as up:
        assert up.compute_log_manager.get_log_data(["run", "step"]).stderr == b"Hello"


def test_writers_with_one_process_id_as_in_containers_do_not_collide(settings):
    with ThreadPoolExecutor(4) as threads:
        (home,) = set(threads.map(write_dagster_home, [settings] * 40))

    assert [path.name for path in home.iterdir()] == ["dagster.yaml"]
    assert "storage" in yaml.safe_load((home / "dagster.yaml").read_text())


def test_child_processes_get_all_of_dotenv_but_the_environment_wins(tmp_path):
    Path(".env").write_text("GEMINI_RPM=3\nSSL_CERT_FILE=ca.pem\nTZ=Asia/Tokyo\nSTAGES_NOTE=a\n")
    with mock.patch.dict(os.environ, TZ="UTC", PRICETRAIL_HOME=str(tmp_path)):
        os.environ.pop("SSL_CERT_FILE", None)
        DagsterServices(load_settings())
        passed = [os.environ[n] for n in ("GEMINI_RPM", "SSL_CERT_FILE", "TZ", "STAGES_NOTE")]
    assert passed == ["3", "ca.pem", "UTC", "a"]
