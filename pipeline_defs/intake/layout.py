"""Decides what each column of a table holds, from its header's names and its first rows' values."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pipeline_defs.clients.sheets.formulas import column_index, column_letters
from pipeline_defs.intake.clean_rows import CleanRow, is_placeholder, name_in
from pipeline_defs.intake.columns import Header, Role, letters_of
from pipeline_defs.intake.websites import company_website, home_page
from pipeline_defs.links.sites import site_of

_HOW_TO_CHOOSE = "choose the columns on the dashboard's Sheets page, or in SHEETS_CONFIG"
# Shorter names, such as a country's code, start many a domain by chance.
_SHORTEST_PREFIX = 4


@dataclass(frozen=True)
class Layout:
    """Each role's columns, surest first. `doubts` are for the user, who can settle them."""

    header: Header = field(default_factory=Header)
    columns: Mapping[Role, Sequence[int]] = field(default_factory=lambda: dict.fromkeys(Role, ()))
    doubts: Sequence[str] = ()
    is_website_chosen: bool = False
    is_title: bool = False  # Of the rows above a table, of which only the links count.

    def name(self, column: int) -> str:
        names = self.header.names
        return " ".join(names[column].split()) if column < len(names) else ""

    def label(self, column: int) -> str:
        name = self.name(column)
        return f"column {column_letters(column)}" + (f" ({name!r})" if name else "")


def find_layout(
    header: Header, sample: Sequence[CleanRow], configured: Mapping[Role, str]
) -> Layout:
    """What is configured stands: a header's name, a column's letter, or "" for no column."""
    columns = {role: header.columns.get(role, ()) for role in Role}
    doubts: list[str] = []
    layout = Layout(header, columns, doubts, is_website_chosen=Role.WEBSITE in configured)
    for role, name in configured.items():
        if not columns[role] and re.fullmatch(r"[A-Z]{1,2}", name):
            columns[role] = [column_index(name)]
        elif name and not columns[role]:
            doubts.append(f"no column is named {name!r}, which was chosen for the {role}")
    for role, by_values in ((Role.WEBSITE, _website_columns), (Role.COMPANY, _company_columns)):
        if role not in configured:
            columns[role], doubt = by_values(layout, sample)
            doubts += [f"{doubt}; {_HOW_TO_CHOOSE}"] if doubt else []
        names = [layout.name(column) for column in columns[role]]
        if len(names) > 1 and names[0] == names[1]:
            doubts.append(f"two columns are named {names[0]!r}; the first filled one counts")
    return layout


def _website_columns(layout: Layout, sample: Sequence[CleanRow]) -> tuple[Sequence[int], str]:
    """The named columns, unless they hold no website and another column holds home pages."""
    named = layout.columns[Role.WEBSITE]
    if any(company_website(text, None) for row in sample for text in row.texts(named)):
        return named, ""
    found = [
        column
        for column, texts in _free_columns(layout, sample).items()
        if sum(bool(home_page(text, None)) for text in texts) >= 0.75 * len(texts)
        # One address in every row says where the list came from, as in a `Source` column.
        and (len(set(texts)) > 1 or len(texts) == 1 or not layout.header.score)
    ]
    if not found or (len(found) == 1 and not named):
        return found or named, ""
    labels = " or ".join(map(layout.label, found))
    return named, f"{labels} may hold the website, and was not read as that"


def _company_columns(layout: Layout, sample: Sequence[CleanRow]) -> tuple[Sequence[int], str]:
    """The named columns, or else the one whose values match the rows' websites and links."""
    named = layout.columns[Role.COMPANY]
    free = _free_columns(layout, sample)
    matches: Counter[int] = Counter()
    comparable = 0
    for row in sample:
        if names := _names_in_addresses(row, layout.columns[Role.WEBSITE]):
            comparable += 1
            matches.update(
                column
                for column, text in enumerate(row.cells)
                if column not in row.links and _matches(text, names)
            )
    # Many a company's domain is not its name, so a third of the rows is a clear sign.
    found = [c for c, count in matches.most_common() if c in free and 3 * count >= comparable]
    if named:
        if not found or any(matches[column] for column in named):
            return named, ""
        taken, other = layout.label(named[0]), layout.label(found[0])
        return named, f"{taken} was read as the company, but {other} matches the rows' addresses"
    if found:
        return found[:1], ""
    maybe = [column for column, texts in free.items() if all(map(_may_be_a_name, texts))]
    if not maybe:
        return (), ""
    labels = " or ".join(map(layout.label, maybe[:3]))
    return (), f"{labels} may hold the company, and was not read as that"


def _free_columns(layout: Layout, sample: Sequence[CleanRow]) -> dict[int, list[str]]:
    """The values of each column that has no role, but for links and placeholders."""
    taken = {column for columns in layout.columns.values() for column in columns}
    texts: dict[int, list[str]] = {}
    for row in sample:
        for column, text in enumerate(row.cells):
            if column not in taken and column not in row.links and not is_placeholder(text):
                texts.setdefault(column, []).append(text)
    return dict(sorted(texts.items()))


def _names_in_addresses(row: CleanRow, website_columns: Sequence[int]) -> set[str]:
    names = [link.company_hint or "" for links in row.links.values() for link in links]
    websites = filter(None, (company_website(text, None) for text in row.texts(website_columns)))
    names += [site_of(website).partition(".")[0] for website in websites]
    return set(map(letters_of, names)) - {""}


def _matches(text: str, names: set[str]) -> bool:
    """Whether a cell spells one of the names, give or take an ending such as `Ltd` or `hq`."""
    letters = letters_of(text) if _may_be_a_name(text) else ""
    pairs = (sorted((letters, name), key=len) for name in names)
    return any(
        short == long or (len(short) >= _SHORTEST_PREFIX and long.startswith(short))
        for short, long in pairs
    )


def _may_be_a_name(text: str) -> bool:
    is_words = name_in(text) and any(map(str.isalpha, text)) and len(text.split()) <= 6
    return bool(is_words) and "@" not in text and not home_page(text, None)
