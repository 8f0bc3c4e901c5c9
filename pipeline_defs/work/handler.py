"""The interface between a stage and the queue: a `Handler`, and the results that it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar
from uuid import UUID

import sqlalchemy as sa

from pipeline_defs.config.stages import Stage

MAX_ATTEMPTS = 5

Subject = TypeVar("Subject")

# Writes a result, in the transaction that completes its item. If that transaction is rolled back
# it is called again, so it must do nothing but use the connection.
Store = Callable[[sa.Connection], object]


@dataclass(frozen=True, slots=True)
class Item:
    """A row of `work_items` that this process has leased."""

    id: int
    key: int
    lane: str | None
    token: UUID
    earlier_attempts: int
    suspect: bool

    @property
    def is_last_attempt(self) -> bool:
        return self.earlier_attempts + 1 >= MAX_ATTEMPTS


@dataclass(frozen=True, slots=True)
class Done:
    """The work is finished. A permanent failure is finished too, with `failed` set."""

    outcome: str
    store: Store | None = None
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Wait:
    """The work must wait, for example for a rate limit. This does not count as an attempt."""

    secs: float
    reason: str
    store: Store | None = None


@dataclass(frozen=True, slots=True)
class Retry:
    """A transient failure. The item is retried after a backoff, or is dead if out of attempts."""

    error: str


Result = Done | Wait | Retry


class Handler(ABC, Generic[Subject]):
    """One stage's work. An exception from `handle` or from a store counts as a `Retry`."""

    stage: ClassVar[Stage]
    time_limit_secs: ClassVar[float] = 900

    @abstractmethod
    def load(self, conn: sa.Connection, keys: Sequence[int]) -> Mapping[int, Subject]:
        """Loads the input of the items about to start. A key left out ends as `obsolete`."""

    @abstractmethod
    async def handle(self, item: Item, subject: Subject) -> Result:
        """Does the slow work, concurrently with other items and with no transaction open."""

    def give_up(self, conn: sa.Connection, key: int, error: str) -> None:
        """Records in the stage's own tables that the item has used up its attempts."""

    def store_all(self, conn: sa.Connection, stores: Sequence[Store]) -> None:
        """Writes the results that share a transaction. A busy stage may do so in bulk."""
        for store in stores:
            store(conn)
