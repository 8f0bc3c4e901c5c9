"""The three ways in which a question to the model ends without an answer."""

from pipeline_defs.db.tables.model import CallResult
from pipeline_defs.work.handler import Store, Wait
from pipeline_defs.work.quota import Refusal


class ModelError(Exception):
    """`reason` is a sentence for the user, and never holds the key."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class ModelWaitError(ModelError):
    """The model may not be asked yet. If `parked`, that will last for hours."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.reason)
        self.obstacle = refusal.obstacle
        self.wait_secs = refusal.wait_secs
        self.parked = refusal.obstacle.parks

    def as_wait(self, store: Store | None = None) -> Wait:
        """A wait that `quota.wake_parked` can cut short."""
        return Wait(self.wait_secs, self.obstacle.value, store)


class ModelFaultError(ModelError):
    """A passing fault of the service or the network, worth a retry after a back-off."""


class ModelAnswerError(ModelError):
    """The model gave no usable answer, and asking the same again would not help."""

    def __init__(self, result: CallResult, reason: str) -> None:
        super().__init__(reason)
        self.result = result
