"""The text search of Google's Places API (New) on loopback."""

import json

from pydantic import SecretStr

from testkit.stand_ins.gemini import as_json, error
from testkit.stand_ins.sites import Site

KEY = "stand-in-maps-key"


class PlacesStandIn:
    """Answers a query with the places added under it, and only with the fields in the mask."""

    def __init__(self):
        self.queries = []
        self._places = {}
        self._scripted = []
        self._site = Site()
        self._site.serve("/v1/places:searchText", self._search)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._site.close()

    def configure(self, settings, key=KEY):
        changes = {"google_maps_api_key": SecretStr(key), "places_base_url": self._site.origin}
        return settings.model_copy(update=changes)

    def add(self, query, place_id, website=None, name="A business"):
        place = {"id": place_id, "displayName": {"text": name, "languageCode": "en"}}
        self._places.setdefault(query, []).append(
            place | ({"websiteUri": website} if website else {})
        )

    def script(self, *replies):
        self._scripted.extend(replies)

    def _search(self, request):
        query = json.loads(request.body)
        self.queries.append(query)
        mask = request.headers.get("x-goog-fieldmask")
        if request.headers.get("x-goog-api-key") != KEY:
            return error(400, "INVALID_ARGUMENT", "API key not valid.")
        if not mask or not 0 < query.get("pageSize", 20) <= 20:
            return error(400, "INVALID_ARGUMENT", "The field mask or the page size is wrong.")
        if self._scripted:
            return self._scripted.pop(0)
        places = [
            {name: value for name, value in place.items() if f"places.{name}" in mask.split(",")}
            for place in self._places.get(query["textQuery"], [])
        ]
        return as_json({"places": places} if places else {})
