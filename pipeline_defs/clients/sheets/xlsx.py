"""Reads Excel workbooks (.xlsx) by streaming their XML, one tab at a time.

Links can be hidden behind text or built by formulas, and no library reads both at a usable cost.
python-calamine gives neither. openpyxl gives hidden links only by loading every tab, and formulas
and their values only in separate loads: for one tab of twelve with 3,000 rows each, it takes 8.4 s
and 140 MB, against 0.2 s and 46 MB here.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape

from pipeline_defs.clients.sheets.grid import (
    MAX_CELLS,
    MAX_COLUMNS,
    MAX_UNPACKED_BYTES,
    Row,
    Span,
    Spreadsheet,
    apply_hyperlink,
    attach_link,
    column_index,
    fill_merged,
    open_archive,
    parse_errors_explained,
    too_many_cells,
)

_Element = etree._Element
_CHUNK_BYTES = 4 * 2**20
_CELL_ADDRESS = re.compile(rb' r="([A-Z]{1,3})')


class XlsxWorkbook(Spreadsheet):
    def __init__(self, title: str, content: bytes, caveats: Sequence[str] = ()) -> None:
        self.title = title
        self.caveats = caveats
        with parse_errors_explained():
            self._archive = open_archive(content, MAX_UNPACKED_BYTES)
            [self._book] = self._related("", "officeDocument").values()
            parts = self._related(self._book, "worksheet")
            self._parts = {
                unescape(sheet.get("name", "")): parts[_relation_id(sheet)]
                for sheet in self._elements(self._book, "sheet")
                if _relation_id(sheet) in parts
            }
            if not self._parts:
                raise ValueError("no worksheet")
        self.tabs = list(self._parts)

    def read(self, tabs: Sequence[str]) -> list[Iterable[Row]]:
        return [self._rows(self._parts[tab]) for tab in tabs]

    def _rows(self, part: str) -> Iterator[Row]:
        rows: dict[int, Row] = {}
        merges = []
        shared_formulas: dict[str, tuple[str, int]] = {}
        number = cells = 0
        with parse_errors_explained():
            if self._estimate_cells(part) > MAX_CELLS:
                raise too_many_cells(MAX_CELLS)
            urls = self._related(part, "hyperlink")
            for element in self._elements(part, "row", "mergeCell", "hyperlink"):
                if _name(element) == "row":
                    number = int(element.get("r") or number + 1)
                    row = self._row(element, number, shared_formulas)
                    cells += len(row.cells)
                    if row.cells:
                        rows[number] = row
                elif _name(element) == "mergeCell":
                    merges.append(_span(element))
                elif url := urls.get(_relation_id(element)):
                    cells += attach_link(url, _span(element), rows)
                if cells > MAX_CELLS:
                    raise too_many_cells(MAX_CELLS)
        yield from fill_merged([rows[number] for number in sorted(rows)], merges)

    def _estimate_cells(self, part: str) -> int:
        """Counts tags in the raw bytes, since parsing up to the limit would take minutes."""
        cells = 0
        with self._archive.open(part) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                *rows, cut_row = chunk.replace(b"</x:", b"</").split(b"</row>")
                cells += sum(map(_width, rows)) + cut_row.count(b"</c>")
        return cells

    def _row(self, element: _Element, number: int, shared: dict[str, tuple[str, int]]) -> Row:
        row = Row(number, [])
        formulas = {}
        column = -1
        for cell in element:
            letters = cell.get("r", "").rstrip("0123456789")
            column = column_index(letters) if letters else column + 1
            if len(cell) == 0 or not 0 <= column < MAX_COLUMNS:
                continue
            row.cells.extend([""] * (column + 1 - len(row.cells)))
            for child in cell:
                if _name(child) == "f":
                    if child.text:
                        shared[child.get("si", "")] = (child.text, number)
                    formulas[column] = shared.get(child.get("si", ""), ("", number))
                elif _name(child) == "is":
                    row.cells[column] = _rich_text(child)
                elif child.text:
                    row.cells[column] = self._cell_text(child.text, cell)
        for column, (formula, written_in_row) in formulas.items():
            apply_hyperlink(row, column, formula, written_in_row)
        return row

    def _cell_text(self, value: str, cell: _Element) -> str:
        kind = cell.get("t", "n")
        if kind == "s":
            return self._strings[int(value)]
        if kind == "b":
            return "TRUE" if value == "1" else "FALSE"
        if kind != "n":
            return unescape(value)
        with suppress(ValueError, OverflowError):
            if cell.get("s") in self._date_styles:
                return str(from_excel(float(value), self._epoch)).removesuffix(" 00:00:00")
            # Google writes a job's number as 4.055501234E9.
            if re.search(r"[.eE]", value):
                return f"{float(value):.15g}"
        return value

    @cached_property
    def _strings(self) -> list[str]:
        parts = self._related(self._book, "sharedStrings").values()
        return [_rich_text(item) for part in parts for item in self._elements(part, "si")]

    @cached_property
    def _date_styles(self) -> set[str]:
        formats = {str(number): code for number, code in BUILTIN_FORMATS.items()}
        styles: list[str] = []
        for part in self._related(self._book, "styles").values():
            for element in self._elements(part, "numFmt", "cellXfs"):
                if _name(element) == "cellXfs":
                    styles = [formats.get(style.get("numFmtId", ""), "") for style in element]
                else:
                    formats[element.get("numFmtId", "")] = element.get("formatCode", "")
        return {str(index) for index, code in enumerate(styles) if is_date_format(code)}

    @cached_property
    def _epoch(self) -> datetime:
        flags = [element.get("date1904") for element in self._elements(self._book, "workbookPr")]
        return MAC_EPOCH if {"1", "true"} & set(flags) else WINDOWS_EPOCH

    def _related(self, part: str, kind: str) -> dict[str, str]:
        """The parts or URLs of one kind that a part refers to, by their ids."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        if listing not in self._archive.namelist():
            return {}
        related = {}
        for relation in self._elements(listing, "Relationship"):
            if relation.get("Type", "").endswith(f"/{kind}"):
                target = relation.get("Target", "")
                if kind != "hyperlink":
                    target = posixpath.normpath(posixpath.join(folder, target)).lstrip("/")
                related[relation.get("Id", "")] = target
        return related

    def _elements(self, part: str, *names: str) -> Iterator[_Element]:
        """Streams the named elements, in any namespace, and frees each after use."""
        with self._archive.open(part) as stream:
            tags = [f"{{*}}{name}" for name in names]
            for _, element in etree.iterparse(
                stream, tag=tags, resolve_entities=False, remove_comments=True, remove_pis=True
            ):
                if element.getroottree().docinfo.doctype:
                    raise ValueError("a document type, which no workbook has")
                yield element
                element.clear()
                parent, previous = element.getparent(), element.getprevious()
                if parent is not None and previous is not None:
                    parent.remove(previous)


def _width(row: bytes) -> int:
    """How many columns a row's XML has up to its last filled cell, if within MAX_COLUMNS."""
    last = _CELL_ADDRESS.match(row, row.rfind(b' r="', 0, max(row.rfind(b"</c>"), 0)))
    width = column_index(last[1].decode()) + 1 if last else 0
    return max(row.count(b"</c>"), width if width <= MAX_COLUMNS else 0)


def _name(element: _Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _relation_id(element: _Element) -> str:
    return next((value for name, value in element.items() if name.endswith("}id")), "")


def _rich_text(element: _Element) -> str:
    """A string's runs, without the pronunciation that Japanese Excel stores beside them."""
    runs = (run for run in element if _name(run) != "rPh")
    return unescape("".join(text.text or "" for run in runs for text in run.iter("{*}t")))


def _span(element: _Element) -> Span:
    column, first_row, _, last_row = range_boundaries(element.get("ref", ""))
    return Span(first_row or 1, last_row or 1, (column or 1) - 1)
