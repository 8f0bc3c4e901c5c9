"""The clock that dates stored rows, which the demo and tests replace.

Leases, rate limits and quotas use Postgres's time instead, since machines' clocks differ.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


@dataclass
class SteppedClock:
    """A clock that moves only when told to, for playing many days in a few seconds."""

    now: datetime

    def __call__(self) -> datetime:
        return self.now

    def advance(self, step: timedelta) -> None:
        self.now += step
