"""Learns where a page's offers are (a recipe), so that later versions are read without Gemini.

A recipe holds no amount. It fits a page only while it accounts for every amount on it, as an offer
or as something that the original answer left out. A path identifies a place in the page's template
(`PageContext.path_of`). A setting is a digest of what the page says about an amount.
"""

from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, ConfigDict

from pipeline_defs.extraction.assisted.fingerprint import (
    PageContext,
    billing_notes,
    context_of,
    digest,
    mask_volatile,
)
from pipeline_defs.extraction.assisted.grounding import Occurrence, ground, grounded_offers
from pipeline_defs.extraction.assisted.naming import NameSpan
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.lines import LINE_INDEX, Line
from pipeline_defs.extraction.offers import Method, Offer
from pipeline_defs.extraction.pricing.candidates import Candidate
from pipeline_defs.extraction.pricing.switches import clicked_term, panel_term
from pipeline_defs.extraction.text import tidy

_REACH = 120


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Route(_Stored):
    """How to find an amount's name: a number of steps among the lines that have one path."""

    path: str
    steps: int
    # The characters between the name and the start and end of its line, or the nearest amounts.
    margins: tuple[int, int]
    # Which of the stretches between the line's amounts has the name.
    stretch: int
    # A digest of the rest of that stretch.
    frame: str
    text: str


class RecipeSlot(_Stored):
    """A place for an amount. One with no offer was left out by the answer."""

    setting: str
    route: Route | None = None
    # Without its amount.
    offer: Offer | None = None


class Recipe(_Stored):
    version: Literal[2] = 2
    # A digest of the address of the page that it was learned on.
    source: str
    # The paths at which offers stand, and every amount at one of those, in the page's order.
    paths: tuple[str, ...]
    slots: tuple[RecipeSlot, ...]
    # The settings of the amounts elsewhere.
    others: tuple[str, ...]
    # The paths of the plans' features, and a digest of those and of the notes on billing.
    feature_paths: tuple[str, ...]
    notes: str
    offer_count: int


def template_key(document: Document) -> str:
    """A key that is equal for a site's pages that have their amounts at the same paths.

    It only says which recipe is worth trying: the recipe itself decides whether it fits.
    """
    context = context_of(document)
    site = document.address.netloc.lower().removeprefix("www.")
    money = [each for each in context.own if each.is_money]
    return digest([site, sorted({_setting(context, each, is_worded=False) for each in money})])


def learn_recipe(document: Document, offers: Sequence[Offer]) -> Recipe | None:
    """A recipe that gives these offers on this page, if the page supports them all."""
    context, found = context_of(document), ground(document, offers)
    if not found or len(found) < len(offers):
        return None
    # Of an amount that the page repeats, every copy is read, and they must go on agreeing.
    meant = {p.price: (p, each.offer) for each in found for p in each.places if each.offer.amount}
    meant |= {each.places[0].price: (each.places[0], each.offer) for each in found}
    paths = {context.path_of(price.box) for price in meant if price.amount is not None}
    slots = []
    for price in _at_paths(context, paths):
        place, offer = meant.pop(price, (Occurrence(price, []), None))
        route = _route(context, price, place.labels[0]) if place.labels else None
        blank = offer and replace(offer, amount=None, list_amount=None, evidence="")
        slots.append(
            RecipeSlot(setting=_setting_on(context, price, route), route=route, offer=blank)
        )
    # A tier with no price has no slot: it holds while its name stands, still without an amount.
    slots += [RecipeSlot(setting="", offer=offer) for _, offer in meant.values()]
    features = {text for each in found for text in each.offer.includes}
    feature_paths = {context.path_of(x.box) for x in context.page.lines if x.text in features}
    wanted = {each.offer for each in found}
    recipe = Recipe(
        source=_source(document),
        paths=tuple(sorted(paths)),
        slots=tuple(slots),
        others=tuple(sorted(_others(context, paths))),
        feature_paths=tuple(sorted(feature_paths)),
        notes=_notes(context, sorted(feature_paths)),
        offer_count=len(wanted),
    )
    if set(map(_comparable, replay_recipe(document, recipe) or ())) != set(
        map(_comparable, wanted)
    ):
        return None
    return recipe


def replay_recipe(
    document: Document, recipe: Recipe, names: Collection[str | None] | None = None
) -> tuple[Offer, ...] | None:
    """The page's offers, or None if the recipe no longer fits.

    On the page that it was learned on, the names must be the same. Any other page supplies its
    own, which must be `names` if the caller knows what that page offered before.
    """
    context = context_of(document)
    claims = _claims(context, recipe)
    if claims is None or not _others(context, recipe.paths).issubset(recipe.others):
        return None
    learned = {slot.offer.name for slot in recipe.slots if slot.offer}
    is_renamed = _source(document) == recipe.source and {c.name for c in claims} != learned
    if is_renamed or _notes(context, recipe.feature_paths) != recipe.notes:
        return None
    claims = list(dict.fromkeys(claims))
    offers = [replace(offer, method=Method.RECIPE) for offer in grounded_offers(document, claims)]
    has_other_names = names and {offer.name for offer in offers} != set(names)
    is_whole = len(offers) == len(claims) == recipe.offer_count
    return tuple(offers) if is_whole and not has_other_names else None


def _claims(context: PageContext, recipe: Recipe) -> list[Offer] | None:
    prices, slots = _at_paths(context, recipe.paths), [s for s in recipe.slots if s.setting]
    if len(prices) != len(slots):
        return None
    claims = []
    for price, slot in zip(prices, slots, strict=True):
        text = _follow(context, price, slot.route) if slot.route else ""
        if text is None or _setting_on(context, price, slot.route) != slot.setting:
            return None
        if slot.offer and slot.route and text != slot.route.text:
            if not _suits_any_name(slot, slots):
                return None
            claims.append(replace(slot.offer, name=text, amount=price.amount))
        elif slot.offer:
            claims.append(replace(slot.offer, amount=price.amount))
    return claims + [slot.offer for slot in recipe.slots if slot.offer and not slot.setting]


def _suits_any_name(slot: RecipeSlot, slots: list[RecipeSlot]) -> bool:
    """Whether a slot may take another name: all slots with its setting meant the same."""
    alike = [other for other in slots if other.setting == slot.setting]
    meanings = {
        other.offer and replace(other.offer, name=None, availability=None) for other in alike
    }
    return len(meanings) == 1 and all(
        s.route and s.offer and s.route.text == s.offer.name for s in alike
    )


def _at_paths(context: PageContext, paths: Collection[str]) -> list[Candidate]:
    return [each for each in context.candidates if context.path_of(each.box) in paths]


def _others(context: PageContext, paths: Collection[str]) -> set[str]:
    elsewhere = (each for each in context.own if context.path_of(each.box) not in paths)
    return {_setting(context, each, is_worded=True) for each in elsewhere}


def _setting_on(context: PageContext, price: Candidate, route: Route | None) -> str:
    """An amount's setting. Where its name is on the same line, the route checks the words."""
    is_own_line = route and not route.steps and route.path == context.path_of(price.line.box)
    return _setting(context, price, is_worded=not is_own_line)


def _setting(context: PageContext, price: Candidate, is_worded: bool) -> str:
    """A digest of all that the page says about an amount, except its digits and its name."""
    box = price.box
    form = (price.origin, price.symbol, price.currency, price.is_struck, box.hidden)
    terms = (context.prices.terms_of(price), clicked_term(box) or panel_term(box))
    words = f"{price.before}¤{price.after}" if is_worded else ""
    heading = next((x.text for x in context.page.headings[:3] if x.heading_level == 1), "\n")
    return digest([context.path_of(box), *form, *terms, mask_volatile(words.replace(heading, ""))])[
        :12
    ]


def _notes(context: PageContext, feature_paths: Sequence[str]) -> str:
    lines = (line for path in feature_paths for line in context.lines_by_path.get(path, ()))
    return digest(
        [billing_notes(context), *(mask_volatile(context.wording(line)) for line in lines)]
    )


def _route(context: PageContext, price: Candidate, label: NameSpan) -> Route:
    line, path = label.line, context.path_of(label.line.box)
    lines = context.lines_by_path[path]
    stretches = _stretches(context, line)
    stretch = max(0, sum(start <= label.start for start, _ in stretches) - 1)
    start, end = stretches[stretch]
    margins = (label.start - start, end - label.end)
    return Route(
        path=path,
        steps=_place_among(lines, line) - _place_among(lines, price.line),
        margins=margins,
        stretch=stretch,
        frame=_frame(context, line, label.start, label.end),
        text=tidy(label.text),
    )


def _follow(context: PageContext, price: Candidate, route: Route) -> str | None:
    lines = context.lines_by_path.get(route.path, [])
    place = _place_among(lines, price.line) + route.steps
    if not 0 <= place < len(lines):
        return None
    line = lines[place]
    for start, end in _stretches(context, line)[route.stretch :][:1]:
        start, end = start + route.margins[0], end - route.margins[1]
        if start < end and _frame(context, line, start, end) == route.frame:
            return tidy(line.text[start:end])
    return None


def _stretches(context: PageContext, line: Line) -> list[tuple[int, int]]:
    """The spans of a line before, between and after its amounts."""
    amounts = context.prices.written.get(line.index, [])
    starts, ends = [0, *(x.end for x in amounts)], [*(x.start for x in amounts), len(line.text)]
    return list(zip(starts, ends, strict=True))


def _frame(context: PageContext, line: Line, start: int, end: int) -> str:
    """A digest of the words on either side of a name."""
    before, after = context.wording(line, 0, start)[-_REACH:], context.wording(line, end)[:_REACH]
    return digest([mask_volatile(before), mask_volatile(after)])[:12]


def _place_among(lines: list[Line], line: Line) -> int:
    return bisect_left(lines, line.index, key=LINE_INDEX)


def _source(document: Document) -> str:
    return digest([document.address.geturl() or document.title])


def _comparable(offer: Offer) -> Offer:
    return replace(offer, method=Method.RECIPE, evidence="", list_amount=None)
