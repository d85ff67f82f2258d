"""Set operations that the ORM lacks. With them, 10,000 rows cost as many statements as one."""

import json
from collections import defaultdict
from typing import Any

from django.db import connection
from django.db.models import BigIntegerField, Field, FloatField, ForeignObject, Func, Lookup, Model, QuerySet, Value


@Field.register_lookup
@ForeignObject.register_lookup
class Among(Lookup):
    """`__in` for integers or strings, with the whole set in one parameter and so no limit on its size."""

    lookup_name = "among"
    prepare_rhs = False

    def as_sqlite(self, compiler: Any, connection: Any) -> Any:
        column, params = self.process_lhs(compiler, connection)
        return f"{column} IN (SELECT value FROM json_each(%s))", [*params, json.dumps(list(self.rhs))]

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        column, params = self.process_lhs(compiler, connection)
        # psycopg sends the smallest integer type that fits. PostgreSQL hashes the set only if it has the
        # column's own type, and otherwise searches all of it for each row.
        cast = "::bigint[]" if self.lhs.output_field.cast_db_type(connection) == "bigint" else ""
        return f"{column} = ANY(%s{cast})", [*params, list(self.rhs)]


class Epoch(Func):
    """A time in seconds since 1970. For many rows, making datetimes would take longer than all the rest."""

    template = "date_part('epoch', %(expressions)s)"
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="round((julianday(%(expressions)s) - 2440587.5) * 86400, 3)")


class Second(Func):
    """As `Epoch`, cut down to the whole second."""

    template = "floor(date_part('epoch', %(expressions)s))::bigint"
    output_field = BigIntegerField()

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, template="CAST(strftime('%%%%s', %(expressions)s) AS INTEGER)")


def plain_rows(values: QuerySet[Any, Any]) -> list[tuple[Any, ...]]:
    """A `values_list` of numbers and text. The ORM would convert each cell, which takes as long as the query."""
    with connection.cursor() as cursor:
        cursor.execute(*values.query.sql_with_params())
        return list(cursor.fetchall())


def insert_from(model: type[Model], source: QuerySet[Any], **columns: Any) -> int:
    """INSERT … SELECT: one new row for each row of `source`. A column is an expression on it, or a constant."""
    optional = (field for field in model._meta.concrete_fields if not (field.primary_key or field.null))
    columns = {field.name: field.get_default() for field in optional} | columns
    fields: list[Any] = [model._meta.get_field(name) for name in columns]
    selected = {
        f"new_{field.name}": value if hasattr(value, "resolve_expression") else Value(value, output_field=field)
        for field, value in zip(fields, columns.values(), strict=True)
    }
    select, params = source.order_by("pk").annotate(**selected).values(*selected).query.sql_with_params()
    quote = connection.ops.quote_name
    names = ", ".join(quote(field.column) for field in fields)
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {quote(model._meta.db_table)} ({names}) {select}", params)
        return int(cursor.rowcount)


def alike(rows: QuerySet[Any], key: str, *fields: str) -> dict[tuple[Any, ...], list[Any]]:
    """The `key` of each row, grouped by `fields`, so that each group can be changed in one statement."""
    groups = defaultdict(list)
    for row in rows.values_list(key, *fields):
        groups[row[1:]].append(row[0])
    return groups
