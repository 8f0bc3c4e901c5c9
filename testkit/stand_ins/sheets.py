"""A stand-in for Google Sheets on loopback: the v4 API, the token service and the xlsx export."""

import base64
import io
import json
import re
import threading
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, unquote, urlsplit

import openpyxl
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

ACCOUNT = "reader@pricetrail-test.iam.gserviceaccount.com"
API_KEY = "stand-in-api-key"
WRITE_SCOPE = "https://www.googleapis.com/auth/spreadsheets"
HANG_UP = 0
STALL = 1


@dataclass(frozen=True)
class Linked:
    """A cell whose text hides one or more links."""

    text: str
    urls: tuple[str, ...]


@dataclass
class Sheet:
    """`tabs` maps names to rows. A cell is a text, a Linked, or the API's own JSON for a cell."""

    title: str
    tabs: dict
    merges: dict = field(default_factory=dict)
    chart_tabs: tuple = ()
    # "link" (anyone), "editor" or "viewer" (the service account), or "private".
    access: str = "link"
    is_office_file: bool = False


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict
    body: dict
    scope: str | None


class RefusalError(Exception):
    def __init__(self, code, status, message):
        self.code = code
        self.body = {"error": {"code": code, "message": message, "status": status}}


def xlsx_bytes(tabs):
    """A workbook of these tabs. Like Google's export, it keeps one link a cell."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in tabs.items():
        tab = book.create_sheet(name.replace("/", ""))
        for number, row in enumerate(rows, start=1):
            for column, value in enumerate(row, start=1):
                cell = tab.cell(number, column, value.text if isinstance(value, Linked) else value)
                if isinstance(value, Linked):
                    cell.hyperlink = value.urls[0]
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


class SheetsStandIn:
    """Use it in a `with`. `faults` holds statuses (or HANG_UP, STALL) for the next requests."""

    def __init__(self):
        self.sheets = {}
        self.requests = []
        self.faults = []
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.base_url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def add(self, sheet_id, sheet):
        """Serves the sheet, and returns its location."""
        self.sheets[sheet_id] = sheet
        return f"https://docs.google.com/spreadsheets/d/{sheet_id}"

    def key_file(self, folder):
        """A throw-away service-account key that signs in here."""
        path = folder / "service-account.json"
        key = {"client_email": ACCOUNT, "token_uri": f"{self.base_url}/token"}
        path.write_text(json.dumps(key | {"type": "service_account", "private_key": _key()}))
        return path


@cache
def _key():
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(*form, serialization.NoEncryption()).decode()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def _answer(self):
        stand_in = self.server.stand_in
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.path == "/token":
            claims = parse_qs(body.decode())["assertion"][0].split(".")[1]
            scope = json.loads(base64.urlsafe_b64decode(claims + "=="))["scope"]
            return self._send(200, {"access_token": scope, "expires_in": 3600})
        if url.path == "/login":
            return self._send(200, b"<!doctype html><title>Sign in</title>")
        if url.path.startswith("/download/"):
            return self._download(stand_in.sheets[url.path.removeprefix("/download/")])
        scope = self.headers.get("Authorization", "").removeprefix("Bearer ") or None
        request = Request(
            self.command, unquote(url.path), parse_qs(url.query), json.loads(body or "{}"), scope
        )
        stand_in.requests.append(request)
        try:
            if stand_in.faults:
                return self._fail(stand_in.faults.pop(0))
            return self._serve(stand_in.sheets, request)
        except RefusalError as refusal:
            return self._send(refusal.code, refusal.body)

    do_GET = do_POST = do_PUT = _answer  # noqa: N815

    def _fail(self, fault):
        if fault == 429:
            raise RefusalError(429, "RESOURCE_EXHAUSTED", "Quota exceeded for 'Read requests'")
        if fault == STALL:
            self.server.stand_in.closing.wait()
        elif fault != HANG_UP:
            self._send(fault, b"<html>Something else answered</html>")

    def _serve(self, sheets, request):
        sheet_id, action = re.fullmatch(
            r".*?/spreadsheets/(?:d/)?([\w-]+)(.*)", request.path
        ).groups()
        sheet = sheets.get(sheet_id)
        if sheet is None:
            raise RefusalError(404, "NOT_FOUND", "Requested entity was not found.")
        if action == "/export":
            place = f"/download/{sheet_id}" if sheet.access == "link" else "/login"
            return self._send(307, b"", {"Location": place})
        self._check_access(sheet, request)
        if action == ":batchUpdate":
            return self._send(200, _resize(sheet, request.body["requests"]))
        if action.startswith("/values/"):
            return self._send(200, _write(sheet, action.removeprefix("/values/"), request.body))
        return self._send(200, _describe(sheet, request.query))

    def _check_access(self, sheet, request):
        if not request.scope and self.headers.get("x-goog-api-key") != API_KEY:
            message = "API key not valid. Please pass a valid API key."
            raise RefusalError(400, "INVALID_ARGUMENT", message)
        if request.method == "GET":
            allowed = sheet.access == "link" or (request.scope and sheet.access != "private")
        else:
            allowed = sheet.access == "editor" and request.scope == WRITE_SCOPE
        if not allowed:
            raise RefusalError(403, "PERMISSION_DENIED", "The caller does not have permission")
        if sheet.is_office_file:
            message = "This operation is not supported for this document"
            raise RefusalError(400, "FAILED_PRECONDITION", message)

    def _download(self, sheet):
        plain, exact = re.sub(r"\W", "", sheet.title, flags=re.ASCII), quote(sheet.title)
        names = f"attachment; filename=\"{plain}.xlsx\"; filename*=UTF-8''{exact}.xlsx"
        self._send(200, xlsx_bytes(sheet.tabs), {"Content-Disposition": names})

    def _send(self, status, body, headers=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)


def _tab_in(sheet, cell_range):
    match = re.fullmatch(r"'(.*)'(?:!A(\d+))?", cell_range)
    name = match and match[1].replace("''", "'")
    if name not in sheet.tabs:
        raise RefusalError(400, "INVALID_ARGUMENT", f"Unable to parse range: {cell_range}")
    return name, int(match[2] or 1)


def _describe(sheet, query):
    wanted = [_tab_in(sheet, cell_range)[0] for cell_range in query.get("ranges", [])]
    [fields] = query["fields"]
    tabs = []
    for tab_id, name in enumerate([*sheet.tabs, *sheet.chart_tabs]):
        kind = "GRID" if name in sheet.tabs else "OBJECT"
        tab = {"properties": {"sheetId": tab_id, "title": name, "sheetType": kind}}
        if name in wanted and "rowData" in fields:
            rows = [_row(row, fields) for row in sheet.tabs[name]]
            tab["data"] = [{"rowData": rows} if rows else {}]
        if name in sheet.merges and "merges" in fields:
            tab["merges"] = sheet.merges[name]
        if name in wanted or not wanted:
            tabs.append(tab)
    title = {"properties": {"title": sheet.title}} if "properties.title" in fields else {}
    return {**title, "sheets": tabs}


def _row(row, fields):
    cells = [{key: part for key, part in _cell(value).items() if key in fields} for value in row]
    return {"values": cells} if cells else {}


def _cell(value):
    if isinstance(value, dict):
        return value
    if not isinstance(value, Linked):
        return {} if value in ("", None) else {"formattedValue": str(value)}
    if len(value.urls) == 1:
        return {"formattedValue": value.text, "hyperlink": value.urls[0]}
    runs = [{"format": {"link": {"uri": url}}} for url in value.urls]
    return {"formattedValue": value.text, "textFormatRuns": [{"format": {}}, *runs]}


def _resize(sheet, changes):
    for change in changes:
        [(kind, details)] = change.items()
        properties = details["properties"]
        size = properties["gridProperties"]
        if size["frozenRowCount"] >= size["rowCount"]:
            raise RefusalError(400, "INVALID_ARGUMENT", "You can't freeze all visible rows.")
        if kind == "addSheet" and properties["title"] in sheet.tabs:
            raise RefusalError(400, "INVALID_ARGUMENT", "A sheet with the name already exists.")
        name = properties["title"] if kind == "addSheet" else [*sheet.tabs][properties["sheetId"]]
        rows = (sheet.tabs.get(name, []) + [[]] * size["rowCount"])[: size["rowCount"]]
        width = size["columnCount"]
        sheet.tabs[name] = [(row + [""] * width)[:width] for row in rows]
    return {"replies": [{} for _ in changes]}


def _write(sheet, cell_range, body):
    name, first_row = _tab_in(sheet, cell_range)
    for number, values in enumerate(body["values"], start=first_row):
        for column, value in enumerate(values):
            if value is not None:
                sheet.tabs[name][number - 1][column] = value
    return {"updatedRows": len(body["values"])}
