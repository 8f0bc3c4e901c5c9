"""Finds where a page writes the names in an answer, whole or in parts."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from pipeline_defs.extraction.assisted.scene import Scene
from pipeline_defs.extraction.lexicon import words
from pipeline_defs.extraction.lines import Box, Line

_MAX_HEADING_WORDS = 12
_MAX_LINE_LENGTH = 8_000
# "Pro+" is not "Pro". Scripts that have no spaces are compared a character at a time.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|\d+|[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]+\+?")

Words = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Label:
    """A stretch of a line that writes a name, or a part of one."""

    line: Line
    start: int
    end: int
    words: Words
    # The line is there to give it. "Everything in Basic" only mentions a name.
    is_title: bool

    @property
    def text(self) -> str:
        return self.line.text[self.start : self.end]

    @property
    def box(self) -> Box:
        return self.line.run_at(self.start).box


def words_of(text: str) -> Words:
    return tuple(map(_stem, _WORD.findall(text)))


def key_words(name: str) -> frozenset[str]:
    """Those that a page must write: "Pro" of "Pro plan"."""
    return frozenset(words_of(words("plans.plan").sub(" ", name.lower())) or words_of(name))


def find_labels(scene: Scene, names: Collection[str]) -> dict[str, list[Label]]:
    """Each name's labels, in the page's order."""
    wanted = {name: words_of(name) for name in names}
    vocabulary = {word for each in wanted.values() for word in each}
    found: dict[str, list[Label]] = {name: [] for name in names}
    for line in scene.page.lines:
        if not vocabulary.isdisjoint(words_of(line.text[:_MAX_LINE_LENGTH])):
            for name, label in _on_line(scene, line, wanted):
                found[name].append(label)
    return found


def _on_line(scene: Scene, line: Line, wanted: Mapping[str, Words]) -> Iterator[tuple[str, Label]]:
    """The "Pro" within "Pro Max" is no label where the answer has both names."""
    amounts = scene.prices.written.get(line.index, [])
    # Nor is the "m" of "€5/m".
    inside = {at for x in amounts for at in range(x.start, x.end + 2 * x.after.startswith("/"))}
    tokens = [
        found
        for found in _WORD.finditer(line.text, 0, _MAX_LINE_LENGTH)
        if found.start() not in inside
    ]
    stems = [_stem(token[0]) for token in tokens]
    present = set(stems)
    names_at = defaultdict(list)
    for name, name_words in wanted.items():
        for span in _runs(stems, name_words) if present.intersection(name_words) else ():
            names_at[span].append(name)
    covered = 0
    for first, stop in sorted(names_at, key=lambda span: (span[0], -span[1])):
        if stop > covered:
            covered, start, end = stop, tokens[first].start(), tokens[stop - 1].end()
            is_title = _is_title(line, start, end, len(stems) - (stop - first))
            label = Label(line, start, end, tuple(stems[first:stop]), is_title)
            yield from ((name, label) for name in names_at[first, stop])


def _runs(stems: list[str], name: Words) -> Iterator[tuple[int, int]]:
    """Each longest run of a name's words, in any order."""
    start = 0
    for end, stem in enumerate([*stems, ""]):
        if stems[start:end].count(stem) >= name.count(stem):
            if start < end:
                yield start, end
            start = end + (stem not in name)


def _is_title(line: Line, start: int, end: int, other_words: int) -> bool:
    """It is the whole line, the line's first element, or the start or the bulk of a heading."""
    if other_words > _MAX_HEADING_WORDS or line.text.endswith("?"):
        return False
    rest = words("plans.plan").sub("", f"{line.text[:start]} {line.text[end:]}".lower())
    first_element = next(line.pieces())[1]
    return (
        not (other_words and words_of(rest))
        or words_of(first_element) == words_of(line.text[start:end])
        or bool(line.heading_level and (not start or other_words <= 2))
    )


def _stem(word: str) -> str:
    return word.casefold().removesuffix("s") if len(word) > 3 else word.casefold()
