import signal
import subprocess
import sys
import time

from pipeline_defs.work.leases import recover_expired
from testkit.stand_ins.prose import prose

READER = """
import sys
from pipeline_defs.clients.gemini.client import GeminiClient, Timing
from pipeline_defs.db.database import open_database
from pipeline_defs.config.settings import load_settings
from pipeline_defs.tracking.model.stage import read_with_model
from pipeline_defs.work.worker import Worker

settings = load_settings()
db = open_database(settings)
gemini = GeminiClient(settings, db, Timing(timeout_secs=5, grace_secs=0.5, window_secs=2))
read_with_model(Worker(db, settings, sys.argv[1], patience_secs=10), gemini)
"""


def test_three_processes_keep_to_the_limits_even_when_one_is_killed(shop, gemini, monkeypatch):
    """A window of 2 s stands for the minute."""
    gemini.delay_secs, gemini.window_secs, gemini.rpm, gemini.max_in_flight = 0.6, 2, 25, 10
    shop.configure(model_use="always")
    for n in range(80):
        shop.track(f"/{n}", "pricing")
        shop.site.page(f"/{n}", prose(Attic=f"{40 + n}.00"))
    shop.check()
    limits = {"GEMINI_RPM": "25", "PRICETRAIL_FETCH_CONCURRENCY": "8", "MODEL_READ_BATCH_SIZE": "4"}
    for name, value in (gemini.variables | limits | {"PRICETRAIL_MODEL_USE": "always"}).items():
        monkeypatch.setenv(name, value)
    readers = [subprocess.Popen([sys.executable, "-c", READER, name]) for name in "abc"]
    try:
        holds_work = "SELECT FROM work_items WHERE run_id = 'a' AND in_flight"
        while readers[0].poll() is None and not (len(gemini.calls) > 30 and shop.sql(holds_work)):
            time.sleep(0.05)
        readers[0].kill()
        readers[0].wait()
        shop.db.transact(recover_expired, "a")
        assert [reader.wait(120) for reader in readers] == [-signal.SIGKILL, 0, 0]
    finally:
        for reader in readers:
            reader.kill()
            reader.wait()
    assert 8 <= gemini.peak_in_flight <= 10
    assert (gemini.violations, gemini.busiest_window() <= 25) == ([], True)
    assert (len(shop.amounts), shop.rounds) == (80, [("completed", 80, 80, 0)])
