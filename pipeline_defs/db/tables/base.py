"""The metadata, column types and column builders that all tables share.

Migrations use the builders too, so the DDL that they produce must not change.
"""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        "uq": "%(table_name)s_%(column_0_N_name)s_key",
        "ix": "%(table_name)s_%(column_0_N_name)s_idx",
    }
)

Timestamp = sa.DateTime(timezone=True)


def storable(text: str) -> str:
    """The text without what Postgres refuses: NUL characters and lone surrogates."""
    if not text.isascii():
        text = text.encode(errors="replace").decode()
    return text.replace("\x00", "")


class Text(sa.TypeDecorator[str]):
    """Text, made storable on its way in. COPY and raw SQL must call `storable` themselves."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return None if value is None else storable(value)


def one_of(states: type[StrEnum]) -> sa.Enum:
    """An enum kept as its text, so that users can query it and a new state needs no migration."""
    return sa.Enum(
        states, native_enum=False, length=32, values_callable=lambda kind: [s.value for s in kind]
    )


def id_column() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True)


def flag(name: str, comment: str | None = None, *, default: bool = False) -> sa.Column[bool]:
    """A boolean that is never null."""
    return sa.Column(
        name, sa.Boolean, nullable=False, server_default=str(default).lower(), comment=comment
    )


def reference(
    name: str, table: str, *, ondelete: str | None = None, **options: Any
) -> sa.Column[int]:
    """A foreign key to the table's id. It is required unless `nullable=True` is given."""
    options.setdefault("nullable", False)
    return sa.Column(
        name, sa.BigInteger, sa.ForeignKey(f"{table}.id", ondelete=ondelete), **options
    )
