"""Scores a page's candidates in three steps, each with trees that see the last step's results.

1. `amount`: does the candidate, taken alone, look like a price?
2. `name`: which label names it? Sibling prices vote, so that they take sibling labels.
3. `offer` and `add_on`: given its name and its rivals, is it a price that the page asks?
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean

import numpy as np

from pipeline_defs.extraction.pricing.candidates import Candidate
from pipeline_defs.extraction.pricing.features import label_features, price_features
from pipeline_defs.extraction.pricing.layout import Label, PageLayout, Part, count_in
from pipeline_defs.extraction.pricing.tables import cell_of
from pipeline_defs.extraction.pricing.trees import Table, Vector, chances_of, shares_of
from pipeline_defs.extraction.text import squashed
from pipeline_defs.extraction.trained import Features

# Gives the log odds for each row of a table, by the step's name.
Predict = Callable[[str, Table], Vector]

# Finding a name is the slowest step, and below this chance none could make an offer.
_WORTH_NAMING = 0.01
_MAX_NAMED = 300
_VOTE_WEIGHT = 0.5
_PRICE_COLUMNS = (
    *("origin_free", "origin_quote", "in_table", "row_heads", "line_length", "words_before"),
    *("words_after", "siblings", "card_lines", "place_in_card", "heading_level", "on_line"),
    *("has_period", "in_control", "in_item", "font_size", "page_amounts", "card_neighbours"),
)


@dataclass(frozen=True, slots=True, eq=False)
class Scored:
    """A candidate's possible names, and its chances of being an offer and an add-on."""

    price: Candidate
    # The likeliest first, each with its chance.
    names: list[tuple[Label, float]]
    offer: float
    add_on: float


class Scorer:
    """Builds each step's input for one page. Training runs one step at a time over all pages."""

    def __init__(self, layout: PageLayout) -> None:
        self.layout = layout
        self.amounts = Table.of(price_features(layout))

    def pair(self, scores: Vector) -> Table:
        """Takes the first step's scores, and gives a row for each price and label."""
        chances = chances_of(scores)
        layout, candidates = self.layout, self.layout.candidates
        self._chances = dict(zip(candidates, chances.tolist(), strict=True))
        likeliest = sorted(range(len(candidates)), key=lambda n: -chances[n])[:_MAX_NAMED]
        labels = {
            n: layout.labels_for(candidates[n])
            for n in sorted(likeliest)
            if chances[n] >= _WORTH_NAMING
        }
        self._rows = {candidates[n]: n for n in labels if labels[n]}
        self.named = list(self._rows)
        self.pairs = [(candidates[n], label) for n in labels for label in labels[n]]
        self.pair_groups = np.array([n for n in labels for _ in labels[n]], np.intp)
        on_lines = [0.0] * len(layout.page.lines)
        for price, chance in self._chances.items():
            on_lines[price.line.index] = max(on_lines[price.line.index], chance)
        self._prices_before = [0.0, *accumulate(on_lines)]
        places = {label: n for n, label in enumerate(dict.fromkeys(x for _, x in self.pairs))}
        alone = Table.of([label_features(layout, label) for label in places], "label_")
        own = Table(_PRICE_COLUMNS, self.amounts.select(_PRICE_COLUMNS))
        self._label_rows = Table.of(
            [row for n in labels for row in self._relations(candidates[n], labels[n])], "pair_"
        ) | alone.take([places[label] for _, label in self.pairs])
        return self._label_rows | own.take([self._rows[price] for price, _ in self.pairs])

    def name(self, scores: Vector) -> Table:
        """Takes the second step's scores, and gives a row for each of the `named` prices."""
        chances = shares_of(scores, self.pair_groups)
        keys = [_relation(price, label) for price, label in self.pairs]
        ranked: dict[Candidate, list[tuple[float, int]]] = defaultdict(list)
        for n, chance in enumerate(_voted(keys, chances)):
            ranked[self.pairs[n][0]].append((chance, n))
        best = {price: sorted(ranked[price], reverse=True)[:6] for price in self.named}
        self._name_scores = {price: scores[best[price][0][1]] for price in self.named}
        self._names = {p: [(self.pairs[n][1], chance) for chance, n in best[p]] for p in self.named}
        return (
            self.amounts.take(list(self._rows.values()))
            | self._label_rows.take([best[price][0][1] for price in self.named])
            | Table.of(self._rivalries(), "context_")
        )

    def conclude(self, offer: Vector, add_on: Vector) -> list[Scored]:
        keys = [_relation(price, self.name_of(price)) for price in self.named]
        keys = [
            (key, p.is_money, p.is_struck, min(p.start, 1))
            for key, p in zip(keys, self.named, strict=True)
        ]
        chances = zip(
            self.named,
            _voted(keys, chances_of(offer)),
            _voted(keys, chances_of(add_on)),
            strict=True,
        )
        return [Scored(price, self._names[price], *both) for price, *both in chances]

    def name_of(self, price: Candidate) -> Label:
        return self._names[price][0][0]

    def _prices_in(self, span: range) -> float:
        """About how many of these lines have a price."""
        return self._prices_before[max(span.start, span.stop)] - self._prices_before[span.start]

    def _relations(self, price: Candidate, labels: list[Label]) -> list[Features]:
        layout, index = self.layout, price.line.index
        cell, card = cell_of(price.box), layout.card_of(price)
        headings = [heading.index for heading in layout.page.headings_before(price.line, 4)]
        on_line = [other.start for other in layout.prices.written.get(index, [])[:12]]
        # The line numbers of the price's siblings and, below, of the lines styled like a label.
        siblings = layout.sibling_line_numbers(price)
        rank = bisect_left(siblings, index)
        rows = []
        for label in labels:
            shared, at = price.box.shared_with(label.box), label.line.index
            between = range(min(index, at) + 1, max(index, at))
            first, last = sorted((label.start, price.start)) if at == index else (0, 0)
            alike = layout.line_numbers_like(label.box)
            shared_alike = count_in(alike, shared.span)
            shared_siblings = count_in(siblings, shared.span)
            same_rank = bisect_left(alike, at) - rank
            same_place = same_rank - (
                bisect_left(alike, shared.span.start) - bisect_left(siblings, shared.span.start)
            )
            rows.append(
                {
                    "lines_above": index - at,
                    "gap": price.start - label.start - len(label.text) if at == index else -999,
                    "amounts_between": count_in(on_line, range(first + 1, max(first + 1, last))),
                    "levels_from_price": price.box.depth - shared.depth,
                    "levels_from_label": label.box.depth - shared.depth,
                    "shared_lines": len(shared.span),
                    "place_in_shared": at - shared.span.start,
                    "in_card": at in card.span,
                    "place_in_card": at - card.span.start,
                    "shared_prices": self._prices_in(shared.span),
                    "shared_siblings": shared_siblings,
                    "shared_alike": shared_alike,
                    "prices_between": self._prices_in(between),
                    "siblings_between": count_in(siblings, between),
                    "alike_between": count_in(alike, between),
                    "headings_between": sum(heading > at for heading in headings),
                    "same_place": same_place,
                    "same_place_from_end": shared_alike - shared_siblings - same_place,
                    "same_rank": same_rank,
                    "more_alike": len(alike) - len(siblings),
                    "row_head": next(
                        (n for n, b in enumerate(cell.row_heads if cell else ()) if at in b.span),
                        -1,
                    ),
                    "column_head": bool(cell and any(at in b.span for b in cell.column_heads)),
                    "hidden_apart": label.box.hidden - price.box.hidden,
                }
            )
        return rows

    def _rivalries(self) -> list[Features]:
        """Features that compare each price with those that share its name, amount or template."""
        chance_of, layout = self._chances, self.layout
        groups: dict[tuple[str, Hashable], list[Candidate]] = defaultdict(list)
        keys = {price: self._groupings(price) for price in self.named}
        for price in self.named:
            for pair in keys[price].items():
                groups[pair].append(price)
        strongest = sorted(chance_of.values())[-3:]
        # The two likeliest sets of siblings on the page. A set is less likely beside a better one.
        sets = sorted(
            (fmean(chance_of[p] for p in group), key)
            for (grouping, key), group in groups.items()
            if grouping == "relation" and sum(bool(p.amount) for p in group) > 1
        )[-2:]
        own = groups.get(("name", squashed(layout.site_name)), [])
        own_styles = {keys[p]["style"] for p in own if self.name_of(p).part is not Part.SITE}
        rows = []
        for price in self.named:
            (_, chance), *others = self._names[price]
            leader = max(groups["name", keys[price]["name"]][:30], key=chance_of.__getitem__)
            row = {
                "chance": chance_of[price],
                "name": chance,
                "name_score": self._name_scores[price],
                "next_name": others[0][1] if others else 0,
                "name_ratio": float((price.amount or 0) / (leader.amount or 1)),
                # In a table that names the site itself, the other names are its rivals'.
                "beside_own_name": keys[price]["style"] in own_styles
                and keys[price]["name"] != squashed(layout.site_name),
                "page_best": strongest[-1],
                "other_set": max(
                    (c for c, key in sets if key != keys[price]["relation"]), default=0
                ),
                "page_third": strongest[0],
                "prices_before": self._prices_in(range(price.line.index)),
                "prices_after": self._prices_in(
                    range(price.line.index + 1, len(layout.page.lines))
                ),
                "sibling_names": len(
                    {keys[x]["name"] for x in groups["style", keys[price]["style"]][:30]}
                ),
            }
            for grouping, key in keys[price].items():
                rivals = [other for other in groups[grouping, key][:30] if other is not price]
                chances = [chance_of[rival] for rival in rivals] or [-1]
                row[f"{grouping}_count"] = len(rivals)
                row[f"{grouping}_best"] = max(chances)
                row[f"{grouping}_mean"] = fmean(chances)
                row[f"{grouping}_lead"] = chance_of[price] - max(chances)
                row[f"{grouping}_money"] = max(
                    (chance_of[r] for r in rivals if r.is_money), default=-1
                )
                row[f"{grouping}_earlier"] = sum(r.line.index < price.line.index for r in rivals)
            rows.append(row)
        return rows

    def _groupings(self, price: Candidate) -> dict[str, Hashable]:
        label = self._names[price][0][0]
        return {
            "name": squashed(label.text),
            "label": label.line,
            "amount": price.amount,
            "style": price.box.style,
            "label_style": label.box.style,
            "relation": str(_relation(price, label)),
        }


def _voted(keys: Sequence[Hashable], chances: Vector) -> list[float]:
    """Move each chance towards the mean of those that have the same key."""
    votes: dict[Hashable, list[float]] = defaultdict(list)
    for key, chance in zip(keys, chances.tolist(), strict=True):
        votes[key].append(chance)
    means = {key: fmean(each) for key, each in votes.items()}
    own = zip(keys, chances.tolist(), strict=True)
    return [chance + _VOTE_WEIGHT * (means[key] - chance) for key, chance in own]


def _relation(price: Candidate, label: Label) -> Hashable:
    """A key that is equal for two (price, label) pairs that come from one template."""
    shared = price.box.shared_with(label.box)
    side = (label.line.index > price.line.index) - (label.line.index < price.line.index)
    place = label.line.index - shared.span.start
    return price.box.style, label.box.style, label.part, side, shared.depth, place


def score(layout: PageLayout, predict: Predict) -> list[Scored]:
    scorer = Scorer(layout)
    pairs = scorer.pair(predict("amount", scorer.amounts))
    named = scorer.name(predict("name", pairs))
    return scorer.conclude(predict("offer", named), predict("add_on", named))
