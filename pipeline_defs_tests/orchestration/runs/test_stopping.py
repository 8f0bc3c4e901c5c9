import logging

import dagster as dg
from dagster._core.test_utils import create_run_for_test

from pipeline_defs.config.stages import Stage
from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.runs.stopping import StopCondition
from pipeline_defs.work.pause import record_pause

Status = dg.DagsterRunStatus


def test_what_stops_a_run(db, history, caplog):
    def condition(run_tags=None, status=Status.STARTED, **lineage):
        run = create_run_for_test(history, status=status, tags=run_tags, **lineage)
        return StopCondition(db, history, run.run_id, logging.getLogger("run"))

    runs = {"launched before the pause": condition(), "command": condition({tags.COMMAND: "run"})}
    assert not any(should_stop(Stage.PRICE_CHECK) for should_stop in runs.values())
    db.transact(record_pause, True)
    runs |= {
        "launched after the pause": condition(),
        "scheduled": condition({tags.SCHEDULE: "daily_extraction"}),
        "re-executed": condition(
            {tags.SENSOR: "price_check_sensor"}, parent_run_id="1", root_run_id="1"
        ),
        "terminated": condition(status=Status.CANCELING),
        "out of time": condition({tags.TIME_BUDGET_SECS: "-1"}),
    }
    stopped = {
        stage: {name for name, should_stop in runs.items() if should_stop(stage)}
        for stage in (Stage.PRICE_CHECK, Stage.DOMAIN)
    }
    assert stopped[Stage.DOMAIN] == {"terminated", "out of time"}
    assert stopped[Stage.PRICE_CHECK] - stopped[Stage.DOMAIN] == {
        "launched before the pause",
        "scheduled",
    }
    assert "Price checks are paused" in caplog.text
