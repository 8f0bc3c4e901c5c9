"""CSV and TSV files, in the encodings and dialects that spreadsheets save."""

import codecs
import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pipeline_defs.clients.sheets.formulas import apply_hyperlink
from pipeline_defs.clients.sheets.grid import MAX_COLUMNS, Row, SheetError

# UTF-32 comes first, since its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# In a tie the earlier wins, since prose holds commas more often than tabs.
_DELIMITERS = "\t;,|"
# A file of one column is split at a character that no text holds.
_NO_DELIMITER = "\x1f"
_SAMPLE_RECORDS = 200
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t;,|:^~])"?[\t;, ]*(?:\r\n|\r|\n)', re.IGNORECASE)
_WHOLE_URL = re.compile(r'\s*(?:https?://|www\.)[^\s,;|"]+\s*', re.IGNORECASE)
_SAVE_AGAIN = "Save it again as CSV UTF-8, or as .xlsx."


class DelimitedFile:
    tabs = ("",)

    def __init__(self, title: str, content: bytes) -> None:
        self.title = title
        self._content = _as_utf8(content)
        if declared := _SEPARATOR_LINE.match(self._content):
            self._content = self._content[declared.end() :]
            self._delimiter = declared[1].decode()
        else:
            self._delimiter = self._guess_delimiter()

    def read(self, tabs: Sequence[str]) -> list[Iterable[Row]]:
        return [self._rows() for _ in tabs]

    def _lines(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._content), encoding="utf-8", newline="")

    def _rows(self) -> Iterator[Row]:
        for number, cells in enumerate(_records(self._lines(), self._delimiter), start=1):
            row = Row(number, cells[:MAX_COLUMNS])
            for column, cell in enumerate(row.cells):
                if cell.startswith("="):
                    apply_hyperlink(row, column, cell, number)
            yield row

    def _guess_delimiter(self) -> str:
        """csv.Sniffer is misled by title rows, and by the punctuation in URLs."""
        scores = {delimiter: self._score(delimiter) for delimiter in _DELIMITERS}
        best = max(scores, key=lambda delimiter: scores[delimiter])
        return best if scores[best] else _NO_DELIMITER

    def _score(self, delimiter: str) -> tuple[int, ...]:
        """URLs set free, then rows split, then rows of one width. Empty if it is no delimiter."""
        sample: list[list[str]] = []
        reader = csv.reader(self._lines(), delimiter=delimiter, skipinitialspace=True)
        with contextlib.suppress(csv.Error):  # Reading the rows reports it, with its line.
            sample.extend(islice(filter(None, reader), _SAMPLE_RECORDS))
        split = [cells for cells in sample if len(cells) > 1]
        splits_a_header = any("/" not in "".join(cells) for cells in split)
        urls_set_free = sum(bool(_WHOLE_URL.fullmatch(cell)) for cells in split for cell in cells)
        if not splits_a_header and all(_is_one_url(delimiter.join(cells)) for cells in split):
            return ()
        [(width, of_one_width)] = Counter(map(len, split)).most_common(1)
        return urls_set_free, len(split), of_one_width, width


def _is_one_url(line: str) -> bool:
    """Whether a line's only delimiters stand inside a query, as in `?f_E=2,3&currentJobId=1`."""
    return bool(re.fullmatch(r"[^\s,;|?]+\?\S*[&;]\w+=[^\s,;|]*\s*", line))


def _records(lines: Iterator[str], delimiter: str) -> Iterator[list[str]]:
    """Parses strictly, since a quote that is never closed would swallow the rows after it."""
    record_lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            record_lines.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        first_line = reader.line_num + 1
        record_lines.clear()
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            is_too_long = "field limit" in str(error)
            if is_too_long and len(record_lines) == 1:
                raise _cell_too_long(first_line) from error
            if is_too_long or "".join(record_lines).count('"') % 2 or len(record_lines) > 1:
                raise SheetError(
                    f'a quote (") in the row at line {first_line} is not closed where its cell '
                    "ends, so the rows after it cannot be told apart. Close it or remove it."
                ) from error
            # Text after a closing quote, as in `"Acme" Ltd`, harms no other row.
            yield _leniently(record_lines[0], delimiter, first_line)


def _leniently(line: str, delimiter: str, number: int) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise _cell_too_long(number) from error


def _cell_too_long(line: int) -> SheetError:
    limit = csv.field_size_limit()
    return SheetError(f"line {line} has a cell of over {limit:,} characters. Shorten it.")


def _as_utf8(content: bytes) -> bytes:
    if encoding := _wide_encoding(content):
        try:
            content = content.decode(encoding).encode()
        except UnicodeError as error:
            raise SheetError(f"it is damaged {encoding.upper()} text. {_SAVE_AGAIN}") from error
    content = content.replace(codecs.BOM_UTF8, b"").rstrip(b"\x00\x1a")
    if re.search(rb"[\x00-\x08]{2}", content[:4096]) or content.startswith((b"%PDF", b"\x1f\x8b")):
        raise SheetError(f"it is not a text file. {_SAVE_AGAIN}")
    if re.match(rb"\s*<(!doctype html|html|\?xml)", content, re.IGNORECASE):
        raise SheetError(f"it is a web page or XML, not a table. {_SAVE_AGAIN}")
    try:
        content.decode()
    except UnicodeDecodeError:
        # Line by line, since a file that two programs appended to holds both encodings.
        lines = enumerate(content.splitlines(keepends=True), start=1)
        return b"".join(_line_as_utf8(line, number) for number, line in lines)
    return content


def _wide_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    start = content[:400]
    even_zeros, odd_zeros = start[::2].count(0), start[1::2].count(0)
    if max(even_zeros, odd_zeros) > len(start) / 4 > 4 * min(even_zeros, odd_zeros):
        return "utf-16-be" if even_zeros > odd_zeros else "utf-16-le"
    return None


def _line_as_utf8(line: bytes, number: int) -> bytes:
    with contextlib.suppress(UnicodeDecodeError):
        return line.decode().encode()
    # Western words have no four accents in a row; Cyrillic or Japanese read as Western do.
    if not re.search(rb"[\xc0-\xff]{4}", line):
        with contextlib.suppress(UnicodeDecodeError):
            return line.decode("cp1252").encode()
    raise SheetError(f"line {number} is neither UTF-8 nor Windows-1252 text. {_SAVE_AGAIN}")
