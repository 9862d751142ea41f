"""A PostgreSQL connection that gives up on a server that has frozen.

TCP's timeouts do not notice one, because its kernel still answers, and its own timeouts freeze with it.
"""

import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.pq import TransactionStatus

R = TypeVar("R")

# Seconds of silence. Outside a transaction, and on entering one, only trivial statements are run.
QUICK_SECONDS = 5
# Inside one, a statement may wait for another replica's write.
SLOW_SECONDS = 120


class ImpatientConnection(psycopg.Connection[Any]):
    def wait(self, gen: PQGen[R], *args: Any, **options: Any) -> R:
        is_idle = self.pgconn.transaction_status == TransactionStatus.IDLE
        return super().wait(self._watched(gen, QUICK_SECONDS if is_idle else SLOW_SECONDS), *args, **options)

    def _watched(self, exchange: PQGen[R], patience: float) -> PQGen[R]:
        """psycopg resumes an exchange when its socket is ready, and several times a second when it is not."""
        try:
            wanted, heard = next(exchange), time.monotonic()
            while (ready := (yield wanted)) or time.monotonic() - heard < patience:
                wanted = exchange.send(ready)
                if ready:
                    heard = time.monotonic()
        except StopIteration as end:
            result: R = end.value
            return result
        self.pgconn.finish()
        raise psycopg.OperationalError(f"no answer for {patience} seconds")
