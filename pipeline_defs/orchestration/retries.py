"""Which failures of a whole step are worth another try."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import dagster as dg

from pipeline_defs.errors import PricetrailError

_P = ParamSpec("_P")
_T = TypeVar("_T")

# For a passing fault of the whole step, such as a database restart. An item's own faults never
# get this far: the queue retries those.
RETRY_POLICY = dg.RetryPolicy(
    max_retries=3, delay=5, backoff=dg.Backoff.EXPONENTIAL, jitter=dg.Jitter.PLUS_MINUS
)


def retry_only_faults(step: Callable[_P, _T]) -> Callable[_P, _T]:
    """Ends the step at once on bad input or an interrupt, both of which Dagster would retry."""

    @functools.wraps(step)
    def wrapped(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        context = dg.OpExecutionContext.get()
        try:
            # After a step fails, Dagster goes on with those that do not depend on it.
            if _run_status(context) is dg.DagsterRunStatus.CANCELING:
                raise KeyboardInterrupt
            return step(*args, **kwargs)
        except PricetrailError as error:
            metadata = {"exit_code": error.exit_code}
            raise dg.Failure(str(error), metadata, allow_retries=False) from error
        except (dg.DagsterExecutionInterruptedError, KeyboardInterrupt):
            if _run_status(context) is dg.DagsterRunStatus.STARTED:
                context.instance.report_run_canceling(context.run, "Interrupted.")
            raise dg.Failure("Interrupted.", allow_retries=False) from None

    return wrapped


def _run_status(context: dg.OpExecutionContext) -> dg.DagsterRunStatus | None:
    run = context.instance.get_run_by_id(context.run.run_id)
    return run.status if run else None
