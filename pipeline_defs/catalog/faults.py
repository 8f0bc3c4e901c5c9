"""What a failed request means to the catalog."""

from pipeline_defs.clients.web.response import Failure, FetchError
from pipeline_defs.db.tables.catalog import CatalogOutcome
from pipeline_defs.work.handler import Item

# Fewer than the queue allows: the site is read again tomorrow, and its other files wait.
_MAX_RETRIES = 2

_REFUSALS = {
    Failure.BLOCKED: CatalogOutcome.BLOCKED,
    Failure.DISALLOWED: CatalogOutcome.DISALLOWED,
    Failure.NO_SUCH_HOST: CatalogOutcome.UNREACHABLE,
    Failure.UNREACHABLE: CatalogOutcome.UNREACHABLE,
    Failure.TIMED_OUT: CatalogOutcome.UNREACHABLE,
    Failure.SERVER_ERROR: CatalogOutcome.UNREACHABLE,
    Failure.REFUSED_ADDRESS: CatalogOutcome.UNREACHABLE,
}


def deserves_retry(error: FetchError, item: Item) -> bool:
    return error.transient and item.earlier_attempts < _MAX_RETRIES


def refusal_of(error: FetchError) -> CatalogOutcome | None:
    """None if the site did answer, though with nothing of use."""
    return _REFUSALS.get(error.kind)
