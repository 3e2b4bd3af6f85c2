"""A marked text, and every byte in which to look for it."""

from pathlib import Path

from sqlalchemy import inspect

MARKER = "marmalade-kestrel"


def everything_stored(rig):
    with rig.store.database.transaction() as tx:
        tables = inspect(tx.connection).get_table_names()
    values = [value for table in tables for row in rig.sql(f"SELECT * FROM {table}") for value in row]
    stored = [bytes(v) if isinstance(v, bytes | memoryview) else str(v).encode() for v in values]
    if (url := rig.settings.database_url).startswith("sqlite"):
        file = Path(url.removeprefix("sqlite:///"))
        stored += [path.read_bytes() for path in (file, file.with_name(f"{file.name}-wal")) if path.exists()]
    return b"\n".join(stored)
