"""The recipes that the model's answers taught, shared among a site's pages of one template."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from pipeline_defs.db.tables.tracking import check_states, page_recipes
from pipeline_defs.extraction.assisted.recipe import Recipe
from pipeline_defs.extraction.assisted.replay import replay_recipe
from pipeline_defs.tracking.answers import Answer
from pipeline_defs.tracking.findings import Look

_MAX_TRIED = 6
_row = page_recipes.c


@dataclass(frozen=True, slots=True)
class Lesson:
    """What asking about one page taught."""

    item_id: int
    recipe: Recipe | None


def lessons_for(conn: sa.Connection, item_id: int, template: str) -> list[Lesson]:
    """The page's own first, and then the newest of its template."""
    is_own = _row.item_id == item_id
    rows = conn.execute(
        sa.select(_row.item_id, _row.recipe)
        .where(is_own | (_row.template == template))
        .order_by(is_own.desc(), _row.recipe.is_(None), _row.learned_at.desc(), _row.item_id)
        .limit(_MAX_TRIED)
    )
    return [Lesson(row.item_id, Recipe.from_json(row.recipe)) for row in rows]


def replay(look: Look, fingerprint: str, lessons: Iterable[Lesson]) -> Answer | None:
    """The answer of the first recipe that fits. A page that renames an offer fits none."""
    last = look.last_answer
    is_whole = last is not None and last.offers and not last.flawed_tries
    names = {offer.name for offer in last.offers} if last and is_whole else None
    for lesson in lessons:
        offers = replay_recipe(look.document, lesson.recipe, names) if lesson.recipe else None
        if offers and not look.repeats_a_mistake(offers):
            return Answer(fingerprint=fingerprint, offers=offers, recipe_of=lesson.item_id)
    return None


def save(conn: sa.Connection, lesson: Lesson, template: str, now: datetime) -> None:
    recipe = lesson.recipe.to_json() if lesson.recipe else None
    values = {"template": template, "recipe": recipe, "learned_at": now}
    statement = insert(page_recipes).values(item_id=lesson.item_id, **values)
    conn.execute(statement.on_conflict_do_update(index_elements=["item_id"], set_=values))


def forget(conn: sa.Connection, item_id: int) -> None:
    """Drops the recipes behind the item's answer, and every answer that they gave."""
    state = check_states.c
    teacher = state.answer["recipe_of"].as_string().cast(sa.BigInteger)
    teachers = [
        item_id,
        *filter(None, conn.scalars(sa.select(teacher).where(state.item_id == item_id))),
    ]
    if conn.execute(page_recipes.delete().where(_row.item_id.in_(teachers))).rowcount:
        forgotten = dict.fromkeys(("answer", "etag", "last_modified"), sa.null())
        conn.execute(check_states.update().where(teacher.in_(teachers)).values(forgotten))
