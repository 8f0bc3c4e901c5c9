"""Guesses a company's domain from its name, as firms choose them. Pure."""

import re
from collections.abc import Iterator

from pipeline_defs.companies.names import name_words
from pipeline_defs.companies.wanted import Wanted, core_words
from pipeline_defs.links.sites import website_url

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


def guess_websites(wanted: Wanted) -> list[str]:
    """Home pages that may be the company's, the likeliest first."""
    if not wanted.names:
        return []
    name = wanted.names[0]
    spellings = [name, *wanted.own_slugs, *wanted.own_hints, *wanted.names]
    full = list(dict.fromkeys(tuple(name_words(each)) for each in spellings))[:_MAX_SPELLINGS]
    core = tuple(core_words(name))
    local = [end for each in wanted.countries[:_MAX_COUNTRIES] for end in _country_endings(each)]
    hosts = [
        *(host for words in [*full, core] for host in _usual(words, local)),
        *(
            f"{label}.{end}"
            for label in ("".join(full[0]), "".join(core))
            for end in _OTHER_ENDINGS
        ),
        *(f"{label}.com" for label in _variants(name, full[0], core)),
        *(f"{start}.com" for words in full for start in _starts(words)),
    ]
    return [url for host in dict.fromkeys(hosts) if (url := website_url(host))]


def _country_endings(country: str) -> list[str]:
    levels = [level for level, codes in _SECOND_LEVELS.items() if country in codes.split()]
    return [*(f"{level}.{country}" for level in levels), country]


def _usual(words: tuple[str, ...], local_endings: list[str]) -> Iterator[str]:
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


def _starts(words: tuple[str, ...]) -> list[str]:
    """A long name is often cut to its first word or two."""
    return [words[0], "".join(words[:2]), "-".join(words[:2])]


def _variants(name: str, words: tuple[str, ...], core: tuple[str, ...]) -> Iterator[str]:
    yield "-".join(name_words(_INNER_CAPITAL.sub(" ", name)))
    if short := _ABBREVIATIONS.get(words[-1]):
        yield from (joiner.join([*words[:-1], short]) for joiner in ("", "-"))
    yield from (prefix + "".join(core) for prefix in _PREFIXES)
    yield from ("".join(core) + suffix for suffix in _SUFFIXES)
