"""A worker process. For each key it adds an incident, so that a doubled result would show.

Arguments: its name, then `hang` to wait in each item until a file called `go` appears.
"""

import asyncio
import os
import signal
import sys
from pathlib import Path

from pipeline_defs.config.settings import load_settings
from pipeline_defs.config.stages import Stage
from pipeline_defs.db.database import open_database
from pipeline_defs.db.tables.upkeep import incidents
from pipeline_defs.work.handler import Done, Handler
from pipeline_defs.work.worker import Worker

POISON = 13


class Recorder(Handler):
    stage = Stage.DOMAIN

    def load(self, conn, keys):
        return dict.fromkeys(keys)

    async def handle(self, item, subject):
        os.close(os.open(f"started-{sys.argv[1]}-{item.key}", os.O_CREAT))
        await asyncio.sleep(0.02)
        if item.key == POISON and "poison" in sys.argv:
            os.kill(os.getpid(), signal.SIGKILL)
        while "hang" in sys.argv and not await asyncio.to_thread(Path("go").exists):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        row = {"kind": sys.argv[1], "subject": str(item.key), "message": ""}
        times = {"opened_at": db.now(), "closed_at": db.now()}
        return Done("ok", lambda conn: conn.execute(incidents.insert(), row | times))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    settings = load_settings()
    db = open_database(settings)
    Worker(db, settings, run_id=sys.argv[1]).drain(Recorder(), concurrency=8)
