"""Stores a person's reading of a page as a check, and teaches later checks to read it so."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Any, Self

import sqlalchemy as sa
from pydantic import BaseModel, TypeAdapter

from pipeline_defs.db.tables.catalog import CheckOutcome, tracked_items
from pipeline_defs.db.tables.tracking import check_states, checks, corrections, page_versions
from pipeline_defs.extraction.assisted.grounding import Grounder, ground
from pipeline_defs.extraction.assisted.recipe import Recipe, learn_recipe, replay_recipe
from pipeline_defs.extraction.document import Document, parse_page
from pipeline_defs.extraction.offers import Method, Offer, Reading
from pipeline_defs.extraction.pricing.prices import prices_of
from pipeline_defs.tracking.checks import Check, outcome_of
from pipeline_defs.tracking.history.comparison import Comparison
from pipeline_defs.tracking.history.edits import Edits
from pipeline_defs.tracking.history.identity import name_key
from pipeline_defs.tracking.history.known import KnownOffer
from pipeline_defs.tracking.model.answers import with_markup
from pipeline_defs.tracking.pages import TrackedPage, load_page
from pipeline_defs.tracking.recording import record
from pipeline_defs.tracking.versions import PageVersion, unpacked

_LINES_TO_A_NAME = 4
_MAX_PLACES_TRIED = 10
_check, _item, _state = checks.c, tracked_items.c, check_states.c
_OFFERS = TypeAdapter(tuple[Offer, ...])
_ITEM_BEFORE = ("outcome", "reason", "last_priced_at", "days_without_price")
_STATE_BEFORE = ("best_reading", "read_digest", "read_by")
_PLAIN = TypeAdapter(dict[str, Any])


class Taught(BaseModel):
    """How to read a corrected page (`check_states.taught`). It uses the page's own offer names."""

    # The version that it was taught on, and the offers of that version.
    digest: str
    offers: tuple[Offer, ...]
    recipe: Recipe | None
    # Current offers whose amount that version does not show. They get no new snapshot.
    unshown: tuple[Offer, ...]

    def read(self, version: PageVersion, reading: Reading) -> tuple[Offer, ...]:
        """The page's offers, or none if it has changed beyond what was taught."""
        if version.digest == self.digest:
            return self.offers
        if self.recipe and (offers := replay_recipe(version.documents[-1], self.recipe)):
            offers = with_markup(reading, offers)
            return tuple(self._with_features(each, version, reading) for each in offers)
        return reading.offers if _prices(reading.offers) == _prices(self.offers) else ()

    def _with_features(self, offer: Offer, version: PageVersion, reading: Reading) -> Offer:
        """Adds the features that our reader finds today, or else the taught ones that remain."""
        read, taught = (
            next((each.includes for each in side if name_key(each) == name_key(offer)), ())
            for side in (reading.offers, self.offers)
        )
        return replace(offer, includes=read or tuple(filter(version.writes, taught)))


def teach(version: PageVersion, version_id: int | None, current: Sequence[KnownOffer]) -> Taught:
    document = version.documents[-1]
    grounder = Grounder(document, (each.offer.name for each in current))
    shown = tuple(
        each.offer
        for each in current
        if each.offer.method is not Method.TYPED
        and ((version_id and each.version_id == version_id) or grounder.check(each.offer))
    )
    return Taught(
        digest=version.digest,
        offers=shown,
        # Without features, or an edit of one would make the recipe stop fitting.
        recipe=learn_recipe(document, [replace(each, includes=()) for each in shown]),
        unshown=tuple(each.offer for each in current if each.offer not in shown),
    )


def locate(document: Document, typed: Offer, others: Sequence[Offer]) -> Offer:
    """The offer as the page states it, under the page's own name. Else as typed, and marked so."""
    taken = {place.price for each in ground(document, others) for place in each.places}
    for name in dict.fromkeys((typed.name, *_names_near(document, typed.amount))):
        claim = replace(typed, name=name, method=Method.RECIPE, evidence="")
        found = Grounder(document, (name, *(each.name for each in others))).check(claim)
        if found and (name == typed.name or found.places[0].price not in taken):
            return replace(found.offer, sku=typed.sku)
    evidence = "Typed by a person. The page does not show it."
    return replace(typed, method=Method.TYPED, evidence=evidence, list_amount=None)


def _names_near(document: Document, amount: Decimal | None) -> Iterator[str]:
    """What the page may call an offer that a person calls something else."""
    page, prices = document.page, prices_of(document)
    places = [each for each in prices.candidates if each.amount == amount and not each.is_struck]
    for price in places[:_MAX_PLACES_TRIED]:
        before = page.before(price.line, _LINES_TO_A_NAME)
        lines = [x for x in before if x.index not in prices.written]
        lines.sort(key=lambda line: not line.heading_level)
        names = [price.before, *(x.text for x in (*lines, *page.headings_before(price.line, 1)))]
        yield from filter(None, (name.strip(" :-–—") for name in names))


def _prices(offers: Sequence[Offer]) -> set[object]:
    return {(name_key(offer), offer.amount, offer.currency) for offer in offers}


@dataclass(frozen=True, slots=True)
class LastSeen:
    """An item, with its page as a check last saw it. A page that none could see is blank."""

    page: TrackedPage
    version: PageVersion
    version_id: int | None = None
    digest: str | None = None
    seen_at: datetime | None = None

    @classmethod
    def load(cls, conn: sa.Connection, item_id: int) -> Self:
        kept = page_versions.c
        query = (
            sa.select(_check.checked_at, *kept["id", "digest", "url", "packed_html"])
            .join_from(checks, page_versions)
            .where(_check.item_id == item_id)
        )
        row = conn.execute(query.order_by(_check.id.desc()).limit(1)).first()
        page = load_page(conn, item_id)
        if row is None:
            return cls(page, PageVersion(parse_page("", page.url)))
        version = PageVersion(*(unpacked(html, row.url) for html in row.packed_html))
        return cls(page, version, row.id, row.digest, row.checked_at)

    @property
    def doubtful_offers(self) -> tuple[Offer, ...]:
        return _OFFERS.validate_python((self.page.state.best_reading or {}).get("offers", ()))

    def edits(self, seen: Sequence[Offer]) -> Edits:
        return Edits(self.page, self.version, seen)


def item_before(conn: sa.Connection, item_id: int) -> dict[str, Any]:
    """The values that a person's reading overwrites, so that an undo can restore them."""
    query = sa.select(*_item[*_ITEM_BEFORE], *_state[*_STATE_BEFORE])
    query = query.join_from(tracked_items, check_states).where(_item.id == item_id)
    return dict(_PLAIN.dump_python(dict(conn.execute(query).mappings().one()), mode="json"))


def store_reading(
    conn: sa.Connection, seen: LastSeen, comparison: Comparison, correction_id: int, now: datetime
) -> None:
    """Stores a person's reading as a check, dated as the version that they read."""
    page, checked_at = load_page(conn, seen.page.id), seen.seen_at or now
    known = {each.id: each for each in page.offers}
    entries = [replace(e, known=e.known and known[e.known.id]) for e in comparison.entries]
    state = replace(page.state, revision=page.state.revision + 1, best_reading=None)
    state = replace(state, read_digest=seen.digest, read_by="person")
    check = Check(
        page=replace(page, state=state, last_priced_at=checked_at, days_without_price=0),
        checked_at=checked_at,
        outcome=CheckOutcome(outcome_of([*page.current_offers, *(e.offer for e in entries)])),
        comparison=replace(comparison, entries=entries),
        version_digest=seen.digest,
        correction_id=correction_id,
    )
    record(conn, [check])


def put_back(conn: sa.Connection, item_id: int, correction_id: int, before: dict[str, Any]) -> None:
    """Returns the item to what an undone correction found, unless it was checked since."""
    latest = (
        sa.select(_check.correction_id)
        .outerjoin_from(checks, corrections)
        .where(_check.item_id == item_id)
        .where(corrections.c.undone_at.is_(None) | (corrections.c.id == correction_id))
    )
    if conn.scalar(latest.order_by(_check.id.desc()).limit(1)) == correction_id:
        item = {name: before[name] for name in _ITEM_BEFORE}
        state = {
            name: sa.null() if before[name] is None else before[name] for name in _STATE_BEFORE
        }
        conn.execute(tracked_items.update().where(_item.id == item_id).values(item))
        conn.execute(check_states.update().where(_state.item_id == item_id).values(state))


def reteach(conn: sa.Connection, item_id: int) -> None:
    """Rebuilds `check_states.taught` from the current offers, or clears it if all was undone."""
    is_ours = (corrections.c.item_id == item_id) & corrections.c.undone_at.is_(None)
    taught: object = sa.null()
    if conn.scalar(
        sa.select(sa.exists().where(is_ours, corrections.c.details.has_key("item_before")))
    ):
        seen = LastSeen.load(conn, item_id)
        current = [each for each in seen.page.offers if each.is_current]
        taught = teach(seen.version, seen.version_id, current).model_dump(mode="json")
    conn.execute(check_states.update().where(_state.item_id == item_id).values(taught=taught))
