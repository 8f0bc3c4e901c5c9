import logging

import dagster as dg
from dagster._core.test_utils import create_run_for_test

from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.stopping import StopRule
from pipeline_defs.stages import Stage
from pipeline_defs.work.pause import record_pause

Status = dg.DagsterRunStatus


def test_what_stops_a_run(db, history, caplog):
    def holds(run_tags=None, status=Status.STARTED, **lineage):
        run = create_run_for_test(history, status=status, tags=run_tags, **lineage)
        return StopRule(db, history, run.run_id, logging.getLogger("run"))

    runs = {"ordered before the pause": holds(), "command": holds({tags.COMMAND: "run"})}
    assert not any(is_held(Stage.PRICE_CHECK) for is_held in runs.values())
    db.transact(record_pause, True)
    runs |= {
        "ordered after the pause": holds(),
        "scheduled": holds({tags.SCHEDULE: "daily_extraction"}),
        "re-executed": holds(
            {tags.SENSOR: "price_check_sensor"}, parent_run_id="1", root_run_id="1"
        ),
        "terminated": holds(status=Status.CANCELING),
        "out of time": holds({tags.TIME_BUDGET_SECS: "-1"}),
    }
    held = {
        stage: {name for name, is_held in runs.items() if is_held(stage)}
        for stage in (Stage.PRICE_CHECK, Stage.DOMAIN)
    }
    assert held[Stage.DOMAIN] == {"terminated", "out of time"}
    assert held[Stage.PRICE_CHECK] - held[Stage.DOMAIN] == {"ordered before the pause", "scheduled"}
    assert "Price checks are paused" in caplog.text
