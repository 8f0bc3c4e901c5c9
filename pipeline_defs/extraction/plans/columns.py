"""How many columns a CSS grid has, without its style sheet."""

import re
from itertools import groupby

from pipeline_defs.extraction.visibility import Attributes

_STATED = re.compile(r"(?:grid-cols-|columns: ?repeat\()([2-9])\b", re.IGNORECASE)
_FEWEST_IN_RUN = 3


def column_count(grid: Attributes, cells: list[tuple[str, Attributes]]) -> int:
    """As the grid's class or style says, or as equal runs of like cells show. 0 if neither does."""
    stated = " ".join((grid.get(key) or "")[:400] for key in ("class", "style"))
    if counts := _STATED.findall(stated):
        return max(map(int, counts))
    runs = groupby((tag, attributes.get("class")) for tag, attributes in cells)
    lengths = {len(list(run)) for _, run in runs}
    return min(lengths) if len(lengths) == 1 and min(lengths) >= _FEWEST_IN_RUN else 0
