import dagster as dg
from dagster._core.test_utils import create_run_for_test

from pipeline_defs.orchestration import tags
from pipeline_defs.orchestration.holding import RunHolds
from pipeline_defs.stages import Stage
from pipeline_defs.work.holds import record_pause

Status = dg.DagsterRunStatus


def test_what_holds_a_run(db, instance):
    def holds(run_tags=None, status=Status.STARTED):
        run = create_run_for_test(instance, status=status, tags=run_tags)
        return RunHolds(db, instance, run.run_id)

    runs = {"ordered before the pause": holds(), "command": holds({tags.COMMAND: "run"})}
    assert not any(is_held(Stage.PRICE_CHECK) for is_held in runs.values())
    db.transact(record_pause, True)
    runs |= {
        "ordered after the pause": holds(),
        "scheduled": holds({tags.SCHEDULE: "daily_extraction"}),
        "terminated": holds(status=Status.CANCELING),
        "out of time": holds({tags.STINT_SECS: "0"}),
    }
    held = {
        stage: {name for name, is_held in runs.items() if is_held(stage)}
        for stage in (Stage.PRICE_CHECK, Stage.DOMAIN)
    }
    assert held[Stage.DOMAIN] == {"terminated", "out of time"}
    assert held[Stage.PRICE_CHECK] - held[Stage.DOMAIN] == {"ordered before the pause", "scheduled"}
