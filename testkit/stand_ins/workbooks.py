"""OpenDocument spreadsheets, with the XML that LibreOffice writes."""

import io
import zipfile

_VIEW = "https://www.linkedin.com/jobs/view/"
_TYPE = "application/vnd.oasis.opendocument.spreadsheet"
_NAMESPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text")
)
ODS_ROWS = f"""
<table:table-header-rows><table:table-row>
  <table:table-cell table:number-rows-spanned="2">
    <office:annotation><text:p>Call them</text:p></office:annotation>
    <text:p>Möwe <text:s/>AG</text:p></table:table-cell>
  <table:table-cell><text:p><text:a xlink:href="{_VIEW}1">Apply</text:a></text:p></table:table-cell>
  <table:table-cell table:number-columns-repeated="16382"/>
</table:table-row></table:table-header-rows>
<table:table-row><table:covered-table-cell/>
  <table:table-cell table:formula='of:=HYPERLINK("{_VIEW}"&amp;[.C2];"Go")'>
    <text:p>Go</text:p></table:table-cell>
  <table:table-cell office:value-type="float" office:value="2"><text:p>2</text:p></table:table-cell>
</table:table-row>
<table:table-row table:number-rows-repeated="3"><table:table-cell/></table:table-row>
<table:table-row table:number-rows-repeated="2">
  <table:table-cell table:number-columns-repeated="2"/>
  <table:table-cell table:number-columns-repeated="2"><text:p>x</text:p></table:table-cell>
</table:table-row>
<table:table-row table:number-rows-repeated="1048569">
  <table:table-cell table:number-columns-repeated="16384"/></table:table-row>
"""


def ods_bytes(rows):
    start = (
        f'<office:document-content {_NAMESPACES} xmlns:xlink="http://www.w3.org/1999/xlink">'
        '<office:body><office:spreadsheet><table:table table:name="Aug">'
    )
    end = "</table:table></office:spreadsheet></office:body></office:document-content>"
    rows = rows.encode() if isinstance(rows, str) else rows
    return zipped({"mimetype": _TYPE, "content.xml": start.encode() + rows + end.encode()})


def zipped(parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()
