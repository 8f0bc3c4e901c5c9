"""What all queries share: typed records, filters and paging."""

import math
from collections.abc import Sequence
from decimal import Decimal
from http import HTTPStatus
from typing import Annotated, Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, model_validator
from starlette.exceptions import HTTPException

Id = Annotated[int, Field(ge=1, lt=2**63)]
PageNumber = Annotated[int, Field(ge=1, le=10**9)]
# str() would write a small usage price as 1.5E-7.
Amount = Annotated[Decimal, PlainSerializer(lambda amount: f"{amount:f}", str, when_used="json")]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True, use_attribute_docstrings=True)


_Record = TypeVar("_Record", bound=Record)
_Row = TypeVar("_Row")


class Input(Record):
    """What a query string, a form or a JSON body holds."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, values: Any) -> Any:
        """A form sends the fields that were left empty too."""
        if not isinstance(values, dict):
            return values
        return {name: value for name, value in values.items() if value != ""}


class Body(Input):
    """An order. If a misspelt field were passed over, its default would be acted on."""

    model_config = ConfigDict(extra="forbid")


class Paging(Input):
    page: PageNumber = 1
    per_page: int = Field(default=50, ge=1, le=500)


class Page(Record, Generic[_Row]):
    items: list[_Row]
    total: int
    """The number of rows on all pages."""
    page: int
    per_page: int

    @property
    def last_page(self) -> int:
        return max(1, math.ceil(self.total / self.per_page))


def count_rows(conn: sa.Connection, query: sa.Select[*tuple[Any, ...]]) -> int:
    rows = query.order_by(None).subquery()
    return conn.execute(sa.select(sa.func.count()).select_from(rows)).scalar_one()


def window(query: sa.Select[*tuple[Any, ...]], paging: Paging) -> sa.Select[*tuple[Any, ...]]:
    return query.limit(paging.per_page).offset((paging.page - 1) * paging.per_page)


def rows_with_total(
    conn: sa.Connection, query: sa.Select[*tuple[Any, ...]], paging: Paging
) -> tuple[Sequence[sa.Row[*tuple[Any, ...]]], int]:
    """One page and the number of all rows in one pass, for a query too dear to run twice."""
    counted = query.add_columns(sa.func.count().over().label("total"))
    rows = conn.execute(window(counted, paging)).all()
    if rows:
        return rows, rows[0].total
    return rows, count_rows(conn, query) if paging.page > 1 else 0


def page_of(items: Sequence[_Row], total: int, paging: Paging) -> Page[_Row]:
    return Page(items=list(items), total=total, page=paging.page, per_page=paging.per_page)


def page_in(rows: Sequence[_Row], paging: Paging) -> Page[_Row]:
    start = (paging.page - 1) * paging.per_page
    return page_of(rows[start : start + paging.per_page], len(rows), paging)


def fetch_page(
    conn: sa.Connection, kind: type[_Record], query: sa.Select[*tuple[Any, ...]], paging: Paging
) -> Page[_Record]:
    return page_of(fetch(conn, kind, window(query, paging)), count_rows(conn, query), paging)


def fetch(
    conn: sa.Connection, kind: type[_Record], query: sa.Select[*tuple[Any, ...]]
) -> list[_Record]:
    return [kind.model_validate(dict(row)) for row in conn.execute(query).mappings()]


def missing(noun: str, key: int) -> HTTPException:
    return HTTPException(HTTPStatus.NOT_FOUND, f"There is no {noun} number {key}.")


def found(rows: Sequence[_Row], noun: str, key: int) -> _Row:
    if not rows:
        raise missing(noun, key)
    return rows[0]
