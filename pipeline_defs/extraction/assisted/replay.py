"""Learns a recipe from a good answer, and reads later pages with it."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from pipeline_defs.extraction.assisted import claims
from pipeline_defs.extraction.assisted.recipe import (
    HEADING_MARK,
    LABEL_MARK,
    Entry,
    Meaning,
    Recipe,
)
from pipeline_defs.extraction.assisted.scene import Scene, scene_of
from pipeline_defs.extraction.assisted.slots import Sighting, sightings, slot_of, surroundings
from pipeline_defs.extraction.assisted.verify import Placed, evidence_of, place_offers, territory_of
from pipeline_defs.extraction.assisted.volatile import digest
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Method, Offer

_MAX_COUNT_IN_KEY = 12


def template_key(document: Document) -> str:
    """Equal for those pages of a site that set as many prices in the same kinds of place.

    It only says which recipe is worth trying: the recipe itself decides whether it fits.
    """
    scene = scene_of(document)
    shown = [price for price in scene.prices if price.is_money and not price.box.hidden]
    places = Counter((scene.path_of(price.box), price.is_former) for price in shown)
    terms = {str(scene.terms_of(price)) for price in shown[:_MAX_COUNT_IN_KEY]}
    counts = sorted((place, min(count, _MAX_COUNT_IN_KEY)) for place, count in places.items())
    heading = scene.path_of(scene.heading.box) if scene.heading else ""
    site = document.address.netloc.lower().removeprefix("www.")
    return digest([site, heading, counts, sorted(terms)])


def learn_recipe(document: Document, offers: Sequence[Offer]) -> Recipe | None:
    """A recipe that gives exactly these verified offers on this page, if there is one."""
    scene = scene_of(document)
    placed = place_offers(document, offers)
    if not placed or len(placed) != len(offers):
        return None
    for in_cards in (True, False):
        slots = tuple(dict.fromkeys(slot_of(scene, p.price, p.label, in_cards) for p in placed))
        found = sightings(scene, slots)
        if not found or not _names_are_sound(placed, found):
            continue
        meanings = {place.price: _meaning(scene, place) for place in placed}
        recipe = Recipe(
            source=_source(document),
            slots=slots,
            entries=tuple(
                Entry(slot=s.slot, label=s.name, repeat=s.repeat, meaning=meanings.get(s.price))
                for s in found
            ),
            surroundings=surroundings(scene, found),
        )
        if _essence(replay_recipe(document, recipe) or ()) == _essence(offers):
            return recipe
    return None


def replay_recipe(
    document: Document, recipe: Recipe, names: Collection[str | None] | None = None
) -> tuple[Offer, ...] | None:
    """The page's offers, or None if the recipe no longer fits and the model must be asked.

    On the page that it was learned on, the names must be the same. Any other page supplies its
    own, which must be `names` if the caller knows what that page offered before.
    """
    scene = scene_of(document)
    found = sightings(scene, recipe.slots)
    if not found or surroundings(scene, found) != recipe.surroundings:
        return None
    meanings = _by_label(recipe, found)
    if meanings is None and _source(document) != recipe.source:
        meanings = _by_slot(recipe, found)
    if meanings is None:
        return None
    meant = [(s, meaning) for s, meaning in zip(found, meanings, strict=True) if meaning]
    codes = claims.codes_on_page(scene)
    read = [_offer(scene, s, meaning, [other for other, _ in meant], codes) for s, meaning in meant]
    offers = tuple(offer for offer in read if offer)
    if len(offers) < len(read) or (names is not None and {o.name for o in offers} != set(names)):
        return None
    return offers or None


def _names_are_sound(placed: list[Placed], found: list[Sighting]) -> bool:
    """A route that gives one name to many prices tells them apart by position alone."""
    label_of = {sighting.price: sighting.name for sighting in found}
    if any(label_of.get(p.price) != (p.label.text if p.label else "") for p in placed):
        return False
    offered = {place.price for place in placed}
    listed = {place.list_price for place in placed}
    repeated = {(s.slot, s.name) for s in found if s.repeat}
    for key in repeated:
        twins = [s.price for s in found if (s.slot, s.name) == key and s.price not in listed]
        if not offered.isdisjoint(twins) and len({price.amount for price in twins}) > 1:
            return False
    return True


def _by_label(recipe: Recipe, found: list[Sighting]) -> list[Meaning | None] | None:
    known = {(entry.slot, entry.label, entry.repeat): entry.meaning for entry in recipe.entries}
    keys = [(sighting.slot, sighting.name, sighting.repeat) for sighting in found]
    return [known[key] for key in keys] if set(keys) == set(known) else None


def _by_slot(recipe: Recipe, found: list[Sighting]) -> list[Meaning | None] | None:
    """Other names will do only where a slot meant the same whatever name stood in it."""
    known: dict[tuple[int, int], Meaning | None] = {}
    for entry in recipe.entries:
        if known.setdefault((entry.slot, entry.repeat), entry.meaning) != entry.meaning:
            return None
    keys = [(sighting.slot, sighting.repeat) for sighting in found]
    if Counter(keys) != Counter((entry.slot, entry.repeat) for entry in recipe.entries):
        return None
    return [known[key] for key in keys]


def _meaning(scene: Scene, placed: Placed) -> Meaning:
    offer, name = placed.offer, placed.offer.name
    if name and placed.label:
        name = name.replace(placed.label.text, LABEL_MARK, 1)
        if scene.heading and name != LABEL_MARK:
            name = name.replace(scene.heading.text, HEADING_MARK, 1)
    around = claims.neighbours(scene, placed.price)
    return Meaning(
        name=name,
        currency=offer.currency,
        period=offer.period,
        billed=offer.billed,
        per_seat=offer.per_seat,
        unit=offer.unit,
        starting_at=offer.starting_at,
        list_neighbour=around.index(placed.list_price) if placed.list_price else None,
    )


def _offer(
    scene: Scene, sighting: Sighting, meaning: Meaning, everyone: list[Sighting], codes: set[str]
) -> Offer | None:
    """None unless the page bears the meaning out today, as it did when the model gave it."""
    price = sighting.price
    heading = scene.heading.text[:200] if scene.heading else ""
    name = meaning.name
    name = name and name.replace(HEADING_MARK, heading).replace(LABEL_MARK, sighting.name)
    territory = territory_of(price, sighting.label, [other.label for other in everyone])
    offer = Offer(
        name=name,
        amount=price.amount,
        currency=meaning.currency,
        period=meaning.period,
        billed=meaning.billed,
        per_seat=meaning.per_seat,
        unit=meaning.unit,
        starting_at=meaning.starting_at,
        availability=scene.availability(price, territory),
        method=Method.RECIPE,
        evidence=evidence_of(price, name),
    )
    terms = claims.borne_out_terms(scene, price, offer, territory)
    stated = (terms.period, terms.billed, terms.per_seat, terms.unit, terms.starting_at)
    if stated != (offer.period, offer.billed, offer.per_seat, offer.unit, offer.starting_at):
        return None
    if claims.borne_out_currency(price, meaning.currency, codes) != meaning.currency:
        return None
    if meaning.list_neighbour is None:
        return offer
    higher = claims.neighbours(scene, price)[meaning.list_neighbour :][:1]
    if not higher or (higher[0].amount or 0) <= (price.amount or 0):
        return None
    return replace(offer, list_amount=higher[0].amount)


def _source(document: Document) -> str:
    return digest([document.address.geturl() or document.title])


def _essence(offers: Sequence[Offer]) -> Counter[Offer]:
    return Counter(replace(offer, method=Method.RECIPE, evidence="") for offer in offers)
