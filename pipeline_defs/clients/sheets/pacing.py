"""Keeps requests to Google within its quota, and repeats those that fail for a passing reason."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import tenacity

from pipeline_defs.clients.sheets.grid import SheetError

_Result = TypeVar("_Result")

REQUESTS_PER_MINUTE = 60
_ATTEMPTS = 4
# Waits of 1, 2, 4, 8, 16 and 32 s outlast the minute in which another process spent the quota.
_ATTEMPTS_OVER_QUOTA = 7
_LONGEST_WAIT_SECS = 32


class PassingError(SheetError):
    """The same request may work in a moment."""


class QuotaError(PassingError):
    """This minute's requests are spent."""


@dataclass
class Pacing:
    timeout_secs: float = 60
    sleep: Callable[[float], None] = time.sleep
    monotonic: Callable[[], float] = time.monotonic
    _sent_at: deque[float] = field(default_factory=lambda: deque(maxlen=REQUESTS_PER_MINUTE))

    def send(self, request: Callable[[], _Result]) -> _Result:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(PassingError),
            stop=_out_of_attempts,
            wait=tenacity.wait_exponential(max=_LONGEST_WAIT_SECS) + tenacity.wait_random(0, 0.5),
            sleep=self.sleep,
            before=lambda _: self._wait_for_quota(),
            reraise=True,
        )
        return retrying(request)

    def _wait_for_quota(self) -> None:
        if len(self._sent_at) == REQUESTS_PER_MINUTE:
            wait_secs = self._sent_at[0] + 60 - self.monotonic()
            if wait_secs > 0:
                self.sleep(wait_secs)
        self._sent_at.append(self.monotonic())


def _out_of_attempts(state: tenacity.RetryCallState) -> bool:
    over_quota = state.outcome is not None and isinstance(state.outcome.exception(), QuotaError)
    return state.attempt_number >= (_ATTEMPTS_OVER_QUOTA if over_quota else _ATTEMPTS)
