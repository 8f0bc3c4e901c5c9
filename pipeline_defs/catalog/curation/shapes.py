"""Whether the pages of one URL shape are products, judged from a look at a few. Pure."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from pipeline_defs.catalog.curation.look import SHOWS_PLANS, Look
from pipeline_defs.catalog.curation.survey import Candidate, Group

_FIRST_PROBES = 4
_DOUBTING_PROBES = 5
_PERSISTENT_PROBES = 15
_NEUTRAL = (Look.GONE, Look.DISALLOWED, *SHOWS_PLANS)


class Shape(Enum):
    PRODUCTS = auto()  # All of them, unseen.
    MIXED = auto()  # Each page needs a look of its own.
    OTHER = auto()


@dataclass(frozen=True)
class Judgement:
    shape: Shape | None  # None until `wanted` have been looked at.
    wanted: tuple[Candidate, ...] = ()


def judge_shape(
    group: Group, looks: Mapping[int, Look], *, is_last_hope: bool, persists: bool
) -> Judgement:
    """Look first where products are likeliest, and then where categories are.

    Products have long names and categories short ones, so a few looks find a category among
    hundreds of products, which a random sample would miss. `is_last_hope` is for a site with
    nothing else to offer, whose pages may be built by scripts or refused to robots. With
    `persists`, the search is long enough to find products that are a minority among articles.
    """
    by_rank = sorted(group.shortlist, key=lambda page: (page.rank, page.url))
    by_length = sorted(by_rank, key=lambda page: len(page.parts.name))
    seen = Counter(looks[page.id] for page in by_rank if page.id in looks)
    telling = seen.total() - sum(seen[look] for look in _NEUTRAL)
    is_promising = seen[Look.PRODUCT] or (is_last_hope and 2 * seen[Look.UNCLEAR] > telling)
    if is_promising and telling > seen[Look.PRODUCT] + seen[Look.UNCLEAR]:
        return Judgement(Shape.MIXED)
    probes = [by_length[-1], *by_rank[:_FIRST_PROBES]]
    if is_promising:
        probes += by_length[:_DOUBTING_PROBES]
    elif persists and all(page.id in looks for page in probes):
        probes = by_rank[:_PERSISTENT_PROBES]
    if wanted := tuple(page for page in dict.fromkeys(probes) if page.id not in looks):
        return Judgement(None, wanted)
    if is_promising:
        return Judgement(Shape.PRODUCTS)

    return Judgement(Shape.OTHER)
