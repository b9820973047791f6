"""PostgreSQL with shared connections, which survive a restart of the server."""

import select
from typing import Any

from psycopg.pq import TransactionStatus

from agents.engine.database.sharing import Sharing
from daedalus_site.engines.wide_columns import WideColumns

LONGEST_SILENCE = "30s"  # Less than anyone waits for a lock: see agents.engine.locks.


class _WithIdleTimeout(WideColumns):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Connect, and have the server end any transaction of this host once it goes silent."""
        connection = super().get_new_connection(conn_params)
        connection.autocommit = True
        connection.execute(f"SET idle_in_transaction_session_timeout = '{LONGEST_SILENCE}'")
        return connection


class DatabaseWrapper(Sharing, _WithIdleTimeout):
    def is_idle(self, connection: Any) -> bool:
        if connection.pgconn.transaction_status != TransactionStatus.IDLE:
            return False
        # An idle connection is readable only if the server hung up, so no round trip is needed.
        poller = select.poll()
        poller.register(connection.fileno(), select.POLLIN)
        return not poller.poll(0)

    def close_if_health_check_failed(self) -> None:
        """Drop a closed connection. Django calls this before each statement, then reconnects."""
        is_between_transactions = self.autocommit and not self.in_atomic_block
        if self.connection is not None and is_between_transactions and self.connection.closed:
            self.close()
