import select
from typing import Any

from psycopg.pq import TransactionStatus

from agents.engine.database.sharing import Sharing
from daedalus_site.engines.wide_columns import WideColumns

LONGEST_SILENCE = "30s"  # Less than anyone waits for a lock: see agents.engine.locks.


class _Watched(WideColumns):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """The server ends a silent host's transactions, also those that Django opens itself."""
        connection = super().get_new_connection(conn_params)
        connection.autocommit = True
        connection.execute(f"SET idle_in_transaction_session_timeout = '{LONGEST_SILENCE}'")
        return connection


class DatabaseWrapper(Sharing, _Watched):
    def is_idle(self, connection: Any) -> bool:
        if connection.pgconn.transaction_status != TransactionStatus.IDLE:
            return False
        # All that a server says unasked is that it hangs up, so this needs no round trip.
        poller = select.poll()
        poller.register(connection.fileno(), select.POLLIN)
        return not poller.poll(0)

    def close_if_health_check_failed(self) -> None:
        """Django calls it before each statement. A process thus outlives the server's restart."""
        is_between_transactions = self.autocommit and not self.in_atomic_block
        if self.connection is not None and is_between_transactions and self.connection.closed:
            self.close()
