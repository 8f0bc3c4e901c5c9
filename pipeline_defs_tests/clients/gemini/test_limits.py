"""The limits as the service counts them, with the minute cut to two seconds."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

from pipeline_defs.db.tables.model import model_calls

ASKER = Path(__file__).with_name("asker.py")


def test_three_processes_keep_the_limits_even_when_one_is_killed(db, service):
    service.rpm, service.max_in_flight, service.window_secs, service.delay_secs = 20, 10, 2, 0.4
    variables = os.environ | service.variables | {"GEMINI_RPM": "20"}
    askers, killing, when_killed = {}, threading.Lock(), []
    full = threading.Event()

    def answer(call):
        # The first replies wait for the slots to fill, however busy this machine is.
        if service.in_flight < 10:
            full.wait(3)
        full.set()
        if call.text.startswith("doomed") and killing.acquire(blocking=False):
            askers["doomed"].kill()
            when_killed.append(len(service.calls))
            # The service works on at the orphaned request.
            threading.Event().wait(2)
        return {"word": call.text}

    service.answer = answer
    with ExitStack() as stack:
        for name, questions in {"doomed": 20, "second": 30, "third": 30}.items():
            command = [sys.executable, ASKER, name, str(questions)]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            askers[name] = stack.enter_context(subprocess.Popen(command, env=variables, **pipes))
            stack.callback(askers[name].kill)
        assert [asker.stdout.readline() for asker in askers.values()] == [b"ready\n"] * 3
        for asker in askers.values():
            asker.stdin.close()
        assert [asker.wait(120) for asker in askers.values()] == [-9, 0, 0]

    assert service.violations == []
    assert 8 <= service.peak_in_flight <= 10
    assert service.busiest_window() <= 20
    assert len({call.text for call in service.calls if "doomed" not in call.text}) == 60
    assert len(service.calls) > when_killed[0]
    with db.begin() as conn:
        orphans = conn.execute(model_calls.select().where(model_calls.c.result.is_(None))).all()
    assert {(call.slot_until - call.started_at).total_seconds() for call in orphans} == {6.5}
