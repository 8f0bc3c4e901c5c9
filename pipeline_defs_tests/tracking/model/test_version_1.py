"""The recipes and answers in `version_1.jsonl` were written by the release that had version 1."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from pipeline_defs.extraction.assisted.upgrade import replay_v1
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import Kind
from pipeline_defs.tracking.model.answers import Answer
from pipeline_defs.tracking.model.recipes import opened
from testkit.stand_ins.prose import prose
from testkit.stand_ins.templates import TEMPLATES

LINES = Path(__file__).with_name("version_1.jsonl").read_text(encoding="utf-8").splitlines()
STORED = {row["page"]: row for row in map(json.loads, LINES)}
PLANS = [("Alder", Decimal(10)), ("Birch", Decimal(20)), ("Cedar", Decimal(30))]
DEARER = [(name, amount + 1) for name, amount in PLANS]


def page(name, plans, more=()):
    template = TEMPLATES[name]
    return parse_page(template.page([*plans[: template.plans], *more], day=2))


def pairs(offers):
    return [(offer.name, offer.amount) for offer in offers]


@pytest.mark.parametrize("name", TEMPLATES)
def test_an_answer_holds_until_its_page_changes(name):
    answer = Answer.from_json(STORED[name]["answer"])
    renewed = answer.renewed(page(name, PLANS), Kind.PLAN)
    assert pairs(renewed.offers) == PLANS[: TEMPLATES[name].plans]
    assert Answer.from_json(renewed.to_json()).renewed(page(name, PLANS), Kind.PLAN) == renewed
    assert answer.renewed(page(name, DEARER), Kind.PLAN) is None
    assert answer.renewed(page(name, PLANS, [("Elm", Decimal(5))]), Kind.PLAN) is None


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_recipe_reads_new_amounts_but_no_new_plan(name):
    recipe = opened(STORED[name]["recipe"])
    offers = replay_v1(page(name, DEARER), recipe, (), Kind.PLAN)
    assert pairs(offers) == DEARER[: TEMPLATES[name].plans]
    assert replay_v1(page(name, PLANS, [("Elm", Decimal(5))]), recipe, (), Kind.PLAN) is None


def test_checks_go_on_without_a_call_on_a_page_that_another_pages_recipe_read(shop, gemini):
    stored = STORED["prose"]
    teacher, pupil = shop.track("/inn", "pricing"), shop.track("/annex", "pricing")
    shop.sql(
        "INSERT INTO page_recipes VALUES (:id, :template, CAST(:recipe AS jsonb), now())",
        id=teacher,
        template=stored["template"],
        recipe=json.dumps(stored["recipe"]),
    )
    for item, answer in ((teacher, {}), (pupil, {"recipe_of": teacher})):
        shop.sql(
            "INSERT INTO check_states (item_id, revision, answer) "
            "VALUES (:id, 1, CAST(:answer AS jsonb))",
            id=item,
            answer=json.dumps(stored["answer"] | answer),
        )
    for suite in ("90.00", "95.00"):
        for path in ("/inn", "/annex"):
            shop.site.page(path, prose(Attic="40.00", Suite=suite))
        assert shop.next_day() == {"priced": 2}
    assert (shop.changes, gemini.calls) == ([("price_up", "90.00", "95.00")] * 2, [])
