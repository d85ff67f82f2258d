"""Queries that run too often to be built each time. The ORM writes their SQL once.

The rows come back as one JSON value. Fetched one by one, each row of SQLite would give up the
interpreter's lock, and wait to get it back from a busy thread. So times arrive as text: see `moment`.
"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import orjson
from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

_ARGUMENT = object()
_MEMBERS = {
    # The inner array keeps PostgreSQL from expecting so many members that it reads the whole table.
    "postgresql": "SELECT unnest(ARRAY(SELECT json_array_elements_text(%s::json)))",
    "sqlite": "SELECT value FROM json_each(%s)",
}
_AS_JSON = {"postgresql": "json_agg(json_build_array({}))::text", "sqlite": "json_group_array(json_array({}))"}


class Query:
    """`build` takes an expression that stands for the argument, and returns a `values_list`."""

    def __init__(self, build: Callable[[RawSQL], QuerySet[Any, Any]]) -> None:
        self._build = build

    def rows(self, argument: Any) -> list[list[Any]]:
        """In no particular order."""
        sql, parameters = self._statement
        with connection.cursor() as cursor:
            cursor.execute(sql, [argument if each is _ARGUMENT else each for each in parameters])
            found: list[list[Any]] = orjson.loads(cursor.fetchone()[0] or "[]")
        return found

    def _placeholder(self) -> str:
        return "%s"

    @cached_property
    def _statement(self) -> tuple[str, tuple[Any, ...]]:
        query = self._build(RawSQL(self._placeholder(), [_ARGUMENT])).query
        sql, parameters = query.sql_with_params()
        columns = ", ".join(f"c{number}" for number in range(len(query.values_select)))
        return (
            f"WITH found({columns}) AS ({sql}) SELECT {_AS_JSON[connection.vendor].format(columns)} FROM found",
            parameters,
        )


class SetQuery(Query):
    """Its argument is a set of strings, for an `__in` lookup."""

    def rows(self, argument: Collection[str]) -> list[list[Any]]:
        return super().rows(orjson.dumps(list(argument)).decode()) if argument else []

    def _placeholder(self) -> str:
        return _MEMBERS[connection.vendor]


def moment(text: str) -> datetime:
    """A time in a row. Both databases give it in UTC, but only one says so."""
    return datetime.fromisoformat(text).replace(tzinfo=UTC)
