# Bare `dagster dev` reads this file from the checkout. `pricetrail run` and `pricetrail up` copy it
# into PRICETRAIL_HOME, so all three share one history.

# The product's own Postgres: DATABASE_URL, or else the private server.
storage:
  custom:
    module: pipeline_defs.orchestration.storage
    class: PricetrailStorage
    config: {}

# In PRICETRAIL_HOME, whichever command ran the run.
compute_logs:
  module: pipeline_defs.orchestration.storage
  class: PricetrailComputeLogs

concurrency:
  pools:
    # The `extraction` pool, of the steps that can call Gemini. MAX_CONCURRENT_EXTRACTIONS resizes it.
    default_limit: 10
    granularity: op
  runs:
    # No overall cap, which stage runs could fill: each sensor keeps to its stage's own limit.
    max_concurrent_runs: -1
    tag_concurrency_limits:
      - key: pricetrail/one_at_a_time
        value:
          applyLimitPerUniqueValue: true
        limit: 1
      - key: dagster/backfill
        limit: 2

run_queue:
  dequeue_interval_seconds: 2

# So that a sensor that is queueing a day's checks holds up neither the others nor the heartbeat.
sensors:
  use_threads: true
  num_workers: 4

run_monitoring:
  enabled: true
  poll_interval_seconds: 15
  start_timeout_seconds: 90
  cancel_timeout_seconds: 60
  free_slots_after_run_end_seconds: 15

# Keeps the terminal quiet. Every event of a run is in the UI all the same.
python_logs:
  python_log_level: WARNING

# No asset has an automation condition, so the daemon that polls for them is not started.
auto_materialize:
  enabled: false
  use_sensors: false

freshness:
  enabled: true

retention:
  schedule:
    purge_after_days: 30
  sensor:
    purge_after_days:
      skipped: 1
      failure: 1

telemetry:
  enabled: false

nux:
  enabled: false
