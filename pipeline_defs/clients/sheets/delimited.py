"""Reads CSV and TSV files, in the encodings and dialects that spreadsheets save."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import chardet

from pipeline_defs.clients.sheets.grid import (
    MAX_COLUMNS,
    Row,
    SheetError,
    Spreadsheet,
    apply_hyperlink,
)

# Unicode, and the code pages in which Windows saves text.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp874", "cp932", "gb18030", "cp949", "big5"),
    *(f"cp{number}" for number in range(1250, 1259)),
)
# chardet is given only the ends of long ASCII runs, since links outweigh the few letters that tell
# code pages apart: of 37 small sheets in 11 code pages, it misreads 30 whole and 4 this way.
_LONG_ASCII_RUN = re.compile(rb"([\t-\r -~]{8})[\t-\r -~]+([\t-\r -~]{8})")
# In a tie the earlier wins, since prose holds commas more often than tabs.
_DELIMITERS = "\t;,|"
# A file of one column is split at a character that no text holds.
_NO_DELIMITER = "\x1f"
_SAMPLE_RECORDS = 200
_SEPARATOR_LINE = re.compile(rb'"?sep=([\t;,|:^~])"?[\t;, ]*(?:\r\n|\r|\n)', re.IGNORECASE)
_WHOLE_URL = re.compile(r'\s*(?:https?://|www\.)[^\s,;|"]+\s*', re.IGNORECASE)
_SAVE_AGAIN = "Save it again as CSV UTF-8, or as .xlsx."


class DelimitedFile(Spreadsheet):
    tabs = ("",)

    def __init__(self, title: str, content: bytes) -> None:
        self.title = title
        text, encoding = _decode(content)
        if re.match(r"\s*<(!doctype html|html|table|\?xml)", text, re.IGNORECASE):
            raise SheetError(f"it is a web page or XML, not a table. {_SAVE_AGAIN}")
        caveat = f"it was read as {encoding} text; if a name looks wrong, save it as CSV UTF-8"
        self.caveats = [] if encoding.startswith(("ascii", "utf")) else [caveat]
        self._content = text.replace("\ufeff", "").rstrip("\x00\x1a").encode()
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
        """Ranks by cells that are whole URLs, then rows split, then rows of the commonest width.

        An empty score means that the character is not a delimiter in this file.
        """
        sample: list[list[str]] = []
        reader = csv.reader(self._lines(), delimiter=delimiter, skipinitialspace=True)
        with contextlib.suppress(csv.Error):  # SheetReader the rows reports it, with its line.
            sample.extend(islice(filter(None, reader), _SAMPLE_RECORDS))
        split = [cells for cells in sample if len(cells) > 1]
        splits_a_header = any("/" not in "".join(cells) for cells in split)
        whole_urls = sum(bool(_WHOLE_URL.fullmatch(cell)) for cells in split for cell in cells)
        if not splits_a_header and all(_is_one_url(delimiter.join(cells)) for cells in split):
            return ()
        [(width, of_one_width)] = Counter(map(len, split)).most_common(1)
        return whole_urls, len(split), of_one_width, width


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
            yield _parse_leniently(record_lines[0], delimiter, first_line)


def _parse_leniently(line: str, delimiter: str, number: int) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise _cell_too_long(number) from error


def _cell_too_long(line: int) -> SheetError:
    limit = csv.field_size_limit()
    return SheetError(f"line {line} has a cell of over {limit:,} characters. Shorten it.")


def _decode(content: bytes) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    sample = _LONG_ASCII_RUN.sub(rb"\1\2", content).removesuffix(b"\x1a")
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    if (encoding := found["encoding"]) is None:
        raise SheetError(f"it is not a text file. {_SAVE_AGAIN}")
    try:
        return content.decode(encoding), encoding
    except UnicodeError as error:
        raise SheetError(f"it is damaged {encoding.upper()} text. {_SAVE_AGAIN}") from error
