"""Which text could name a plan, and how surely."""

import re
from dataclasses import dataclass

from pipeline_defs.extraction.plans import vocabulary
from pipeline_defs.extraction.plans.outline import Box, Row, Run
from pipeline_defs.extraction.plans.page import PricePage
from pipeline_defs.extraction.plans.prices import Price
from pipeline_defs.extraction.plans.terms import other_words, states_terms, term_named

_MAX_NAME_LENGTH = 80
_MAX_NAME_WORDS = 10
_MAX_WORDS_IN_LAST_RESORT = 4
_STRONG = 3
_NAME_MARK = re.compile(r"name|title|heading|tier")
_SECONDARY_MARK = re.compile(r"sub-?(?:title|head)|desc|tagline|feature(?!d)|tooltip")
_BADGE_MARK = re.compile(r"badge|ribbon|sr-only|visually-?hidden|screen-reader")
_BOLD_MARK = re.compile(r"bold|font-(?:medium|black)|\bh[1-6]\b|text-\d?xl|text-lg|uppercase")
_BOLD_TAGS = frozenset({"b", "strong", "th", "dt"})
_TRIMMED = " \t:.…·•|*†-–—_(,=✓✔"
_DISCOUNT = re.compile(r"\d ?%|\b(?:save|months? free|free trial|days? free)\b", re.IGNORECASE)
_LEAD_IN = re.compile(
    r"(?:\W+(?:start(?:s|ing)|begins?|from|at|only|just|ab|nur|dès|à partir de"
    r"|desde|vanaf|price))+\W*$",
    re.IGNORECASE,
)
_SENTENCE_WORD = vocabulary.words(
    "then is are was costs? pay get we you it that will can has have or at to than about around",
    "ist kostet est coûte cuesta costa kost (?:for|of|for_only|für|pour|por)$",
)
_URGING = vocabulary.words("get start try choose select sign join contact talk jetzt")
_NUMBERING = re.compile(r"^\d\d?[.)] ?(?=[^\W\d])")
# "Storage: 5 GB" and "500 emails/mo" tell what a plan includes.
_ALLOWANCE = re.compile(r": ?\d|\d.{0,30}(?:/ ?[^\W\d]| per )")
_QUANTITY = vocabulary.words("\\d+_?(?:min\\w*|hours?|hrs?|sessions?|days?|weeks?|months?)")
_PICTURE_WORD = vocabulary.words(
    "icons? images? img photo\\w* picture check\\w* tick arrow png svg jpg"
)
_TERM_ALONE = vocabulary.words(
    "hourly daily weekly monthly annual(?:ly)? yearly one_?time one_off monatlich jährlich"
)
# Captions in a phrase, but names when they stand alone.
_NAME_ALONE = vocabulary.words("simple regular")
_MAX_BOXES_SEARCHED = 20
# "S", "5 Users", "Plan B", "Tier 2".
_CODE = re.compile(
    r"\w|\d+[ -]\w+(?: [Pp]lan)?|[^\W\d]+ ?#?\d{1,4}\+?|[^\W\d]+ (?:[A-Z]|[IVX]{2,3}|X+[SL])"
)
_SEPARATOR = re.compile(r"\s?[-–—:|]\s")


@dataclass(frozen=True, slots=True, eq=False)
class Name:
    text: str
    row: Row
    box: Box
    score: int

    @property
    def is_strong(self) -> bool:
        """Whether it is set as a title, or is one of the names that plans usually have."""
        return self.score >= _STRONG

    @property
    def is_tier(self) -> bool:
        return is_tier(self.text)


def is_tier(text: str) -> bool:
    return len(text.split()) <= 3 and bool(vocabulary.TIER.search(text))


def is_plain_tier(text: str) -> bool:
    """Whether a name is only a usual tier: "Pro plan" is, "Rival Pro" is not."""
    rest = vocabulary.PLAN_NOUN.sub("", vocabulary.TIER.sub("", text))
    return bool(vocabulary.TIER.search(text)) and not any(map(str.isalpha, rest))


def is_quantity(text: str) -> bool:
    """Whether a name is only "60 min" or the like, which says little without its heading."""
    return bool(_QUANTITY.fullmatch(text))


def ends_as_label(text: str) -> bool:
    return text.rstrip().endswith((":", "-", "–", "—", "(", "..", "…"))


class Names:
    """The possible plan names on a page's rows."""

    def __init__(self, page: PricePage) -> None:
        self._page = page
        self._found: dict[int, Name | None] = {}

    def on(self, row: Row) -> Name | None:
        """The name that a row without money may be."""
        if row.index not in self._found:
            is_short = len(row.text) <= 2 * _MAX_NAME_LENGTH and not self._page.has_money(row)
            is_menu = any(box.tag == "nav" for box in row.box.lineage(6))
            self._found[row.index] = _name_of(row, row.runs) if is_short and not is_menu else None
        return self._found[row.index]

    def term_on(self, row: Row) -> Name | None:
        """A word such as "Weekly", which names a plan only where its siblings have their names."""
        is_term = _TERM_ALONE.fullmatch(row.text)
        return Name(row.text, row, row.box, 0) if is_term else None

    def last_resort(self, row: Row) -> Name | None:
        """The words that a card opens with, though they do not look like a name."""
        is_brief = len(row.text.split()) <= _MAX_WORDS_IN_LAST_RESORT and len(row.text) < 40
        is_badge = _is_badge(row.runs[0]) and not row.heading_level
        is_other = self._page.has_money(row) or states_terms(row.text) or is_badge
        return Name(row.text, row, row.box, -2) if is_brief and not is_other else None

    def best(self, rows: list[Row]) -> Name | None:
        """The likeliest name among these rows; of equals, the first."""
        names = [name for row in rows if (name := self.on(row))]
        return max(names, key=lambda name: name.score, default=None)

    def pictured(self, card: Box, price: Price) -> Name | None:
        """The name that a logo above the price spells out."""
        for part in card.parts(_MAX_BOXES_SEARCHED):
            text = (part.attributes.get("alt") or "").removesuffix(" logo").strip()
            is_brief = 0 < len(text.split()) <= 3 and _could_be_name(text, price.row)
            if is_brief and part.start < price.box.start and not _PICTURE_WORD.search(text):
                return Name(text, price.row, part, -1)
        return None

    def beside(self, price: Price) -> Name | None:
        """The name on a price's own row, as in "Haircut … $30" or "$30 – Haircut"."""
        row = price.row
        if len(row.text) > 3 * _MAX_NAME_LENGTH:
            return None
        first = self._page.by_row[row.index][0]
        lead = _LEAD_IN.sub("", row.text[: first.start])
        if lead.strip() and other_words(lead):
            runs = [
                Run(run.start, run.text[: len(lead) - run.start], run.box, run.node)
                for run in row.runs
                if run.start < len(lead)
            ]
            is_boxed = len(lead.split()) <= 4 and not runs[-1].box.holds(first.box)
            is_label = ends_as_label(lead) or (is_boxed and lead.istitle() and " " in lead.strip())
            is_sentence = _SENTENCE_WORD.search(lead.strip()) and not is_label
            return None if is_sentence else _name_of(row, runs, inline=True)
        separator = _SEPARATOR.search(price.after)
        if separator and not other_words(price.after[: separator.start()]):
            run = row.run_at(price.end + separator.end())
            tail = Run(run.start, price.after[separator.end() :], run.box, run.node)
            return _name_of(row, [tail], inline=True)
        return None


def _name_of(row: Row, runs: list[Run], inline: bool = False) -> Name | None:
    runs = _title_part([run for run in runs if not _is_badge(run)])
    whole = "".join(run.text for run in runs).strip()
    text = " ".join(_NUMBERING.sub("", whole).strip(_TRIMMED).split())
    if not runs or not _could_be_name(text, row):
        return None
    box = runs[0].box.shared_with(runs[-1].box)
    is_sentence = whole.endswith((".", "!")) and len(text.split()) > 3
    if not inline and (is_sentence or (whole.endswith(":") and not is_tier(text))):
        return None
    # "Monthly" is a name only where nothing else is, as on a gym's price list.
    is_usual = is_tier(text) or (_NAME_ALONE.fullmatch(text) and not inline)
    if not other_words(text) and not is_usual and not _CODE.fullmatch(text):
        return Name(text, row, box, _STRONG) if row.heading_level and term_named(text) else None
    return Name(text, row, box, _score(text, row, box, inline))


def _could_be_name(text: str, row: Row) -> bool:
    if len(text) > _MAX_NAME_LENGTH or len(text.split()) > _MAX_NAME_WORDS:
        return False
    if not any(map(str.isalpha, text)) or text.endswith("?") or _DISCOUNT.search(text):
        return False
    if len(text.split()) == 1:
        return True
    is_action = vocabulary.CALL_TO_ACTION.match(text) and not vocabulary.PLAN_NOUN.search(text[-8:])
    if row.heading_level and not _URGING.match(text):
        is_action = False
    is_terms = (
        not text[0].isdigit()
        and states_terms(text)
        and not (
            row.heading_level
            and text[0].isupper()
            and text.split()[-1].istitle()
            and other_words(text)
        )
        and not term_named(text)
        and not text.lower().startswith("pro ")
    )
    return not is_action and not is_terms


def _is_badge(run: Run) -> bool:
    text = run.text.strip()
    if len(text) < 40 and (vocabulary.BADGE.search(text) or _DISCOUNT.search(text)):
        return True
    # Some themes set the plan's own name as a badge.
    return bool(_BADGE_MARK.search(run.box.marks)) and not is_tier(text)


def _title_part(runs: list[Run]) -> list[Run]:
    """Leave out a description that follows the name on its row, in an element of its own."""
    for index, run in enumerate(runs[1:], 1):
        is_description = len(run.text.split()) > 3 or vocabulary.DESCRIPTION.match(run.text.strip())
        if is_description and run.box is not runs[0].box and len(runs[0].text.strip()) > 2:
            return runs[:index]
    return runs


def _score(text: str, row: Row, box: Box, inline: bool) -> int:
    around = list(box.lineage(3))
    marks = " ".join(outer.marks for outer in around[:2])
    is_secondary = bool(_SECONDARY_MARK.search(box.marks))
    is_description = bool(vocabulary.DESCRIPTION.match(text))
    # "Small teams" and "5 team members" only mention a tier's word.
    tier = vocabulary.TIER.search(text)
    is_phrase = text[0].isdigit() or bool(tier and tier.start() and tier[0].islower())
    # A list item with nothing else in it is a feature, unless it heads the list.
    is_listed = row.box.tag == "li" and row.box.position > 0 and not inline
    signs = (
        (4, row.heading_level is not None),
        (2, is_tier(text) and not is_description and not is_phrase),
        (2, is_plain_tier(text)),
        (3, bool(_NAME_MARK.search(marks)) and not is_secondary),
        (1, bool(_BOLD_MARK.search(marks)) or any(outer.tag in _BOLD_TAGS for outer in around)),
        (1, bool(vocabulary.PLAN_NOUN.search(text))),
        (-1, is_secondary or text[0].isdigit()),
        (-1, box.hidden or row.heading_level == 1),
        (-3, is_description),
        (-3, bool(_ALLOWANCE.search(text))),
        (-1, len(text.split()) > 4),
        (-1, len(text.split()) > 6),
        (-3, is_listed and row.heading_level is None),
        (-3, text.lower().startswith("unlimited ") and row.heading_level is None),
    )
    return sum(weight for weight, applies in signs if applies)
