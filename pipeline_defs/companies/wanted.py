"""What the rows say of a company whose website is looked for, in comparable form. Pure."""

from dataclasses import dataclass
from functools import cached_property

from pipeline_defs.companies.names import name_key, name_words

# Words for a trade or a reach, which a firm often leaves out of its address and its logo.
_DESCRIPTORS = """
    technologies technology tech security cybersecurity systems software solutions services labs
    lab group holding holdings international global worldwide networks digital analytics medical
    health electronics industries instruments robotics communications consulting studio studios
    games media ventures ai io com app hq usa uk europe
"""
_DESCRIPTOR_WORDS = frozenset(_DESCRIPTORS.split())
# A shorter name is found inside unrelated ones by chance.
_SHORTEST_PART = 4


@dataclass(frozen=True)
class Wanted:
    names: tuple[str, ...]  # The most trusted first. Empty if only a LinkedIn number is known.
    slugs: tuple[str, ...] = ()  # Of the company links in its rows.
    hints: tuple[str, ...] = ()  # The company as its job links spell it.
    jobs: tuple[str, ...] = ()
    countries: tuple[str, ...] = ()  # As in the hosts of its job links.

    @cached_property
    def own_slugs(self) -> list[str]:
        """The rows' company links that fit the name. Any other may be a recruiter's."""
        return [slug for slug in self.slugs if self.resembles(slug)]

    @cached_property
    def own_hints(self) -> list[str]:
        """Those that fit the name. Any other may be a recruiter."""
        return [hint for hint in self.hints if self.resembles(hint)]

    @cached_property
    def full_keys(self) -> frozenset[str]:
        """The name, and the job links' forms of it that leave nothing out."""
        keys = frozenset(map(name_key, self.names))
        hints = map(name_key, self.own_hints)
        return keys.union(hint for hint in hints if any(key in hint for key in keys))

    @cached_property
    def short_keys(self) -> frozenset[str]:
        """`acme` for Acme Technologies. Many more firms share it than the full name."""
        cores = ("".join(core_words(name)) for name in self.names)
        return frozenset([*cores, *map(name_key, self.own_hints)]) - self.full_keys

    def resembles(self, text: str) -> bool:
        """Whether the text is the name, lengthened or shortened: `acmehq`, `get-acme`, `acme`."""
        return any(_holds(text, name) or _holds(name, text) for name in self.names)


def core_words(name: str) -> list[str]:
    """The name's words, without the descriptors that end it."""
    words = name_words(name)
    while len(words) > 1 and words[-1] in _DESCRIPTOR_WORDS:
        words.pop()
    return words


def word_runs(text: str) -> set[str]:
    """Each run of whole words, joined as a key: `arc` is in `Arc Labs`, but not in `Search`."""
    words = name_words(text)
    return {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}


def _holds(text: str, name: str) -> bool:
    core = "".join(core_words(name))
    return core in word_runs(text) or (len(core) >= _SHORTEST_PART and core in name_key(text))
