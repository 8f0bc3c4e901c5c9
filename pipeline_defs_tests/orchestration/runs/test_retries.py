import dagster as dg
import pytest

from pipeline_defs.orchestration.runs.retries import retry_only_transient
from pipeline_defs.runtime.errors import InputError


@pytest.mark.parametrize(
    ("error", "tries", "status"),
    [
        (ConnectionError("reset"), 2, "SUCCESS"),
        (InputError("no such file"), 1, "FAILURE"),
        (KeyboardInterrupt(), 1, "CANCELED"),
    ],
)
def test_only_a_transient_failure_is_retried(error, tries, status):
    calls = []

    @dg.asset(retry_policy=dg.RetryPolicy(max_retries=3))
    @retry_only_transient
    def flaky():
        calls.append(1)
        if len(calls) == 1:
            raise error

    with dg.DagsterInstance.ephemeral() as instance:
        result = dg.materialize_to_memory([flaky], instance=instance, raise_on_error=False)
        assert (len(calls), instance.get_run_by_id(result.run_id).status.value) == (tries, status)
