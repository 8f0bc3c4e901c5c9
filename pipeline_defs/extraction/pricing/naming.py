"""Names each price, and qualifies names that different prices would otherwise share."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.lines import Box, Line
from pipeline_defs.extraction.offers import Billing
from pipeline_defs.extraction.pricing.billing import Rate
from pipeline_defs.extraction.pricing.layout import Label, PageLayout
from pipeline_defs.extraction.pricing.scoring import Scored
from pipeline_defs.extraction.pricing.switches import clicked_term, panel_term
from pipeline_defs.extraction.pricing.tables import cell_of
from pipeline_defs.extraction.pricing.terms import billing_in, other_words
from pipeline_defs.extraction.text import squashed

_HEADINGS_ABOVE = 40
_MAX_LENGTH = 60
_MAX_NAMESAKES = 40
# A second label with this chance is part of the name.
_RUNNER_UP = 0.25
# Of two prices that claim one name, one that is this much less likely is no price.
_LEAD = 0.08


def name_key(name: str) -> str:
    """Equal for "Pro" and "Pro plan", but not for "Pro+"."""
    return squashed(words("plans.plan").sub("", name.lower()).replace("+", "plus")) or name.lower()


def name_of(layout: PageLayout, scored: Scored) -> str:
    """The best label, joined to the second best where cards have two titles or rows two names."""
    (best, _), *others = scored.names
    for label, chance in others:
        ours, theirs = (layout.lines_like(each.box) for each in (best, label))
        is_apart = theirs is not ours and not (best.text in label.text or label.text in best.text)
        is_short = len(best.text + label.text) < _MAX_LENGTH and _is_wording(label.text)
        if chance >= _RUNNER_UP and is_apart and is_short and len(theirs) >= min(2, len(ours)):
            first, second = sorted((best, label), key=lambda each: (each.line.index, each.start))
            return f"{first.text}: {second.text}"
    return best.text


def disambiguate(layout: PageLayout, rates: list[Rate]) -> list[Rate]:
    """Rename the rates that share a name but are different offers."""
    rates = [rate for group in _namesakes(rates) for rate in group if not _is_outdone(rate, group)]
    _name_cells(layout, rates)
    for _ in range(2):
        for group in _namesakes(rates):
            options = [_qualified(layout, rate, group) for rate in group * _clash(layout, group)]
            names = next((n for n in zip(*options, strict=True) if len(set(n)) > 1), ())
            for rate, name in zip(group, names, strict=False):
                rate.name = name
    return rates


def _namesakes(rates: list[Rate]) -> list[list[Rate]]:
    groups = defaultdict(list)
    for rate in rates:
        groups[name_key(rate.name)].append(rate)
    return [group[:_MAX_NAMESAKES] for group in groups.values()]


def _is_outdone(rate: Rate, namesakes: list[Rate]) -> bool:
    """Whether a likelier price has the same name, and this is not another way to pay for it."""
    return any(
        other.scored.offer > rate.scored.offer + _LEAD
        and other.amount
        and rate.price.is_written
        and other.price.box.style != rate.price.box.style
        and other.price.box.hidden == rate.price.box.hidden
        and rate.terms.billed in (None, other.terms.billed)
        and rate.terms.period in (None, other.terms.period)
        and other.terms.billed is not Billing.ANNUALLY
        for other in namesakes
    )


def _name_cells(layout: PageLayout, rates: list[Rate]) -> None:
    """Name each cell of a price matrix "row (column)"."""
    cells = {rate: cell for rate in rates if (cell := cell_of(rate.price.box)) and cell.row_heads}
    if not cells:
        return
    rows, tables = defaultdict(set), defaultdict(set)
    for cell in cells.values():
        rows[cell.row_heads[0]].add(cell.box)
        tables[cell.heading_row].add(cell.row_heads[0])
    # A cell that holds a price of its own heads nothing.
    priced = {rate.price.line.index for rate in rates} | {
        price.line.index
        for price in layout.candidates
        if (cell := cell_of(price.box)) and cell.row_heads and cell.column_heads
    }
    repeats = {table: _repeats(layout, heads) for table, heads in tables.items()}
    for rate, cell in cells.items():
        label = rate.scored.names[0][0]
        is_column = any(label.line.index in head.span for head in cell.column_heads)
        if len(rows[cell.row_heads[0]]) < 2 or (is_column and len(tables[cell.heading_row]) < 2):
            continue
        row, column = (
            _heading(layout, label, [h for h in heads if priced.isdisjoint(h.span)], counts)
            for heads, counts in (
                (cell.row_heads, repeats[cell.heading_row]),
                (cell.column_heads[::-1], Counter[str]()),
            )
        )
        if row and column:
            rate.name, rate.is_named_by_table = f"{row} ({column})", True


def _repeats(layout: PageLayout, heads: set[Box]) -> Counter[str]:
    """How often each row heading is repeated. One that every row has distinguishes none."""
    texts = Counter(_wording(layout, _first_line(layout, head)) for head in heads)
    return texts - Counter(set(texts))


def _heading(layout: PageLayout, label: Label, heads: list[Box], repeats: Counter[str]) -> str:
    """The words in these cells that recur least; of equals, the label."""
    texts = [label.text for head in heads if label.line.index in head.span]
    others = (head for head in heads if label.line.index not in head.span)
    texts += filter(None, (_wording(layout, _first_line(layout, head)) for head in others))
    return min(texts, key=repeats.__getitem__, default="")


def _clash(layout: PageLayout, group: list[Rate]) -> bool:
    """Whether two amounts have the same terms, and are not just the two sides of a switch."""
    amounts = defaultdict(set)
    for rate in group:
        box, terms = rate.price.box, rate.terms
        side = (box.hidden, clicked_term(box) or panel_term(box), rate.price.symbol)
        if rate.price.is_written:
            amounts[terms.period, terms.billed, side].add(rate.amount)
    most = max(map(len, amounts.values()), default=0)
    has_switch = layout.prices.switches.over(group[0].price.line) is not None
    return most > 1 + has_switch


def _qualified(layout: PageLayout, rate: Rate, namesakes: list[Rate]) -> Iterator[str]:
    """Longer names, the best first: by section, by the words beside the amount, by its own box."""
    page, price, label = layout.page, rate.price, rate.scored.names[0][0]
    level = label.line.heading_level or 7
    sections: list[Line] = []
    for heading in page.headings_before(label.line, _HEADINGS_ABOVE):
        if heading.heading_level < level:
            level, sections = heading.heading_level, [*sections, heading]
    rivals = [other.price.line.index for other in namesakes if other.price.line is not price.line]
    apart = (box for box in price.box.lineage() if not any(n in box.span for n in rivals))
    top = page.lines[[price.box, *apart][-1].span.start]
    beside = (x.text for x in layout.labels_on(price.line) if x.text in price.before + price.after)
    before = [_wording(layout, line) for line in [*sections, None, None][:2]]
    after = next((text for text in beside if _is_wording(text) and text not in rate.name), "")
    for text, leads in (
        (before[0], True),
        (after, False),
        (before[1], True),
        *(
            (_wording(layout, x), top.index < label.line.index)
            for x in (top, page.lines[top.index - 1])
        ),
    ):
        is_new = text and text not in rate.name
        yield (f"{text}: {rate.name}" if leads else f"{rate.name}: {text}") if is_new else rate.name


def _first_line(layout: PageLayout, box: Box) -> Line | None:
    return next(iter(layout.page.lines_in(box, 1)), None)


def _wording(layout: PageLayout, line: Line | None) -> str:
    labels = layout.labels_on(line) if line else []
    return next((label.text for label in labels if _is_wording(label.text)), "")


def _is_wording(text: str) -> bool:
    """Whether a text says more than terms or "Price" do."""
    is_worded = (other_words(text) and not billing_in(text)) or text[0].isdigit()
    return len(text) <= _MAX_LENGTH and bool(is_worded) and "%" not in text
