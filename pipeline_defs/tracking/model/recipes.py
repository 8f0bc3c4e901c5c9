"""Stores and replays recipes, which read a page as the model did without asking it again.

A recipe is learned from one answer, and shared among the site's pages of the same template.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from pydantic import TypeAdapter, ValidationError

from pipeline_defs.db import bulk
from pipeline_defs.db.tables.tracking import check_states, page_recipes
from pipeline_defs.extraction.assisted.fingerprint import fingerprint
from pipeline_defs.extraction.assisted.recipe import Recipe, replay_recipe
from pipeline_defs.extraction.assisted.upgrade import RecipeV1, replay_v1
from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.tracking.model.answers import Answer

_MAX_TRIED = 6
_row, _state = page_recipes.c, check_states.c
# The item whose recipe gave a page's last answer.
_RECIPE_OWNER = _state.answer["recipe_of"].as_string().cast(sa.BigInteger)
_RECIPE: TypeAdapter[Recipe | RecipeV1] = TypeAdapter(Recipe | RecipeV1)


@dataclass(frozen=True, slots=True)
class StoredRecipe:
    """The recipe learned from one item's answer. None if the answer gave none."""

    item_id: int
    recipe: Recipe | RecipeV1 | None


def opened(stored: object) -> Recipe | RecipeV1 | None:
    """None for a damaged recipe, or one of a later version: the model is then asked again."""
    try:
        return _RECIPE.validate_python(stored)
    except ValidationError:
        return None


def recipes_for(conn: sa.Connection, item_id: int, template: str) -> list[StoredRecipe]:
    """The recipes to try: the page's own, the one that last read it, and its template's newest."""
    is_own = _row.item_id == item_id
    is_last = (
        _row.item_id == sa.select(_RECIPE_OWNER).where(_state.item_id == item_id).scalar_subquery()
    )
    rows = conn.execute(
        sa.select(_row.item_id, _row.recipe)
        .where(is_own | is_last | (_row.template == template))
        .order_by(is_own.desc(), _row.recipe.is_(None), _row.learned_at.desc(), _row.item_id)
        .limit(_MAX_TRIED)
    )
    return [StoredRecipe(row.item_id, opened(row.recipe)) for row in rows]


def replay(
    document: Document, kind: Kind, last: Answer | None, candidates: Iterable[StoredRecipe]
) -> Iterator[Answer]:
    """The answer of each recipe that fits. A page that renames an offer fits none."""
    before = last.offers if last and not last.flawed_tries else ()
    for stored in candidates:
        offers = None
        if isinstance(stored.recipe, Recipe):
            offers = replay_recipe(document, stored.recipe, {offer.name for offer in before})
        elif stored.recipe:
            offers = replay_v1(document, stored.recipe, before, kind)
        if offers:
            yield Answer(fingerprint=fingerprint(document), offers=offers, recipe_of=stored.item_id)


def save(conn: sa.Connection, stored: StoredRecipe, template: str, now: datetime) -> None:
    recipe = stored.recipe.model_dump(mode="json") if stored.recipe else None
    values = {"template": template, "recipe": recipe, "learned_at": now}
    bulk.upsert(conn, page_recipes, item_id=stored.item_id, **values)


def forget(conn: sa.Connection, item_id: int) -> None:
    """Drops the recipes behind the item's answer, and every answer that they gave."""
    owners = [
        item_id,
        *filter(None, conn.scalars(sa.select(_RECIPE_OWNER).where(_state.item_id == item_id))),
    ]
    if conn.execute(page_recipes.delete().where(_row.item_id.in_(owners))).rowcount:
        forgotten = dict.fromkeys(("answer", "etag", "last_modified"), sa.null())
        conn.execute(check_states.update().where(_RECIPE_OWNER.in_(owners)).values(forgotten))
