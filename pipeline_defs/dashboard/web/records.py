"""What the JSON API is built from: base models for input and output, paging, and its router."""

import math
from collections.abc import Sequence
from decimal import Decimal
from http import HTTPStatus
from typing import Annotated, Any, Generic, TypeAlias, TypeVar

import sqlalchemy as sa
from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, model_validator

Id = Annotated[int, Field(ge=1, lt=2**63)]
PageNumber = Annotated[int, Field(ge=1, le=10**9)]
PageSize = Annotated[int, Field(ge=1, le=500)]
SearchText = Annotated[str, Field(max_length=2048)]
# str() would write a small usage price as 1.5E-7.
Amount = Annotated[Decimal, PlainSerializer(lambda amount: f"{amount:f}", str, when_used="json")]
Select: TypeAlias = sa.Select[*tuple[Any, ...]]

_T = TypeVar("_T")
_Record = TypeVar("_Record", bound="Record")
# `FromQuery[Paging]` fills a model from the query string.
FromQuery = Annotated[_T, Query()]

_NOUNS = {
    "companies": "company",
    "offers": "offer",
    "price_alerts": "alert",
    "tracked_items": "tracked item",
}


class Record(BaseModel):
    """What the API returns. The docstring under a field describes it in the API reference."""

    model_config = ConfigDict(frozen=True, from_attributes=True, use_attribute_docstrings=True)


class Input(Record):
    """What a query string, a form or a JSON body holds."""

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, values: Any) -> Any:
        """A form also sends the fields that were left empty."""
        if not isinstance(values, dict):
            return values
        return {name: value for name, value in values.items() if value != ""}


class RequestBody(Input):
    """Refuses unknown fields: if a misspelt one were ignored, its default would take effect."""

    model_config = ConfigDict(extra="forbid")


class Paging(Input):
    page: PageNumber = 1
    per_page: PageSize = 50

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.per_page


class Listed(Record, Generic[_T]):
    items: list[_T]


class Paged(Listed[_T], Generic[_T]):
    total: int
    """The number of rows on all pages."""
    page: int
    per_page: int

    @property
    def last_page(self) -> int:
        return max(1, math.ceil(self.total / self.per_page))


class ErrorDetail(Record):
    detail: str
    """What went wrong, and what to do about it."""


# Only for the OpenAPI document: the guard does the checking.
_BEARER = HTTPBearer(auto_error=False, description="PRICETRAIL_TOKEN, if it is set.")


def api_router(tag: str, prefix: str = "/api") -> APIRouter:
    """A router whose routes the API reference lists under `tag`."""
    refused = {"model": ErrorDetail, "description": "The request was refused. Nothing changed."}
    return APIRouter(
        prefix=prefix, tags=[tag], responses={"4XX": refused}, dependencies=[Depends(_BEARER)]
    )


def fetch(conn: sa.Connection, kind: type[_Record], query: Select) -> list[_Record]:
    return [kind.model_validate(dict(row)) for row in conn.execute(query).mappings()]


def fetch_page(
    conn: sa.Connection, kind: type[_Record], query: Select, paging: Paging
) -> Paged[_Record]:
    return page_of(fetch(conn, kind, one_page(query, paging)), count_rows(conn, query), paging)


def rows_with_total(
    conn: sa.Connection, query: Select, paging: Paging
) -> tuple[Sequence[sa.Row[*tuple[Any, ...]]], int]:
    """One page and the number of all rows in one pass, for a query too slow to run twice."""
    counted = query.add_columns(sa.func.count().over().label("total"))
    if rows := conn.execute(one_page(counted, paging)).all():
        return rows, rows[0].total
    return rows, count_rows(conn, query) if paging.page > 1 else 0


def count_rows(conn: sa.Connection, query: Select) -> int:
    rows = query.order_by(None).subquery()
    return conn.execute(sa.select(sa.func.count()).select_from(rows)).scalar_one()


def one_page(query: Select, paging: Paging) -> Select:
    return query.limit(paging.per_page).offset(paging.offset)


def page_of(items: Sequence[_T], total: int, paging: Paging) -> Paged[_T]:
    return Paged(items=list(items), total=total, page=paging.page, per_page=paging.per_page)


def not_found(noun: str, key: int) -> HTTPException:
    return HTTPException(HTTPStatus.NOT_FOUND, f"There is no {noun} number {key}.")


def first_or_404(rows: Sequence[_T], noun: str, key: int) -> _T:
    if not rows:
        raise not_found(noun, key)
    return rows[0]


def get_or_404(conn: sa.Connection, column: sa.ColumnElement[_T], row_id: int) -> _T:
    """One column of the row with this id."""
    values = conn.scalars(sa.select(column).where(column.table.c.id == row_id)).all()
    return first_or_404(values, _NOUNS[column.table.name], row_id)
