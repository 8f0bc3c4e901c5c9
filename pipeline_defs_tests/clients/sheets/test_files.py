import io
import zipfile
from datetime import date

import openpyxl
import pytest
import xlwt

from pipeline_defs.clients.sheets import xlsx
from pipeline_defs.clients.sheets.client import open_file
from pipeline_defs.clients.sheets.grid import MAX_FILE_BYTES, SheetError
from pipeline_defs.clients.sheets.locations import locate
from pipeline_defs.runtime.errors import InputError
from testkit.stand_ins.sheets import Linked, xlsx_bytes
from testkit.stand_ins.workbooks import ODS_ROWS, ods_bytes

VIEW = "https://www.linkedin.com/jobs/view/"
CLEAN = f'Firma,Link,Notiz\n"Möwe, Süß",{VIEW}1,"zwei\nZeilen; 5 €"\n\nTarnwick,{VIEW}2,\n'
ROWS = [
    (1, ["Firma", "Link", "Notiz"]),
    (2, ["Möwe, Süß", f"{VIEW}1", "zwei\nZeilen; 5 €"]),
    (3, []),
    (4, ["Tarnwick", f"{VIEW}2", ""]),
]


def delimited_by(mark):
    return CLEAN.replace(", ", "\0").replace(",", mark).replace("\0", ", ")


@pytest.fixture
def read(tmp_path):
    def rows_of(content, name="leads.csv"):
        (tmp_path / name).write_bytes(content)
        sheet = open_file(tmp_path / name)
        return [row for tab in sheet.read(sheet.tabs) for row in tab]

    return rows_of


def with_part(content, name, change):
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed, "w") as new:
        for member in old.namelist():
            part = old.read(member)
            new.writestr(member, change(part.decode()) if member.endswith(name) else part)
    return changed.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")),
        *(delimited_by("\t").encode(name) for name in ("utf-8", "utf-16-le", "utf-16-be")),
        delimited_by(";").encode(),
        delimited_by("|").encode(),
        delimited_by(", ").encode(),
        ("sep=;\r\n" + delimited_by(";")).encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").replace("zwei\r", "zwei").encode() + b"\x1a",
        CLEAN.replace("\n", "\r").replace("zwei\r", "zwei\n").encode(),
    ],
)
def test_every_dialect_gives_the_rows_of_the_clean_file(read, content):
    assert [(row.number, row.cells) for row in read(content)] == ROWS


@pytest.mark.parametrize(
    ("text", "last_row"),
    [
        (f"Leads, August\nBy Ida, Bo\nFirma;Link\nA, B;{VIEW}1\n", ["A, B", f"{VIEW}1"]),
        (f"Link\n{VIEW}1\n{VIEW}?f_E=2,3&currentJobId=2\n", [f"{VIEW}?f_E=2,3&currentJobId=2"]),
        (f"{VIEW}1?a=1&b=2,Tarnwick\n", [f"{VIEW}1?a=1&b=2", "Tarnwick"]),
        (f'Link,Firma\n{VIEW}1,"Möwe" AG\n{VIEW}2,5" Ltd\n', [f"{VIEW}2", '5" Ltd']),
        (f'"=HYPERLINK(""{VIEW}1"";""Tarnwick"")",x\n', ["Tarnwick", "x"]),
    ],
)
def test_punctuation_in_cells_does_not_mislead(read, text, last_row):
    assert read(text.encode())[-1].cells == last_row


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b'a,b\nc,"open\nd,e\n', "quote .* line 2 is not closed"),
        ("a.csv", b'a,b\nc,"open\nd,"e"\nf,g\n', "quote .* line 2 is not closed"),
        ("a.csv", b"a\n" + b"x" * 200_000, "line 2 has a cell of over"),
        ("a.csv", b'a,b\nc,"Acme" ' + b"x" * 200_000, "line 2 has a cell of over"),
        ("a.csv", "ab".encode("utf-16") + b"x", "damaged UTF-16"),
        ("a.csv", b"", "it is empty"),
        ("a.csv", b"%PDF-1.7", "not a text file"),
        ("a.csv", b"<!DOCTYPE html><title>Sign in</title>", "web page"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0 and so on", "damaged, or has a password"),
        ("a.xlsx", b"a,b", "not a workbook"),
        ("a.xlsx", xlsx_bytes({"Aug": [["a"]]})[:-200], "damaged"),
        ("a.numbers", b"a,b", ".numbers files are not read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_its_cause(read, name, content, message):
    with pytest.raises(SheetError, match=message):
        read(content, name)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Łódzkie Zakłady", "Śnieżka"]),
        ("cp1251", ["ООО Вектор", "Ромашка"]),
        ("cp1252", ["Société Générale", "Crème fraîche"]),
        ("cp1254", ["Işık Yazılım", "Doğan Gıda"]),
        ("cp932", ["桜井製作所", "ひかり商事"]),
        ("gbk", ["远山科技有限公司", "青松食品"]),
    ],
)
def test_a_code_page_is_detected_although_the_file_is_mostly_links(read, encoding, names):
    lines = [f"{VIEW}{number},{name}" for number, name in enumerate(["Acme"] * 5000 + names)]
    assert [row.cells[1] for row in read("\n".join(lines).encode(encoding))[-2:]] == names


def test_an_open_document_gives_links_formulas_merges_and_repeats(read):
    assert [(row.number, row.cells, row.targets) for row in read(ods_bytes(ODS_ROWS), "a.ods")] == [
        (1, ["Möwe  AG", "Apply"], {1: [f"{VIEW}1"]}),
        (2, ["Möwe  AG", "Go", "2"], {1: [f"{VIEW}2"]}),
        (6, ["", "", "x", "x"], {}),
        (7, ["", "", "x", "x"], {}),
    ]


@pytest.mark.parametrize(("count", "limit"), [(10**9, "10,000,000 cells"), (2**20, "576 rows")])
def test_an_open_document_that_repeats_past_a_limit_is_refused(read, count, limit):
    rows = ODS_ROWS.replace('rows-repeated="2"', f'rows-repeated="{count}"')
    with pytest.raises(SheetError, match=limit):
        read(ods_bytes(rows), "a.ods")


def test_an_old_workbook_gives_merges_numbers_and_dates(read):
    book = xlwt.Workbook()
    tab = book.add_sheet("Aug")
    tab.write_merge(0, 1, 0, 0, "Möwe")
    tab.write(0, 1, 4055501234)
    tab.write(1, 1, date(2026, 8, 3), xlwt.easyxf(num_format_str="D-MMM-YY"))
    content = io.BytesIO()
    book.save(content)
    rows = [row.cells for row in read(content.getvalue(), "a.xls")]
    assert rows == [["Möwe", "4055501234"], ["Möwe", "2026-08-03"]]


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(SheetError, match="no such file"):
        open_file(tmp_path / "gone.csv")
    with pytest.raises(SheetError, match="not a file"):
        open_file(tmp_path)


def test_files_past_the_size_limits_are_refused_on_opening(tmp_path, monkeypatch):
    with (tmp_path / "big.csv").open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(SheetError, match="limit of 50 MiB"):
        open_file(tmp_path / "big.csv")

    monkeypatch.setattr(xlsx, "MAX_UNPACKED_BYTES", 2**20)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", b" " * (2**20 + 1))
    with pytest.raises(SheetError, match="limit of 1 MiB once unpacked"):
        open_file(tmp_path / "big.xlsx")


def test_a_tab_of_too_many_cells_is_refused(read, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_CELLS", 5)
    with pytest.raises(SheetError, match="limit of 5 cells"):
        read(xlsx_bytes({"Aug": [[None, None, "a"]] * 2}), "a.xlsx")


def test_a_workbook_gives_links_formulas_merges_and_dates(read):
    book = openpyxl.Workbook()
    tab = book.active
    tab.append(["Tarnwick", "Apply", date(2026, 8, 3), True])
    tab.append([None, f'=HYPERLINK("{VIEW}2","Say ""hi""")'])
    tab.append([])
    tab.append([4055501234, f'=IF(A4="","",HYPERLINK("{VIEW}"&$A4,"Go"))'])
    tab.append(["x", f'=HYPERLINK("{VIEW}"&Other!A1,"Go")'])
    tab["B1"].hyperlink = f"{VIEW}1"
    tab.merge_cells("A1:A2")
    content = io.BytesIO()
    book.save(content)

    assert [(row.number, row.cells, row.targets) for row in read(content.getvalue())] == [
        (1, ["Tarnwick", "Apply", "2026-08-03", "TRUE"], {1: [f"{VIEW}1"]}),
        (2, ["Tarnwick", 'Say "hi"'], {1: [f"{VIEW}2"]}),
        (4, ["4055501234", "Go"], {1: [f"{VIEW}4055501234"]}),
        (5, ["x", ""], {}),
    ]


def test_stored_values_and_filled_down_formulas_are_read_as_excel_writes_them(read):
    rows = f"""<sheetData>
        <row><c><v>4.055501234E9</v></c>
          <c t="str"><f t="shared" si="0">HYPERLINK("{VIEW}"&amp;A1,C1)</f><v>One</v></c></row>
        <row><c t="inlineStr"><is><r><t>4</t></r><r><t>2</t></r><rPh><t>yon</t></rPh></is></c>
          <c t="str"><f t="shared" si="0"/><v>Two_x000D_</v></c></row>
        </sheetData><mergeCells><mergeCell ref="C1:XFD1048576"/></mergeCells></worksheet>"""
    content = with_part(
        xlsx_bytes({"Aug": []}), "sheet1.xml", lambda xml: xml.split("<sheetData")[0] + rows
    )
    assert [(row.cells, row.targets) for row in read(content, "a.xlsx")] == [
        (["4055501234", "One"], {1: [f"{VIEW}4055501234"]}),
        (["42", "Two\r"], {1: [f"{VIEW}42"]}),
    ]


def test_a_workbook_that_declares_entities_is_refused(read):
    content = xlsx_bytes({"Aug": [[Linked("a", (VIEW,))]]})
    declared = with_part(content, "sheet1.xml", lambda xml: '<!DOCTYPE w [<!ENTITY a "b">]>' + xml)
    with pytest.raises(SheetError, match="damaged"):
        read(declared, "a.xlsx")


def test_each_spreadsheet_has_one_location(tmp_path):
    google = "https://docs.google.com/spreadsheets/d/1a-B_c"
    forms = [f" {google}/edit?usp=sharing#gid=7", "docs.google.com/spreadsheets/u/1/d/1a-B_c/"]
    assert {locate(form) for form in forms} == {google}
    assert locate("old/../a.csv", tmp_path) == str(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "sheet",
    [
        "https://me:hush@example.org/a.csv?key=hush",
        "https://docs.google.com/document/d/abc",
        "https://docs.google.com/spreadsheets/d/e/2PACX/pubhtml",
        "",
    ],
)
def test_other_addresses_are_refused(sheet):
    with pytest.raises(InputError, match=r"Google Sheet|published copy") as raised:
        locate(sheet)
    assert "hush" not in str(raised.value)
