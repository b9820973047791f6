"""PostgreSQL with shared connections, which survive a restart of the server."""

import select
from typing import Any

from django.db.backends.postgresql import base, operations
from psycopg.pq import TransactionStatus
from psycopg.types.numeric import Int8

from agents.engine.database.sharing import Sharing

LONGEST_SILENCE = "30s"  # Less than anyone waits for a lock: see agents.engine.locks.
_SIGNED = ("SmallIntegerField", "IntegerField", "BigIntegerField")
_POSITIVE = tuple(f"Positive{name}" for name in _SIGNED)


class _Operations(operations.DatabaseOperations):
    integerfield_type_map = dict.fromkeys(_SIGNED + _POSITIVE, Int8)
    integer_field_ranges = {
        **operations.DatabaseOperations.integer_field_ranges,
        **dict.fromkeys(_SIGNED, (-(2**63), 2**63 - 1)),
        **dict.fromkeys(_POSITIVE, (0, 2**63 - 1)),
    }


class _WideColumns(base.DatabaseWrapper):
    """Columns that hold whatever SQLite's do: text of any length, and integers of 64 bits.

    With narrower columns, one long name would fail a step, and a backup from SQLite might not
    restore. Forms still check max_length.
    """

    ops_class = _Operations
    data_types = {
        **base.DatabaseWrapper.data_types,
        **dict.fromkeys(_SIGNED + _POSITIVE, "bigint"),
        "CharField": "varchar",
    }


class _WithIdleTimeout(_WideColumns):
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
