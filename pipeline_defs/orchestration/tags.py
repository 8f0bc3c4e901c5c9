"""The Dagster tags that Pricetrail sets and reads."""

from pipeline_defs.config.stages import Stage

# Runs with the same value wait for each other. dagster.yaml holds the limit.
ONE_AT_A_TIME = "pricetrail/one_at_a_time"
# The run is part of a `pricetrail run`, which a person started, so Pause does not stop it.
COMMAND = "pricetrail/command"
# With nothing due, a step waits for work that falls due within this many seconds.
MAX_WAIT_SECS = "pricetrail/patience_secs"
# Each stage claims no more work after this many seconds, and leaves the rest to its sensor.
TIME_BUDGET_SECS = "pricetrail/time_budget_secs"
# The run's own id while it holds its advisory lock. Dagster's UI hides tags with this prefix.
LOCKED = ".dagster/pricetrail_locked"

SCHEDULE = "dagster/schedule_name"
SENSOR = "dagster/sensor_name"
FAILURE_REASON = "dagster/failure_reason"
PARTITION = "dagster/partition"
FIRST_PARTITION = "dagster/asset_partition_range_start"
LAST_PARTITION = "dagster/asset_partition_range_end"

# A step with these tags waits for the run's other steps.
RUN_LAST = {"dagster/priority": "-1"}


def drains(*stages: Stage) -> dict[str, str]:
    """The tags of the asset that does these stages' work. Jobs select assets by them."""
    return {f"stage/{stage}": "" for stage in stages}
