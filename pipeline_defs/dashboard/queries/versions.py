"""Saved versions of pages, as lines of text, and the lines in which two of them differ."""

from datetime import datetime
from difflib import SequenceMatcher

import sqlalchemy as sa

from pipeline_defs.dashboard.queries.records import Record, missing
from pipeline_defs.tracking.history.proof import SavedPage, latest_version_id, load_version

_LINES_OF_CONTEXT = 3


class Line(Record):
    text: str
    amounts: list[tuple[int, int]]
    """Where each amount starts and ends in `text`, counted in Unicode code points."""


class Version(Record):
    """A page as a check saved it."""

    id: int
    item_id: int
    url: str
    seen_at: datetime
    """When it was first seen."""
    has_screenshot: bool
    lines: list[Line]


class Passage(Record):
    """Lines of an earlier version, and those that stand in their place in a later one."""

    is_changed: bool
    before: list[Line]
    after: list[Line]


def saved_page(conn: sa.Connection, version_id: int) -> SavedPage:
    page = load_version(conn, version_id)
    if page is None:
        raise missing("page version", version_id)
    return page


def get_version(conn: sa.Connection, version_id: int) -> Version:
    page = saved_page(conn, version_id)
    return Version(
        id=page.id,
        item_id=page.item_id,
        url=page.url,
        seen_at=page.seen_at,
        has_screenshot=page.screenshot is not None,
        lines=[Line.model_validate(line) for line in page.lines],
    )


def version_if_kept(conn: sa.Connection, version_id: int | None) -> Version | None:
    return None if version_id is None else get_version(conn, version_id)


def latest_version(conn: sa.Connection, item_id: int) -> Version | None:
    return version_if_kept(conn, latest_version_id(conn, item_id))


def differences(before: Version, after: Version) -> list[list[Passage]]:
    """Each place where the two differ, with a few unchanged lines around it."""
    old, new = before.lines, after.lines
    matcher = SequenceMatcher(None, [line.text for line in old], [line.text for line in new])
    return [
        [
            Passage(is_changed=tag != "equal", before=old[start:end], after=new[new_start:new_end])
            for tag, start, end, new_start, new_end in group
        ]
        for group in matcher.get_grouped_opcodes(_LINES_OF_CONTEXT)
    ]
