"""A database that is too old, or whose disk is full."""

import contextlib
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from dispatch.errors import StoreUnavailable
from tests.support.commands import refuse, succeed
from tests.support.doctor import assert_finds, examine
from tests.support.servers import Postgres


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=16m,mode=1777", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
            pytest.skip("only root on Linux can make a small disk")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with contextlib.suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        for _ in range(4096):
            filler.write(bytes(8192))
    return disk / "filler"


@pytest.mark.parametrize("is_open", [True, False], ids=["beside a worker", "alone"])
def test_a_full_disk_under_sqlite_is_named_and_a_low_one_warned_of(rig, small_disk, monkeypatch, is_open):
    monkeypatch.setenv("SENDLATER_HOME", str(small_disk))
    monkeypatch.delenv("SENDLATER_DATABASE_URL")
    with contextlib.closing(sqlite3.connect(small_disk / "sendlater.db")) as worker:
        if is_open:
            assert_finds(rig, "disk", "warning", "free")
            worker.execute("SELECT * FROM fleet").fetchall()
        filler = fill(small_disk)

        findings = examine(rig)

        assert "is full" in list(findings.values())[-1]["found"]
        assert "ticks" not in findings
        filler.unlink()
        assert examine(rig)["database"]["health"] == "ok"


def test_a_write_that_finds_sqlite_full_says_so(rig):
    with pytest.raises(StoreUnavailable, match="free some space"), rig.store.database.transaction() as tx:  # noqa: PT012
        tx.connection.exec_driver_sql("PRAGMA max_page_count = 1")
        tx.connection.exec_driver_sql("UPDATE fleet SET master_key_id = zeroblob(10000000)")


@pytest.mark.system
def test_a_full_disk_under_postgresql_is_named(rig, small_disk, monkeypatch):
    with Postgres({"fsync": "on"}) as server:
        (space := small_disk / "space").mkdir()
        shutil.chown(space, server.folder.owner())
        with psycopg.connect(server.url(), autocommit=True) as admin:
            admin.execute(f"CREATE TABLESPACE small LOCATION '{space}'")
            admin.execute("CREATE DATABASE cramped TABLESPACE small")
        monkeypatch.setenv("SENDLATER_DATABASE_URL", server.url("cramped"))
        succeed(rig, "migrate")
        assert "disk" not in examine(rig)

        fill(small_disk)

        assert_finds(rig, "disk", "failed", "is full")


def test_an_old_sqlite_is_refused_by_name(rig, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 35, 5))

    refuse(rig, 2, "3.36 or later", "list")
    assert_finds(rig, "database", "failed", "too old")


def test_an_old_postgresql_is_refused_by_name(pg_rig, monkeypatch):
    monkeypatch.setattr(psycopg.ConnectionInfo, "server_version", 110_022)

    refuse(pg_rig, 2, "PostgreSQL 11 is too old; use 12 or later", "migrate")
    assert_finds(pg_rig, "database", "failed", "too old")


def test_strict_fails_on_a_warning_and_on_nothing_less(rig, monkeypatch):
    monkeypatch.setattr("worker.cli.doctor._STALE_TICK", 120_000)
    assert [rig.cli("doctor", *strict).status for strict in ((), ("--strict",))] == [0, 1]

    rig.store.tick({})

    assert rig.cli("doctor", "--strict").status == 0
