import signal
import subprocess
import sys

import psutil

from pipeline_defs.orchestration.processes.supervisor import stop_runs
from testkit.processes import running

RUN = """
import signal, socket, sys, time
signal.signal(signal.SIGINT, lambda *_: sys.exit(7))
held = socket.socketpair() if sys.argv[1] == "connected" else None
print(flush=True)
time.sleep(60)
"""


def test_a_working_run_is_asked_to_stop_and_one_that_is_still_loading_is_killed():
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with (
        running([sys.executable, "-c", RUN, "connected"], **streams) as working,
        running([sys.executable, "-c", RUN, "loading"], **streams) as loading,
    ):
        for run in (working, loading):
            run.stdout.readline()
        stop_runs(psutil.Process(run.pid) for run in (working, loading))

        assert (working.wait(), loading.wait()) == (7, -signal.SIGKILL)
