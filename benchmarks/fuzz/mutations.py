"""Ways to mutate an input. Most keep enough of it for a reader to get deep before it meets them."""

import re
from collections.abc import Callable, Sequence
from random import Random

# A reader whose cost grows with the square of its input passes the cap on time at this size.
_MOST_REPEATED_BYTES = 120_000

_NUMBERS = (
    "0", "-1", "-0", "1e999999999", "1e-999999999", "1E400", "NaN", "Infinity", "9" * 5000,
    "0." + "0" * 20_000 + "1", "1,2,3.4.5", "١٢٣٫٤٥", "１２３", "²", "①", "½", "1_000",
    "0x1f", ".5", "99999", "4294967296",
)  # fmt: skip
_JSON_VALUES = (
    "null", "true", "[]", "{}", '""', "[[]]", "[null]", '{"@id": "#"}', '{"@value": {}}', "1.5",
    '"\\u0000"', '"\\ud800"', '["a", 1, {}]', "1e999", '"' + "é" * 3000 + '"',
)  # fmt: skip
_TEXTS = (
    "\x00", "\ufeff", "\u200b", "\u202e", "\xa0", "\r", "\n", "\t", " ", "İ", "ſ", "K", "ß", "ﷺ",
    "e\u0301", "😀", "\u2028", "℀", "／", "<", ">", "</", "<!--", "-->", "<![CDATA[", "]]>", "<?",
    "&", "&#0;", "&#xD800;", "&#x110000;", "&amp;", '"', "'", "\\", "[", "]", "{", "}", "(", ")",
    "%", "%00", "%ff", "%ED%A0%80", "/", "//", "..", ":", ":99999", "@", "?", "#", "*", "=", ",",
    "$", "€", "USD", "kr", "from ", "/mo", "http://", "http://[", "xn--", "<div>", "<table>",
    "<td>", "<select>", "<option>", "<svg>", "<template>", "<script>", "<h1>", "<del>", "<sup>",
    "<a>", "<b>", "<p>$1</p>", "<li>", "<frameset>", '<td colspan="99999" rowspan="99999">',
    '<meta charset="utf-16">', '<meta charset="idna">', '<!DOCTYPE a [<!ENTITY e "&e;&e;">]>',
)  # fmt: skip
_BROKEN_BYTES = (
    b"\xff",
    b"\xc3",
    b"\xe2\x82",
    b"\xed\xa0\x80",
    b"\xff\xfe",
    b"\x1f\x8b",
    b"\x1b$B",
)
_CHARSETS = ("utf-16", "utf-16-be", "utf-32", "cp1252", "shift_jis", "utf-7", "utf-8-sig")

_NUMBER = re.compile(rb"\d[\d.,]{0,20}")
_JSON_VALUE = re.compile(rb'(?<=": )(?:"[^"]{0,200}"|[\d.]+|\{[^{}]{0,400}\})|(?<=":)"[^"]{0,200}"')
_ATTRIBUTE_VALUE = re.compile(rb'(?<==")[^"]{0,200}')
_ELEMENT = re.compile(rb"<(\w{1,20})[^<>]{0,200}>.{0,400}?</\1>", re.DOTALL)
_TAG = re.compile(rb"<[^<>]{1,200}>")
_WORD = re.compile(rb"[^\s<>]{1,40}\s?")

_Span = tuple[int, int]


def mutate(dice: Random, seeds: Sequence[bytes]) -> bytes:
    data = dice.choice(seeds)
    for _ in range(dice.choice((1, 1, 2, 3, 6))):
        find, replace = dice.choice(_EDITS)
        start, end = find(dice, data)
        data = data[:start] + replace(dice, data[start:end]) + data[end:]
    if dice.random() < 0.1:
        other = dice.choice(seeds)
        start, end = _stretch(dice, other)
        cut = dice.randint(0, len(data))
        data = data[:cut] + other[start:end] + data[cut:]
    if dice.random() < 0.1:
        start, end = dice.choice((_stretch, _one_of(_ELEMENT), _one_of(_TAG), _point))(dice, data)
        piece = data[start:end] or _token(dice, b"")
        data = data[:start] + piece * (_MOST_REPEATED_BYTES // len(piece) + 1) + data[end:]
    if dice.random() < 0.03:
        data = data.decode(errors="replace").encode(dice.choice(_CHARSETS), "replace")
    return data[: dice.randint(0, len(data))] if dice.random() < 0.05 else data


def _point(dice: Random, data: bytes) -> _Span:
    position = dice.randint(0, len(data))
    return position, position


def _stretch(dice: Random, data: bytes) -> _Span:
    start = dice.randint(0, len(data))
    return start, start + dice.choice((1, 2, 4, 16, 64, 400))


def _one_of(pattern: re.Pattern[bytes]) -> Callable[[Random, bytes], _Span]:
    def find(dice: Random, data: bytes) -> _Span:
        match = pattern.search(data, dice.randint(0, len(data))) or pattern.search(data)
        return match.span() if match else _point(dice, data)

    return find


def _any(choices: Sequence[str]) -> Callable[[Random, bytes], bytes]:
    return lambda dice, _: dice.choice(choices).encode()


def _token(dice: Random, _: bytes) -> bytes:
    return dice.choice(_BROKEN_BYTES) if dice.random() < 0.1 else dice.choice(_TEXTS).encode()


def _nothing(*_: object) -> bytes:
    return b""


def _noise(dice: Random, old: bytes) -> bytes:
    return dice.randbytes(min(len(old), 4))


def _twice(_: Random, old: bytes) -> bytes:
    return old * 2


_EDITS = (
    (_point, _token),
    (_point, _token),
    (_stretch, _nothing),
    (_stretch, _noise),
    (_one_of(_WORD), _token),
    (_one_of(_NUMBER), _any(_NUMBERS)),
    (_one_of(_NUMBER), _any(_NUMBERS)),
    (_one_of(_JSON_VALUE), _any(_JSON_VALUES)),
    (_one_of(_ATTRIBUTE_VALUE), _any(_NUMBERS + _TEXTS)),
    (_one_of(_TAG), _nothing),
    (_one_of(_ELEMENT), _nothing),
    (_one_of(_ELEMENT), _twice),
)
