"""Decides whether a failed step is retried, and what the user is told about the failure."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import dagster as dg

from pipeline_defs.orchestration import internals
from pipeline_defs.runtime.errors import PricetrailError

_P = ParamSpec("_P")
_T = TypeVar("_T")

# For a transient failure of a whole step, such as a database restart. A single work item's
# failure never gets this far: the queue retries it.
RETRY_POLICY = dg.RetryPolicy(
    max_retries=3, delay=5, backoff=dg.Backoff.EXPONENTIAL, jitter=dg.Jitter.PLUS_MINUS
)


def retry_only_transient(step: Callable[_P, _T]) -> Callable[_P, _T]:
    """Ends the step at once on bad input or an interrupt, both of which Dagster would retry."""

    @functools.wraps(step)
    def wrapped(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        context = dg.OpExecutionContext.get()
        run = context.instance.get_run_by_id(context.run.run_id)
        try:
            # After a step fails, Dagster goes on with those that do not depend on it.
            if run and run.status is dg.DagsterRunStatus.CANCELING:
                raise KeyboardInterrupt
            return step(*args, **kwargs)
        except PricetrailError as error:
            metadata = {"exit_code": error.exit_code}
            raise dg.Failure(str(error), metadata, allow_retries=False) from error
        except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
            internals.cancel_run(context.instance, context.run.run_id, "Interrupted.")
            raise dg.Failure("Interrupted.", allow_retries=False) from None

    return wrapped


def failure_cause(step_failure: dg.DagsterEvent) -> str:
    """Our own message, or else that of the exception that Dagster wrapped."""
    data = step_failure.step_failure_data
    if data.user_failure_data and data.user_failure_data.description:
        return data.user_failure_data.description
    return (data.error.cause or data.error).message.strip() if data.error else "no cause is known"
