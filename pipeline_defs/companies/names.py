"""Normalizes company names, so that different spellings of one name compare as equal."""

import re
import unicodedata
from difflib import SequenceMatcher
from enum import IntEnum

MAX_NAME_LENGTH = 200

# Only legal forms. `Group`, `Labs` and the like tell real companies apart.
_LEGAL_FORMS = """
    inc incorporated corp corporation co company llc llp lp pllc pbc ltd limited plc pty pte pvt
    gmbh mbh ggmbh ag kg kgaa ohg ug haftungsbeschrankt se ev sa sas sasu sarl sl slu srl spa sau
    bv nv ab as asa aps oy oyj kk ltda lda sro spzoo kft sdnbhd sadecv privatelimited ооо
"""
_LEGAL = frozenset(_LEGAL_FORMS.split())
# As plain words these end ordinary names (`Blue Spa`), so they count only when dotted.
_ALSO_WORDS = frozenset({"spa"})
_MAX_FORM_WORDS = 5  # Words, as in `S.A. de C.V.`
_MIN_SIMILARITY = 0.75  # Two swapped letters in a name of four.
_PLACEHOLDERS = """
    na none null nil tbd tba tbc unknown unbekannt confidential confidentialcompany undisclosed
    stealth stealthstartup stealthmode stealthmodestartup various
"""
_NO_NAMES = frozenset(_PLACEHOLDERS.split())
_FORMULA_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_UNACCENTED = str.maketrans({"ø": "o", "æ": "ae", "œ": "oe", "ł": "l", "đ": "d", "ı": "i"})
_LATIN_ACCENTS = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_LEFT_OUT = re.compile(r"['’`´™®©]")
# A slug has no `&`, so neither the sign nor the word may tell two names apart.
_JOINERS = frozenset({"and", "und"})
_TITLE_DIVIDER = re.compile(r"\s+[-–—·•]\s+|\s*[|｜]\s*|:\s+")
_GENERIC_TITLE = re.compile(r"(?i)home ?(page)?|welcome|start(seite)?|accueil|inicio|index")


class NameRank(IntEnum):
    """Where a company's name came from, most trusted first. The values are stored."""

    COLUMN = 0
    COMPANY_LINK = 1
    JOB_SLUG = 2
    PLACEHOLDER = 3  # The site or the LinkedIn number, until a real name is known.


def name_words(name: str) -> list[str]:
    """The words that identify the company, in lower case and without accents."""
    text = unicodedata.normalize("NFKD", _LEFT_OUT.sub("", name[:MAX_NAME_LENGTH])).casefold()
    text = unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", text)).translate(_UNACCENTED)
    spaced = "".join(char if unicodedata.category(char)[0] in "LNM" else " " for char in text)
    words = [word for word in spaced.split() if word not in _JOINERS] or spaced.split()
    while length := _legal_form_length(words):
        del words[-length:]
    return words[1:] if len(words) > 1 and words[0] == "the" else words


def name_key(name: str) -> str:
    """`acme` for `Acme`, `ACME Inc.` and `acme-inc`. Empty for what is no name, such as `n/a`."""
    key = "".join(name_words(name))[:MAX_NAME_LENGTH]
    return "" if key in _NO_NAMES or _FORMULA_ERROR.fullmatch(name) else key


def name_from_slug(slug: str) -> str:
    return " ".join(word.capitalize() for word in re.split(r"[-_\s]+", slug) if word)


def title_parts(title: str | None) -> list[str]:
    """The parts of a page's title that may be a company's name."""
    parts = (part.strip() for part in _TITLE_DIVIDER.split(title or ""))
    return [part for part in parts if part and not _GENERIC_TITLE.fullmatch(part)]


def is_respelling(key: str | None, other: str | None) -> bool:
    """Whether a cell edited from one name to the other may still mean the same company."""
    if not key or not other:
        return True
    return (
        key in other or other in key or SequenceMatcher(None, key, other).ratio() >= _MIN_SIMILARITY
    )


def are_different_pages(slug: str | None, other: str | None) -> bool:
    """Whether two LinkedIn slugs surely belong to two companies. A number may be anyone's."""
    if not slug or not other or slug.isdecimal() or other.isdecimal():
        return False
    return name_key(slug) != name_key(other)


def _legal_form_length(words: list[str]) -> int:
    """How many of the last words spell a legal form, leaving a name before them."""
    for length in range(min(_MAX_FORM_WORDS, len(words) - 1), 0, -1):
        ending = words[-length:]
        if "".join(ending) in _LEGAL and not (length == 1 and ending[0] in _ALSO_WORDS):
            return length
    return 0
