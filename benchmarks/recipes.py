"""How seldom the model is asked: 500 pages in 10 templates for 30 days, with no database.

Each day 2% of the prices change, and every page's banner and dates do. One template is redesigned
half-way.
"""

import random
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from pipeline_defs.extraction.assisted.fingerprint import fingerprint
from pipeline_defs.extraction.assisted.grounding import grounded_offers
from pipeline_defs.extraction.assisted.recipe import (
    Recipe,
    learn_recipe,
    replay_recipe,
    template_key,
)
from pipeline_defs.extraction.document import parse_page
from pipeline_defs.extraction.offers import Offer
from testkit.stand_ins.templates import TEMPLATES, Plans, Template

_WORDS = ("Alder", "Birch", "Cedar", "Elm", "Fir", "Hazel", "Larch", "Maple", "Oak", "Rowan")


@dataclass
class Memory:
    answers: dict[str, tuple[str, tuple[Offer, ...]]] = field(default_factory=dict)
    recipes: dict[str, str] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    def check(self, url: str, html: str, model_answer: list[Offer]) -> tuple[Offer, ...]:
        document = parse_page(html, url)
        today = fingerprint(document)
        if url in self.answers and self.answers[url][0] == today:
            self.counts["unchanged"] += 1
            return self.answers[url][1]
        key = template_key(document)
        recipe = Recipe.model_validate_json(self.recipes[key]) if key in self.recipes else None
        offers = replay_recipe(document, recipe) if recipe else None
        self.counts["model" if offers is None else "recipe"] += 1
        if offers is None:
            offers = grounded_offers(document, model_answer)
            if learned := learn_recipe(document, offers):
                self.recipes[key] = learned.model_dump_json()
        self.answers[url] = today, offers
        return offers


def simulate(pages_per_template: int, days: int, change_rate: float = 0.02) -> Counter[str]:
    chance = random.Random(1)

    def price() -> Decimal:
        return Decimal(chance.randrange(500, 90_000)).scaleb(-2)

    pages: list[tuple[int, str, Template, Plans]] = [
        (
            site,
            f"https://site{site}.example/{number}",
            template,
            [(f"{word} {number}", price()) for word in chance.sample(_WORDS, template.plans)],
        )
        for site, template in enumerate(TEMPLATES.values())
        for number in range(pages_per_template)
    ]
    memory = Memory()
    for day in range(days):
        for site, url, template, plans in pages:
            plans[:] = [(n, price() if chance.random() < change_rate else a) for n, a in plans]
            html = template.page(plans, day, redesigned=site == 0 and day >= days // 2)
            offers = memory.check(url, html, template.answer(plans))
            memory.counts["checks"] += 1
            memory.counts["wrong"] += [(offer.name, offer.amount) for offer in offers] != plans
    return memory.counts


def main() -> int:
    started = time.process_time()
    counts = simulate(pages_per_template=50, days=30)
    rate = 100 * counts["model"] / counts["checks"]
    print(f"{counts['checks']} checks in {time.process_time() - started:.0f} CPU-seconds")
    print(f"unchanged {counts['unchanged']}, by recipe {counts['recipe']}, model {counts['model']}")
    print(f"model calls per 100 checks: {rate:.2f} (target: at most 1)")
    print(f"checks with a wrong or missing price: {counts['wrong']} (target: 0)")
    return int(rate > 1 or counts["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
