"""Searches Google's Places API (New) for a company's website.

All runs together make at most PLACES_MONTHLY_LIMIT searches a month. Google's terms allow storing
only a place's id, so callers must not store `website`.
"""

from http import HTTPStatus
from typing import Self

import aiohttp
import sqlalchemy as sa
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.config.settings import Settings
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.web import places_usage
from pipeline_defs.runtime.logs import get_logger

log = get_logger(__name__)

_BASE_URL = "https://places.googleapis.com"
_FIELDS = "places.id,places.websiteUri"
_PAGE_SIZE = 5
_TIMEOUT_SECS = 20
_BILLING_ZONE = "America/Los_Angeles"
_CHECK_KEY = "Check GOOGLE_MAPS_API_KEY, and that its project has billing and Places API (New)."


class GooglePlace(BaseModel):
    id: str
    website: str = Field(default="", alias="websiteUri")


class PlacesError(Exception):
    """The message is a sentence for the user. A `transient` failure is worth a retry."""

    def __init__(self, reason: str, *, transient: bool) -> None:
        super().__init__(reason)
        self.transient = transient


class _Results(BaseModel):
    places: list[GooglePlace] = []


def is_places_on(settings: Settings) -> bool:
    is_offline = settings.offline and not settings.places_base_url
    has_budget = settings.places_monthly_limit > 0
    return settings.google_maps_api_key is not None and has_budget and not is_offline


def _count_search(conn: sa.Connection, limit: int) -> bool:
    """Counts one more search in this month, by Postgres's clock. False if the limit is reached."""
    month = sa.func.to_char(sa.func.timezone(_BILLING_ZONE, sa.func.now()), "YYYY-MM")
    searches = places_usage.c.searches
    counted = (
        insert(places_usage)
        .values(month=month, searches=1)
        .on_conflict_do_update(
            index_elements=["month"], set_={"searches": searches + 1}, where=searches < limit
        )
    )
    return conn.scalar(counted.returning(searches)) is not None


class PlacesClient:
    """Use it as `async with places:`. A permanent failure disables it until the block ends."""

    def __init__(self, settings: Settings, db: Database) -> None:
        self._db = db
        self._limit = settings.places_monthly_limit
        self._key = settings.google_maps_api_key
        self._url = f"{settings.places_base_url or _BASE_URL}/v1/places:searchText"
        self.is_available = is_places_on(settings)

    async def __aenter__(self) -> Self:
        timeout = aiohttp.ClientTimeout(total=_TIMEOUT_SECS)
        self._session = aiohttp.ClientSession(timeout=timeout, trust_env=True)
        self._disabled_reason: str | None = None
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def search(self, name: str) -> list[GooglePlace]:
        """The places that match the name and have a website. They may be other companies."""
        if self._disabled_reason:
            raise PlacesError(self._disabled_reason, transient=False)
        # Counted before it is sent: a search whose reply is lost may still be billed.
        if not await self._db.atransact(_count_search, self._limit):
            raise self._disable(
                f"Places was not asked: this month's {self._limit:,} searches are used up. "
                "PLACES_MONTHLY_LIMIT allows more, which Google may bill."
            )
        status, body = await self._post(name)
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise PlacesError(f"Places is unavailable (HTTP {status}).", transient=True)
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise self._disable("The quota of the Places API is used up.")
        if status != HTTPStatus.OK:
            raise self._disable(f"Places refused the search (HTTP {status}). {_CHECK_KEY}")
        try:
            found = _Results.model_validate_json(body).places
        except ValidationError:
            raise PlacesError("Places sent a reply that cannot be read.", transient=True) from None
        return [place for place in found if place.website]

    async def _post(self, name: str) -> tuple[int, bytes]:
        assert self._key, "callers check is_available"
        headers = {"X-Goog-Api-Key": self._key.get_secret_value(), "X-Goog-FieldMask": _FIELDS}
        # Software firms often have no premises, and are left out unless asked for.
        query = {
            "textQuery": name,
            "pageSize": _PAGE_SIZE,
            "includePureServiceAreaBusinesses": True,
        }
        try:
            async with self._session.post(
                self._url, json=query, headers=headers, allow_redirects=False
            ) as reply:
                return reply.status, await reply.read()
        except (aiohttp.ClientError, OSError, ValueError):
            raise PlacesError("Places could not be reached.", transient=True) from None

    def _disable(self, reason: str) -> PlacesError:
        if not self._disabled_reason:
            log.warning("Places is disabled for this run", reason=reason)
        self._disabled_reason = reason
        return PlacesError(reason, transient=False)
