"""Text search in Google's Places API (New).

Google lets a place's id be kept, and nothing else of it. Callers must not store `website`.
"""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Self

import aiohttp
from pydantic import BaseModel, Field, ValidationError

from pipeline_defs.logs import get_logger
from pipeline_defs.settings import Settings

log = get_logger(__name__)

_BASE_URL = "https://places.googleapis.com"
_FIELDS = "places.id,places.websiteUri"
_PAGE_SIZE = 5
_TIMEOUT_SECS = 20
_CHECK_KEY = "Check GOOGLE_MAPS_API_KEY, and that its project has billing and Places API (New)."


@dataclass(frozen=True)
class Place:
    id: str
    website: str


class PlacesError(Exception):
    """The message is a sentence for the user. A `passing` fault is worth a retry."""

    def __init__(self, reason: str, *, passing: bool) -> None:
        super().__init__(reason)
        self.passing = passing


class _Found(BaseModel):
    id: str
    website: str | None = Field(default=None, alias="websiteUri")


class _Results(BaseModel):
    places: list[_Found] = []


def is_places_on(settings: Settings) -> bool:
    is_cut_off = settings.offline and not settings.places_base_url
    return settings.google_maps_api_key is not None and not is_cut_off


class PlacesClient:
    """Use it as `async with places:`. After a refusal it asks no more until entered again."""

    def __init__(self, settings: Settings) -> None:
        self._key = settings.google_maps_api_key
        self._url = f"{settings.places_base_url or _BASE_URL}/v1/places:searchText"
        self.is_available = is_places_on(settings)

    async def __aenter__(self) -> Self:
        timeout = aiohttp.ClientTimeout(total=_TIMEOUT_SECS)
        self._session = aiohttp.ClientSession(timeout=timeout, trust_env=True)
        self._refusal: str | None = None
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def search(self, name: str) -> list[Place]:
        """The places with a website that Google finds for the name, which may be anyone's."""
        if self._refusal:
            raise PlacesError(self._refusal, passing=False)
        status, body = await self._post(name)
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise PlacesError(f"Places is unavailable (HTTP {status}).", passing=True)
        if status != HTTPStatus.OK:
            raise self._refused(status)
        try:
            found = _Results.model_validate_json(body).places
        except ValidationError:
            raise PlacesError("Places sent a reply that cannot be read.", passing=True) from None
        return [Place(place.id, place.website) for place in found if place.website]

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
            raise PlacesError("Places could not be reached.", passing=True) from None

    def _refused(self, status: int) -> PlacesError:
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            reason = "The quota of the Places API is spent."
        else:
            reason = f"Places refused the search (HTTP {status}). {_CHECK_KEY}"
        if not self._refusal:
            log.warning("Places is left out of this run", reason=reason)
        self._refusal = reason
        return PlacesError(reason, passing=False)
