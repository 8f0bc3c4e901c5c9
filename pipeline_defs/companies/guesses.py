"""Describes the company whose website is being searched for, and guesses its domain names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pipeline_defs.companies.names import name_key, name_words
from pipeline_defs.links.sites import website_url

# Words for a trade or a reach, which a firm often leaves out of its address and its logo.
_DESCRIPTORS = """
    technologies technology tech security cybersecurity systems software solutions services labs
    lab group holding holdings international global worldwide networks digital analytics medical
    health electronics industries instruments robotics communications consulting studio studios
    games media ventures ai io com app hq usa uk europe
"""
_DESCRIPTOR_WORDS = frozenset(_DESCRIPTORS.split())
# A shorter name is found inside unrelated ones by chance.
_MIN_SUBSTRING_LENGTH = 4

_USUAL_ENDINGS = ("com", "io", "ai", "co")
_OTHER_ENDINGS = ("app", "dev", "net", "org", "tech", "cloud", "so", "xyz", "shop", "de", "co.uk")
# Endings that can finish a name, as in Salt Security and Persona.ly.
_WORD_ENDINGS = """
    academy agency ai app bio capital care cloud co com design dev digital energy finance fm games
    global group health io legal life live ly me media net network security sh shop so software
    solutions studio systems tech tools tv ventures works
"""
# Where firms register under a second level. Elsewhere the country's code is the ending.
_SECOND_LEVELS = {
    "co": "id il in jp ke kr nz th uk za",
    "com": "ar au br cn co eg hk mx my ng pe ph pk sa sg tr tw ua vn",
}
# What firms add when the plain name is taken.
_PREFIXES = ("get", "try", "use", "with", "join", "go", "hey", "my", "team")
_SUFFIXES = ("hq", "app", "labs", "tech", "group", "-hq", "-tech", "-group")
_ABBREVIATIONS = {"technologies": "tech", "technology": "tech", "systems": "sys", "security": "sec"}
_INNER_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])")
_MAX_SPELLINGS = 3
_MAX_COUNTRIES = 2


@dataclass(frozen=True)
class CompanyQuery:
    """What the sheet says about the company, in forms that can be compared with a site."""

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
        """The job links' company names that fit the name. Any other may be a recruiter."""
        return [hint for hint in self.hints if self.resembles(hint)]

    @cached_property
    def full_keys(self) -> frozenset[str]:
        """The keys of the name, and of the job links' spellings that contain all of it."""
        keys = frozenset(map(name_key, self.names))
        hints = map(name_key, self.own_hints)
        return keys.union(hint for hint in hints if any(key in hint for key in keys))

    @cached_property
    def short_keys(self) -> frozenset[str]:
        """`acme` for Acme Technologies. Many more firms share it than the full name."""
        cores = ("".join(_core_words(name)) for name in self.names)
        return frozenset([*cores, *map(name_key, self.own_hints)]) - self.full_keys

    def resembles(self, text: str) -> bool:
        """Whether the text is the name, lengthened or shortened: `acmehq`, `get-acme`, `acme`."""
        return any(_contains_name(text, name) or _contains_name(name, text) for name in self.names)


def _core_words(name: str) -> list[str]:
    """The name's words, without the descriptors that end it."""
    words = name_words(name)
    while len(words) > 1 and words[-1] in _DESCRIPTOR_WORDS:
        words.pop()
    return words


def word_runs(text: str) -> set[str]:
    """Each run of whole words, joined as a key: `arc` is in `Arc Labs`, but not in `Search`."""
    words = name_words(text)
    return {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(end)}


def _contains_name(text: str, name: str) -> bool:
    core = "".join(_core_words(name))
    return core in word_runs(text) or (
        len(core) >= _MIN_SUBSTRING_LENGTH and core in name_key(text)
    )


def guess_websites(query: CompanyQuery) -> list[str]:
    """Home pages that may be the company's, the likeliest first."""
    if not query.names:
        return []
    name = query.names[0]
    spellings = [name, *query.own_slugs, *query.own_hints, *query.names]
    full = list(dict.fromkeys(tuple(name_words(each)) for each in spellings))[:_MAX_SPELLINGS]
    core = tuple(_core_words(name))
    local = [end for each in query.countries[:_MAX_COUNTRIES] for end in _country_endings(each)]
    hosts = [
        *(host for words in [*full, core] for host in _common_hosts(words, local)),
        *(
            f"{label}.{end}"
            for label in ("".join(full[0]), "".join(core))
            for end in _OTHER_ENDINGS
        ),
        *(f"{label}.com" for label in _variants(name, full[0], core)),
        *(f"{start}.com" for words in full for start in _shortened(words)),
    ]
    return [url for host in dict.fromkeys(hosts) if (url := website_url(host))]


def _country_endings(country: str) -> list[str]:
    levels = [level for level, codes in _SECOND_LEVELS.items() if country in codes.split()]
    return [*(f"{level}.{country}" for level in levels), country]


def _common_hosts(words: tuple[str, ...], local_endings: list[str]) -> Iterator[str]:
    label = "".join(words)
    for ending in _WORD_ENDINGS.split():
        # Two letters can end a word too (Bitly), but a longer ending must be a word of its own.
        is_ending = words[-1] == ending or (ending in ("ai", "io", "ly") and label.endswith(ending))
        if is_ending and label != ending:
            yield f"{label.removesuffix(ending)}.{ending}"
    yield from (f"{label}.{ending}" for ending in [*_USUAL_ENDINGS, *local_endings])
    yield from (
        f"{'-'.join(words)}.{ending}" for ending in ["com", "io", "ai", "de", *local_endings]
    )


def _shortened(words: tuple[str, ...]) -> list[str]:
    """A long name is often cut to its first word or two."""
    return [words[0], "".join(words[:2]), "-".join(words[:2])]


def _variants(name: str, words: tuple[str, ...], core: tuple[str, ...]) -> Iterator[str]:
    yield "-".join(name_words(_INNER_CAPITAL.sub(" ", name)))
    if short := _ABBREVIATIONS.get(words[-1]):
        yield from (joiner.join([*words[:-1], short]) for joiner in ("", "-"))
    yield from (prefix + "".join(core) for prefix in _PREFIXES)
    yield from ("".join(core) + suffix for suffix in _SUFFIXES)
