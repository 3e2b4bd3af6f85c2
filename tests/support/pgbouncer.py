"""A real PgBouncer in transaction mode, in front of a test's own PostgreSQL."""

import os
import shutil
import signal
from urllib.parse import urlsplit

from tests.support.servers import HOST, _missing, _Server, _unprivileged_user


class PgBouncer(_Server):
    """Wipes the session after every transaction, so that whatever leans on one fails each time, not by luck."""

    _name = "PgBouncer"
    _stop_signal = signal.SIGTERM
    _crash_signal = signal.SIGKILL

    def __init__(self, database_url: str) -> None:
        super().__init__()
        self._database = urlsplit(database_url)
        self._program = (
            shutil.which("pgbouncer")
            or shutil.which("pgbouncer", path="/usr/sbin")
            or _missing("PgBouncer", "`apt install pgbouncer` or `brew install pgbouncer`")
        )
        if os.geteuid() == 0:
            self._owner = _unprivileged_user()

    @property
    def url(self) -> str:
        return f"postgresql://postgres@{HOST}:{self.port}{self._database.path}"

    def _prepare(self) -> None:
        (self.folder / "users").write_text('"postgres" ""\n')

    def _command(self) -> list[str]:
        lines = (
            "[databases]",
            f"* = host={HOST} port={self._database.port}",
            "[pgbouncer]",
            f"listen_addr = {HOST}",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = trust",
            "auth_file = users",
            "pool_mode = transaction",
            "default_pool_size = 3",
            "server_round_robin = 1",
            "server_reset_query_always = 1",
        )
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines) + "\n")
        return [self._program, "pgbouncer.ini"]

    def _is_ready(self, pid: int) -> bool:
        return "process up" in self.log()
