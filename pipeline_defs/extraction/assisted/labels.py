"""Finds where a page writes the name that the model gave a price, if that name is the price's."""

import re
from dataclasses import dataclass

from pipeline_defs.extraction.assisted.scene import Scene
from pipeline_defs.extraction.names import squashed
from pipeline_defs.extraction.plans.outline import Row
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.vocabulary import PLAN_NOUN

_MAX_ROWS_AWAY = 40
_MAX_NAME_LENGTH = 200
_REACH = 240
_NAME_PARTS = re.compile(r" [-–—/|] |[(),:]")


@dataclass(frozen=True, slots=True)
class Label:
    row: Row
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.row.text[self.start : self.end]


def spellings(name: str) -> list[str]:
    """A name, then what a page may write instead: "Pro" for "Pro plan" or for "Acme – Pro"."""
    name = name[:_MAX_NAME_LENGTH]
    parts = [name, PLAN_NOUN.sub("", name), *reversed(_NAME_PARTS.split(name)[:4])]
    return list(dict.fromkeys(part.strip() for part in parts if squashed(part)))


def find_label(scene: Scene, price: Price, spelling: str, rivals: set[str]) -> Label | None:
    """Where this spelling names the price. None if it does not, or another name does so better."""
    pattern = _pattern(spelling)
    if price.is_money and (label := _on_own_row(scene, price, pattern, rivals)):
        return label
    if price.is_money and _has_rival_on_row(price, rivals):
        return None
    cell = scene.grids.cell_of(price)
    if cell and cell.head:
        for row in scene.outline.rows_in(cell.head, 6) + scene.outline.rows_in(cell.line, 3):
            is_other_column = cell.line.holds(row.box) and scene.page.has_money(row)
            if not is_other_column and (found := pattern.search(row.text[:_REACH])):
                return Label(row, *found.span())
    rows = _rows_around(scene, price)
    labels = [Label(r, *found.span()) for r in rows if (found := pattern.search(r.text[:_REACH]))]
    # "Everything in Basic" mentions a plan, but only the row "Basic" names it.
    whole = [label for label in labels if _is_whole(scene, label)]
    label = min(whole or labels, key=lambda label: _distance(price, label.row), default=None)
    if label is None or (
        cell and cell.head and label.row is not scene.heading and not cell.box.holds(label.row.box)
    ):
        return None
    nearer = [row for row in rows if _distance(price, row) < _distance(price, label.row)]
    return None if any(_is_rival(scene, row, label, rivals) for row in nearer) else label


def _pattern(spelling: str) -> re.Pattern[str]:
    words = r"\s*".join(map(re.escape, spelling.split()))
    # Scripts that are written without spaces have no word edges.
    return re.compile(rf"(?<![0-9a-zà-ž]){words}(?![0-9a-zà-ž+])", re.IGNORECASE)


def _on_own_row(
    scene: Scene, price: Price, pattern: re.Pattern[str], rivals: set[str]
) -> Label | None:
    text = price.row.text
    first = scene.page.by_row[price.row.index][0]
    opening = text[max(0, first.start - _REACH) : first.start]
    # "$10 for Basic, $20 for Pro": a row that opens with a price puts its names after.
    if not pattern.search(opening) and not _names_any(opening, rivals, ""):
        if after := pattern.search(text, price.end, price.end + len(price.after)):
            return Label(price.row, *after.span())
        if _names_any(price.after, rivals, ""):
            return None
    before = list(pattern.finditer(text, max(0, price.start - _REACH), price.start))
    if before and not _names_any(text[before[-1].start() : price.start], rivals, before[-1][0]):
        return Label(price.row, *before[-1].span())
    return None


def _has_rival_on_row(price: Price, rivals: set[str]) -> bool:
    return _names_any(price.before, rivals, "")


def _names_any(text: str, rivals: set[str], own: str) -> bool:
    """Whether the text has a rival's name, other than as a part of the price's own name."""
    folded = text.casefold()
    return any(
        rival.casefold() in folded
        and rival.casefold() not in own.casefold()
        and _pattern(rival).search(text)
        for rival in rivals
    )


def _rows_around(scene: Scene, price: Price) -> list[Row]:
    outline = scene.outline
    rows = [*outline.before(price.row, _MAX_ROWS_AWAY), *outline.after(price.row, _MAX_ROWS_AWAY)]
    rows += [scene.heading] if scene.heading else []
    rows += [] if price.is_money else [price.row]
    return [row for row in rows if not row.box.hidden]


def _is_whole(scene: Scene, label: Label) -> bool:
    name = scene.names.on(label.row)
    text = name.text if name else label.row.text[:_REACH]
    return squashed(PLAN_NOUN.sub("", text)) == squashed(PLAN_NOUN.sub("", label.text))


def _distance(price: Price, row: Row) -> tuple[int, bool, int]:
    """A smaller shared box is nearer; then what comes before the price; then fewer rows."""
    shared = price.box.shared_with(row.box)
    return -shared.start, row.index > price.row.index, abs(row.index - price.row.index)


def _is_rival(scene: Scene, row: Row, label: Label, rivals: set[str]) -> bool:
    name = scene.names.on(row)
    if name is None or squashed(name.text) == squashed(label.text):
        return False
    # "Free for 14 days" only begins like the name of a plan.
    is_title = row.heading_level or squashed(name.text) == squashed(row.text)
    if is_title and any(squashed(name.text) == squashed(rival) for rival in rivals):
        return True
    # The model may have left the rival out, but the page sets its name like this one.
    is_styled = row.heading_level or row.box.attributes.get("class") or name.is_tier
    if not is_styled or scene.path_of(row.box) != scene.path_of(label.row.box):
        return False
    # A description may be set like it too, but no price then stands between the two.
    between = range(min(row.index, label.row.index), max(row.index, label.row.index))
    return name.is_strong or any(index in scene.page.by_row for index in between[:_REACH])
