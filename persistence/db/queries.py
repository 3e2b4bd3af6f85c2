"""SQL written once for both databases.

`{now}` is the database's clock in Unix milliseconds. `{rows}` is a table `v` of the values passed with
the query, so that a whole batch is one statement. Text inside `/*pg ... */` is for PostgreSQL alone.
"""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from persistence.db.arrays import Array

# It is worked out for each row, and `extract` would do that in slow exact arithmetic.
_POSTGRESQL_NOW = "CAST(floor(date_part('epoch', statement_timestamp()) * 1000) AS bigint)"
_SQLITE_NOW = "CAST((julianday('now') - 2440587.5) * 86400000 + 0.5 AS INTEGER)"
_POSTGRESQL_ONLY = re.compile(r"/\*pg(.*?)\*/", re.DOTALL)
_PARAMETER = re.compile(r"(?<![:\w]):(\w+)")


class Query:
    def __init__(self, sql: str, rows: str = "") -> None:
        """`rows` names the columns of `v` and their PostgreSQL types: "pk bigint, body bytea"."""
        columns = [column.split() for column in rows.split(",") if column]
        self._types = dict(columns)
        arrays = ", ".join(f"CAST(:v{index} AS {kind}[])" for index, (_, kind) in enumerate(columns))
        unnest = f"unnest({arrays}) AS v({', '.join(name for name, _ in columns)})"
        members = ", ".join(
            f"{'unhex' if kind == 'bytea' else ''}(json_extract(value, '$[{index}]')) AS {name}"
            for index, (name, kind) in enumerate(columns)
        )
        each = f"(SELECT {members} FROM json_each(:v)) AS v"
        self.postgresql = _POSTGRESQL_ONLY.sub(r"\1", sql).format(now=_POSTGRESQL_NOW, rows=unnest)
        self.sqlite = _POSTGRESQL_ONLY.sub("", sql).format(now=_SQLITE_NOW, rows=each)

    @cached_property
    def for_psycopg(self) -> str:
        return _PARAMETER.sub(r"%(\1)s", self.postgresql.replace("%", "%%"))

    def named(self, row: Sequence[Any]) -> dict[str, Any]:
        return dict(zip(self._types, row, strict=True))

    def postgresql_rows(self, rows: Sequence[Sequence[Any]]) -> dict[str, Any]:
        columns = zip(self._types.values(), zip(*rows, strict=True), strict=True)
        return {f"v{index}": Array(*column) for index, column in enumerate(columns)}


class EachRow:
    """A SELECT that is made for each row `v`, and gives at most `v.room` rows for it. `{v}` leads its FROM."""

    def __init__(self, sql: str, rows: str) -> None:
        inner = sql.replace("{v}", "")
        self.together = Query(
            f"SELECT f.* FROM {{rows}} CROSS JOIN LATERAL ({inner} LIMIT v.room) AS f", rows
        )
        # SQLite has no LATERAL, and no round trips to save either.
        one_row = ", ".join(f":{name} AS {name}" for name, _ in map(str.split, rows.split(",")))
        self.alone = Query(sql.replace("{v}", f"(SELECT {one_row}) AS v,") + " LIMIT :room")


def sqlite_rows(rows: Sequence[Sequence[Any]]) -> dict[str, Any]:
    return {"v": json.dumps(rows, default=bytes.hex)}


def add_sqlite_functions(connection: Any) -> None:
    """Give SQLite the few functions that the queries need, with PostgreSQL's meaning."""

    def known(values: tuple[int | None, ...]) -> list[int]:
        return [value for value in values if value is not None]

    add = connection.create_function
    add("least", -1, lambda *values: min(known(values), default=None), deterministic=True)
    add("greatest", -1, lambda *values: max(known(values), default=None), deterministic=True)
    add("strpos", 2, lambda whole, part: whole.find(part) + 1, deterministic=True)
    add("unhex", 1, lambda digits: None if digits is None else bytes.fromhex(digits), deterministic=True)
