"""Django's PostgreSQL backend, with a pool that fails at once while the server is down and recovers at once after.

Left alone, the pool makes each caller wait out its whole time-out and hides the reason, sleeps 1, 2, 4… s
between the dead connections that a restart leaves in it, and gives up reconnecting while callers still wait.
"""

import threading
from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool

_answering = threading.Event()


class DatabaseWrapper(base.DatabaseWrapper):
    pool: Any

    def __init__(self, settings_dict: dict[str, Any], alias: str) -> None:
        settings_dict["OPTIONS"]["pool"]["reconnect_failed"] = _keep_trying
        super().__init__(settings_dict, alias)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        while self.pool:
            if not _answering.is_set():
                psycopg.connect(**conn_params).close()
                _answering.set()
            connection = super().get_new_connection(conn_params)
            try:
                ConnectionPool.check_connection(connection)
                return connection
            except psycopg.OperationalError:
                _answering.clear()
                self.pool.putconn(connection)  # which replaces it
        return super().get_new_connection(conn_params)


def _keep_trying(pool: ConnectionPool) -> None:
    # A pool that could not grow, as when the server has no connection to spare, still serves from what it has.
    if pool.get_stats()["pool_size"] == 0:
        _answering.clear()
        pool.check()
