"""The words of prices in many languages, read from the TOML files in this folder.

Each entry is a list of regular expressions, separated by white space, that match lower-case text.
In them `_` stands for a space or a hyphen, and `<name>` for any word of another entry.
"""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

# Only the scripts that put spaces between their words have word boundaries to respect.
_LETTER = "[a-zà-öø-ɏͰ-ԯḀ-ỿ]"
# Any position that is not between two letters.
_BOUNDARY = f"(?<!{_LETTER}(?={_LETTER}))"
_REFERENCE = re.compile(r"<([a-z.]+(?:-[a-z]+)*)>")


@cache
def listed(entry: str) -> tuple[str, ...]:
    """An entry's patterns, in order. An entry's name starts with its file's: `terms.month`."""
    topic, _, name = entry.partition(".")
    return tuple(_entries(topic)[name].split())


@cache
def any_of(entry: str) -> str:
    """A pattern for any word of an entry."""
    pattern = "|".join(listed(entry)).replace("_", r"[\s-]")
    return f"(?:{_REFERENCE.sub(lambda other: any_of(other[1]), pattern)})"


@cache
def words(entry: str) -> re.Pattern[str]:
    """Matches any of an entry's patterns as whole words."""
    return re.compile(f"{_BOUNDARY}{any_of(entry)}{_BOUNDARY}")


@cache
def stems(entry: str) -> re.Pattern[str]:
    """Matches any of an entry's patterns at the start of a word."""
    return re.compile(f"{_BOUNDARY}{any_of(entry)}")


@cache
def anywhere(entry: str) -> re.Pattern[str]:
    """Matches any of an entry's patterns, within a word too."""
    return re.compile(any_of(entry))


# Searching hundreds of alternatives is slow, and short texts such as "Add to cart" or a plan's name
# recur within a page and across a site. So the next two cache their results.
@lru_cache(maxsize=8192)
def has_word(entry: str, text: str) -> bool:
    """Whether the text, in any case, contains one of an entry's patterns as a whole word."""
    return words(entry).search(text.lower()) is not None


@lru_cache(maxsize=8192)
def has_stem(entry: str, text: str) -> bool:
    """Whether a word in the text, in any case, starts with one of an entry's patterns."""
    return stems(entry).search(text.lower()) is not None


@cache
def _entries(topic: str) -> dict[str, str]:
    return tomllib.loads(files(__name__).joinpath(f"{topic}.toml").read_text(encoding="utf-8"))
