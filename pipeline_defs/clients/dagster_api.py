"""A client for Dagster's GraphQL API, which starts and stops schedules and launches runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import requests

from pipeline_defs.runtime.errors import PricetrailError

_REPOSITORY = {"repositoryLocationName": "pricetrail", "repositoryName": "__repository__"}

_SCHEDULE = """
query ($schedule: ScheduleSelector!, $job: String!) {
  result: scheduleOrError(scheduleSelector: $schedule) {
    ... on Schedule { scheduleState { id status } }
    ... on Error { message }
  }
  runs: runsOrError(
    filter: {pipelineName: $job, statuses: [QUEUED, NOT_STARTED, STARTING, STARTED]}, limit: 1
  ) {
    ... on Runs { results { runId } }
  }
}"""
_SENSOR = """
query ($sensor: SensorSelector!) {
  result: sensorOrError(sensorSelector: $sensor) {
    ... on Sensor { sensorState { status } }
    ... on Error { message }
  }
}"""
_START = """
mutation ($schedule: ScheduleSelector!) {
  result: startSchedule(scheduleSelector: $schedule) { ... on Error { message } }
}"""
_STOP = """
mutation ($id: String!) {
  result: stopRunningSchedule(id: $id) { ... on Error { message } }
}"""
_LAUNCH = """
mutation ($params: ExecutionParams!) {
  result: launchRun(executionParams: $params) {
    ... on LaunchRunSuccess { run { runId } }
    ... on Error { message }
  }
}"""


class DagsterUnavailableError(PricetrailError):
    """Dagster did not answer, or refused the request."""


@dataclass(frozen=True)
class ScheduleState:
    id: str
    is_running: bool
    # Of the job that has the schedule's name.
    has_unfinished_run: bool


@dataclass(frozen=True)
class DagsterApi:
    url: str
    timeout_secs: float = 20
    token: str | None = field(default=None, repr=False)

    def schedule(self, name: str) -> ScheduleState:
        data = self._query(_SCHEDULE, schedule=_REPOSITORY | {"scheduleName": name}, job=name)
        state = data["result"]["scheduleState"]
        has_run = bool(data["runs"].get("results"))
        return ScheduleState(state["id"], state["status"] == "RUNNING", has_run)

    def is_sensor_running(self, name: str) -> bool:
        sensor = self._query(_SENSOR, sensor=_REPOSITORY | {"sensorName": name})["result"]
        return bool(sensor["sensorState"]["status"] == "RUNNING")

    def start_schedule(self, name: str) -> None:
        self._query(_START, schedule=_REPOSITORY | {"scheduleName": name})

    def stop_schedule(self, name: str) -> None:
        self._query(_STOP, id=self.schedule(name).id)

    def launch(self, job: str, run_config: dict[str, Any], partitions: Sequence[str] = ()) -> str:
        params: dict[str, Any] = {
            "selector": _REPOSITORY | {"jobName": job},
            "runConfigData": run_config,
        }
        if partitions:
            tags = [
                {"key": "dagster/asset_partition_range_start", "value": partitions[0]},
                {"key": "dagster/asset_partition_range_end", "value": partitions[-1]},
            ]
            params["executionMetadata"] = {"tags": tags}
        launched = self._query(_LAUNCH, params=params)["result"]
        if "run" not in launched:
            raise DagsterUnavailableError(f"Dagster at {self.url} would not launch {job}.")
        return str(launched["run"]["runId"])

    def _query(self, query: str, **variables: object) -> dict[str, Any]:
        try:
            with requests.Session() as session:
                session.trust_env = False  # Dagster is local, never behind the user's proxy.
                if self.token:
                    session.headers["Authorization"] = f"Bearer {self.token}".encode()
                reply = session.post(
                    f"{self.url}/graphql",
                    json={"query": query, "variables": variables},
                    timeout=self.timeout_secs,
                )
            reply.raise_for_status()
            data: dict[str, Any] = reply.json()["data"]
            message = data["result"].get("message")
        except (requests.RequestException, KeyError, TypeError) as error:
            raise DagsterUnavailableError(
                f"Dagster does not answer at {self.url}. If `pricetrail up` has only just started, "
                "try again in a few seconds."
            ) from error
        if message:
            raise DagsterUnavailableError(f"Dagster at {self.url} refused: {message}")
        return data
