"""Wikidata's SPARQL endpoint on loopback, for the one query that Pricetrail sends."""

import json
import re
from urllib.parse import parse_qs, urlsplit

from pipeline_defs.links.sites import site_of
from testkit.stand_ins.sites import Reply, Site

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_VALUES = re.compile(rf"VALUES \?slug {{((?:\s*{_STRING})*)\s*}}\s*\?\w+ wdt:P4264 \?slug")


class WikidataStandIn:
    def __init__(self):
        self.websites = {}  # By LinkedIn slug.
        self.asked = []  # The slugs of each query.
        self.user_agents = []
        self.scripted = []
        self._site = Site()
        self._site.serve("/sparql", self._answer)
        self.site = site_of(self._site.origin)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._site.close()

    def configure(self, settings):
        """Offline turns the source off, so the tests' own resolver and guard must do."""
        changes = {"wikidata_base_url": self._site.origin, "offline": False}
        return settings.model_copy(update=changes)

    def _answer(self, request):
        [query] = parse_qs(urlsplit(request.path).query)["query"]
        values = _VALUES.search(query)
        if not values or "wdt:P856 ?website" not in query:
            return Reply(400, "MalformedQueryException")
        slugs = [json.loads(text) for text in re.findall(_STRING, values[1])]
        self.asked.append(slugs)
        self.user_agents.append(request.headers["user-agent"])
        if self.scripted:
            return self.scripted.pop(0)
        if request.headers["accept"] != "application/sparql-results+json":
            return Reply(200, "<sparql/>")  # XML is the default.
        bindings = [
            {
                "slug": {"type": "literal", "value": slug},
                "website": {"type": "uri", "value": self.websites[slug]},
            }
            for slug in slugs
            if slug in self.websites
        ]
        results = {"head": {"vars": ["slug", "website"]}, "results": {"bindings": bindings}}
        return Reply(200, json.dumps(results), content_type="application/sparql-results+json")
