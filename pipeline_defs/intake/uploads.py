"""Stores the spreadsheets that are uploaded on the dashboard.

They are kept in Postgres, so that every worker and backup has them. An upload is a draft until the
user has seen its preview and added it.
"""

from pathlib import PurePosixPath, PureWindowsPath

import sqlalchemy as sa

from pipeline_defs.clients.sheets.cells import printable
from pipeline_defs.clients.sheets.client import SheetsClient, open_content
from pipeline_defs.clients.sheets.grid import SheetError, Spreadsheet, too_large
from pipeline_defs.clients.sheets.locations import UPLOAD
from pipeline_defs.db.database import Database
from pipeline_defs.db.tables.intake import uploads

MAX_UPLOAD_BYTES = 20 * 2**20
_DRAFTS_KEPT = 5
_MAX_NAME_LENGTH = 200


def open_source(db: Database, sheets: SheetsClient, location: str) -> Spreadsheet:
    """Opens any source: an upload, a file or a Google Sheet."""
    if not location.startswith(UPLOAD):
        return sheets.open(location)
    return _open(db, (uploads.c.name == location.removeprefix(UPLOAD)) & ~uploads.c.is_draft)[1]


def store_draft(db: Database, file_name: str, content: bytes) -> int:
    """Stores a file if it opens, and returns its id. Its name is only a label, never a path."""
    name = " ".join(printable(PureWindowsPath(file_name).name).split())[-_MAX_NAME_LENGTH:]
    if len(content) > MAX_UPLOAD_BYTES:
        raise too_large(MAX_UPLOAD_BYTES)
    open_content(PurePosixPath(name), content)
    draft = uploads.insert().values(name=name, content=content, is_draft=True, uploaded_at=db.now())
    latest = sa.select(uploads.c.id).where(uploads.c.is_draft).order_by(uploads.c.id.desc())
    with db.begin() as conn:
        draft_id: int = conn.execute(draft.returning(uploads.c.id)).scalar_one()
        is_abandoned = uploads.c.id.in_(latest.offset(_DRAFTS_KEPT))
        conn.execute(uploads.delete().where(is_abandoned))
    return draft_id


def open_draft(db: Database, draft_id: int) -> tuple[str, Spreadsheet]:
    """The location that the draft will have, and its spreadsheet."""
    return _open(db, uploads.c.id == draft_id)


def keep_draft(conn: sa.Connection, draft_id: int, location: str) -> None:
    """Makes the draft a source, replacing any earlier upload of the same name."""
    is_earlier = (uploads.c.name == location.removeprefix(UPLOAD)) & ~uploads.c.is_draft
    conn.execute(uploads.delete().where(is_earlier, uploads.c.id != draft_id))
    if not conn.execute(uploads.update().filter_by(id=draft_id).values(is_draft=False)).rowcount:
        raise _gone()


def delete_upload(conn: sa.Connection, location: str) -> None:
    conn.execute(uploads.delete().where(UPLOAD + uploads.c.name == location))


def _open(db: Database, is_wanted: sa.ColumnElement[bool]) -> tuple[str, Spreadsheet]:
    with db.begin() as conn:
        upload = conn.execute(uploads.select().where(is_wanted)).first()
    if upload is None:
        raise _gone()
    return UPLOAD + upload.name, open_content(PurePosixPath(upload.name), upload.content)


def _gone() -> SheetError:
    return SheetError("that upload is no longer kept. Upload the file again.")
