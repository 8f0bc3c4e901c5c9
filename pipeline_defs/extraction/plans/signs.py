"""What a group of named amounts has in common with plans."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pipeline_defs.extraction.document import Document
from pipeline_defs.extraction.offers import Period
from pipeline_defs.extraction.plans import vocabulary
from pipeline_defs.extraction.plans.billing import stated_terms
from pipeline_defs.extraction.plans.cards import Card
from pipeline_defs.extraction.plans.groups import Group, rows_of
from pipeline_defs.extraction.plans.outline import Row
from pipeline_defs.extraction.plans.page import PricePage

_SAMPLE = 12
_MAX_ROWS_IN_CARD = 60
_MAX_WORDS_IN_PLAIN_HEADING = 4
_RECURRING = (Period.MONTH, Period.YEAR, Period.HOUR)
_EVERYDAY_WORD = vocabulary.words("costs? fees rates kosten subscriptions")
_PLAN_MARK = re.compile(r"pricing|(?<![a-z])plans?(?![a-z])|package|tarif|price[-_]?(?:table|list)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Signs:
    """A sample of a group's cards, with their rows, and what holds for most of them."""

    cards: list[Card]
    rows: list[list[Row]]
    marks: str
    recurs: bool
    # Priced "from" an amount, or by the unit.
    is_rated: bool
    has_period: bool
    has_tiers: bool
    has_actions: bool
    is_marked: bool
    is_named: bool
    is_headed: bool
    is_about_services: bool
    is_on_pricing_page: bool

    @property
    def count(self) -> int:
        """How many signs the cards themselves show."""
        return self.recurs + self.has_tiers + self.has_actions + self.is_marked + self.is_named

    def most_say(self, pattern: re.Pattern[str]) -> bool:
        return most(any(pattern.search(row.text[:120]) for row in rows) for rows in self.rows)


def signs_of(document: Document, page: PricePage, group: Group, is_pricing_page: bool) -> Signs:
    cards = group.cards[:_SAMPLE]
    marks = " ".join(box.marks for box in cards[0].box.lineage(7))
    spans = [rows_of(page, card)[:_MAX_ROWS_IN_CARD] for card in cards]
    rows = [page.outline.rows[span.start : span.stop] for span in spans]
    terms = [
        stated_terms(page, card.prices[0], card.captions.get(card.prices[0], ""))
        for card in cards
        if card.prices[0].is_money
    ]
    context = [document.address.path, document.title or "", *(row.text for row in group.headings)]
    return Signs(
        cards=cards,
        rows=rows,
        marks=marks,
        recurs=most(term.period in _RECURRING or term.per_seat for term in terms),
        is_rated=most(term.starting_at or term.unit for term in terms),
        has_period=most(term.period for term in terms),
        has_tiers=most(card.name.is_tier for card in cards),
        has_actions=most(any(map(_is_action, inside)) for inside in rows),
        is_marked=bool(_PLAN_MARK.search(marks)),
        is_named=most(vocabulary.PLAN_NOUN.search(card.name.text) for card in cards),
        is_headed=any(_announces_prices(row.text[:120]) for row in group.headings),
        is_about_services=any(vocabulary.SERVICES.search(text[:200]) for text in context),
        is_on_pricing_page=is_pricing_page,
    )


def most(findings: Iterable[object]) -> bool:
    """Whether at least half of these are true."""
    flags = [bool(finding) for finding in findings]
    return bool(flags) and 2 * sum(flags) >= len(flags)


def _announces_prices(heading: str) -> bool:
    """A heading such as "Our fees" does; "Keep all your fees in one place" is a slogan."""
    if len(heading.split()) > _MAX_WORDS_IN_PLAIN_HEADING and not heading.endswith("?"):
        heading = _EVERYDAY_WORD.sub("", heading)
    return bool(vocabulary.PRICING.search(heading))


def _is_action(row: Row) -> bool:
    return len(row.text) < 60 and any(
        vocabulary.CALL_TO_ACTION.search(run.text)
        and any(box.tag in ("a", "button") for box in run.box.lineage(5))
        for run in row.runs
    )
