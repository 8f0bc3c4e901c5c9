"""Reads a careers page or a job board, to see whether it lists a given job. Pure."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from pipeline_defs.companies.home_page import career_links
from pipeline_defs.extraction.document import parse_page

_LONGEST_LINE = 300
_MAX_TITLE_PARTS = 3
_MAX_LINES = 20_000
# Job boards keep their openings as JSON in the page, and so does JobPosting markup.
_TITLE_IN_SCRIPT = re.compile(r'"(?:title|name|jobTitle)"\s*:\s*"((?:[^"\\]|\\.){1,300})"')
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
# A title is often followed by its team or its place.
_DIVIDER = re.compile(r"\s[-–—·•]\s|[|,(]")
_GENDERS = re.compile(r"\b[mwfhd] [mwfhd]( [mwfdx])?\b|\ball genders\b")
_RANKS = frozenset({"senior", "sr", "junior", "jr", "staff", "principal", "lead"})
# So many firms hire for these that a namesake may well list one too.
_COMMON_TITLES = """
    softwareengineer softwaredeveloper backendengineer backenddeveloper frontendengineer
    frontenddeveloper fullstackengineer fullstackdeveloper devopsengineer dataengineer
    datascientist dataanalyst machinelearningengineer qaengineer engineeringmanager productmanager
    productdesigner projectmanager accountexecutive accountmanager salesmanager salesrepresentative
    salesdevelopmentrepresentative businessdevelopmentmanager customersuccessmanager
    marketingmanager operationsmanager officemanager executiveassistant accountant
"""


@dataclass(frozen=True)
class CareersPage:
    titles: frozenset[str]  # Whatever on it may be a job's title, as keys.
    career_links: tuple[str, ...]

    def lists(self, job: str) -> bool:
        return _key(job) in self.titles


def read_careers_page(body: bytes, url: str, content_type: str | None = None) -> CareersPage:
    document = parse_page(body, url, content_type)
    in_scripts = (
        _ESCAPE.sub(lambda code: chr(int(code[1], 16)), title)
        for script in document.scripts
        for title in _TITLE_IN_SCRIPT.findall(script.text())
    )
    # Hidden lines count: openings are often folded away by team. A line may join a title with
    # its place, so each text node counts by itself too.
    lines = [line.text for line in document.page.lines]
    nodes = document.body.text(separator="\n").splitlines()
    keys = (key for texts in (lines, nodes, list(in_scripts)) for key in _keys(texts[:_MAX_LINES]))
    return CareersPage(frozenset(filter(None, keys)), career_links(document, url))


def is_common_job(job: str) -> bool:
    return "".join(word for word in _words(job) if word not in _RANKS) in _COMMON_TITLES.split()


def _keys(lines: Iterable[str]) -> Iterator[str]:
    for line in map(str.strip, lines):
        if len(line) <= _LONGEST_LINE:
            yield _key(line)
            for divider in islice(_DIVIDER.finditer(line), _MAX_TITLE_PARTS):
                yield _key(line[: divider.start()])


def _key(title: str) -> str:
    """Letters and digits alone, since a job's address keeps little else of its title."""
    return "".join(_words(title))


def _words(title: str) -> list[str]:
    text = unicodedata.normalize("NFKC", title).casefold()
    return _GENDERS.sub("", re.sub(r"[\W_]+", " ", text)).split()
