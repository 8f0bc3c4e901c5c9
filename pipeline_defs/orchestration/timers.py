"""What all schedules and sensors have in common: when they may launch, and how."""

from collections.abc import Callable
from dataclasses import dataclass

import dagster as dg

from pipeline_defs.orchestration.jobs import AssetJob
from pipeline_defs.orchestration.liveness import UNFINISHED
from pipeline_defs.orchestration.resources.postgres import PostgresResource
from pipeline_defs.settings import Settings

Decision = dg.RunRequest | dg.SkipReason

DISABLED = dg.SkipReason("SCHEDULER_ENABLED is false.")


def unfinished_runs(instance: dg.DagsterInstance, job_name: str) -> int:
    return instance.get_runs_count(dg.RunsFilter(job_name=job_name, statuses=UNFINISHED))


def sensor_status(settings: Settings) -> dg.DefaultSensorStatus:
    return dg.DefaultSensorStatus["RUNNING" if settings.scheduler_enabled else "STOPPED"]


def cron_for(interval_secs: float) -> str | None:
    """The cron line that fires at this interval, if one can."""
    minutes, hours = interval_secs / 60, interval_secs / 3600
    if minutes.is_integer() and minutes < 60 and 60 % minutes == 0:
        return f"*/{minutes:.0f} * * * *"
    if hours.is_integer() and 24 % hours == 0:
        return "0 0 * * *" if hours == 24 else f"0 */{hours:.0f} * * *"
    return None


@dataclass(frozen=True)
class Timer:
    """Launches a job by the clock, under the job's own name, and never beside its last run."""

    settings: Settings
    job: dg.JobDefinition | AssetJob
    decide: Callable[[PostgresResource], Decision] = lambda _: dg.RunRequest()

    def on(self, cron: str) -> dg.ScheduleDefinition:
        """Of the ticks missed while the daemon was down, Dagster makes up only the last."""

        @dg.schedule(
            cron,
            name=self.job.name,
            job=self.job,
            description=self.job.description,
            execution_timezone=self.settings.scheduler_timezone,
            default_status=dg.DefaultScheduleStatus[sensor_status(self.settings).name],
        )
        def schedule(context: dg.ScheduleEvaluationContext, postgres: PostgresResource) -> Decision:
            return self.evaluate(context.instance, postgres)

        return schedule

    def every(self, interval_secs: float) -> dg.ScheduleDefinition | dg.SensorDefinition:
        if cron := cron_for(interval_secs):
            return self.on(cron)

        @dg.sensor(
            name=self.job.name,
            job=self.job,
            description=self.job.description,
            minimum_interval_seconds=max(round(interval_secs), 1),
            default_status=sensor_status(self.settings),
        )
        def sensor(context: dg.SensorEvaluationContext, postgres: PostgresResource) -> Decision:
            if context.last_tick_completion_time is None:
                return dg.SkipReason("Like a schedule, it first fires one interval from now.")
            return self.evaluate(context.instance, postgres)

        return sensor

    def evaluate(self, instance: dg.DagsterInstance, postgres: PostgresResource) -> Decision:
        # A state that someone set by hand outlives `default_status`, so the setting is asked too.
        if not self.settings.scheduler_enabled:
            return DISABLED
        if unfinished_runs(instance, self.job.name):
            return dg.SkipReason("The last run has not finished.")
        return self.decide(postgres)
