"""Pricing pages of any size, in the shapes that could make a reader slow or break it."""

from collections.abc import Callable
from decimal import Decimal

from pipeline_defs.extraction.assisted.fingerprint import fingerprint
from pipeline_defs.extraction.assisted.grounding import grounded_offers
from pipeline_defs.extraction.assisted.outline import outline_of
from pipeline_defs.extraction.assisted.recipe import learn_recipe, template_key
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import Method, Offer
from pipeline_defs.extraction.reader import read_page


def _repeat(piece: str, before: str = "") -> Callable[[int], str]:
    return lambda size: before + "".join(piece.format(n + 1) for n in range(size))


SHAPES: dict[str, Callable[[int], str]] = {
    "cards": _repeat("<div><h3>Plan {0}</h3><p>${0}/mo</p></div>"),
    "cards of one name": _repeat("<div><h3>Plan 1</h3><p>${0}/mo</p></div>"),
    "sections": _repeat("<h2>Rates {0}</h2><div><h3>Plan 1</h3><p>${0}/mo</p></div>"),
    "bare prices": _repeat("<p>${0}</p>", "<h3>Plan 1</h3>"),
    "one row of prices": _repeat("Plan {0} is ${0} or ", "<p>"),
    "one row of spans": _repeat("<a><b>Plan {0}</b><i>$1</i></a>", "<p>"),
    "long table": _repeat("<tr><td>Plan {0}<td>${0}<td>$1", "<table><tr><th><th>A<th>B"),
    "wide table": _repeat("<td>${0}", "<table><tr>"),
    "nested": _repeat("<div><h3>Plan {0}</h3>${0}"),
    "nested and hidden": _repeat("<div hidden>Plan {0} ${0}"),
    "switches": _repeat("<div><b>Monthly</b><b>Annual</b></div><p>Plan {0} ${0}/mo</p>"),
    "quotes": _repeat("<div><h3>Pro {0}</h3><p>Contact us</p></div>"),
    "long words": lambda size: "<p>Plan 1 $1 " + "a1" * size * 50 + " billed" * size * 10,
    "long figures": lambda size: "<p>Plan 1 $1 " + "1 " * size * 20 + ":" * size * 50,
}


def read_every_way(html: str) -> None:
    document = parse_page(html, "https://acme.example/pricing")
    read_page(document)
    outline_of(document)
    fingerprint(document)
    template_key(document)
    answer = [Offer(name="Plan 1", amount=Decimal(1), method=Method.MODEL, evidence="$1")]
    learn_recipe(document, grounded_offers(document, answer))
