"""Connections and transactions. All that differs between SQLite and PostgreSQL is here."""

import logging
import os
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, Insert, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from firstsight.errors import InvalidError, UnavailableError
from firstsight.registry.postgresql import ImpatientConnection

MIGRATION_LOCK = 0x66697273
WAIT_SECONDS = 120
QUIET_SECONDS = 5
CONNECTIONS_PER_POOL = 4
SQLITE_OPTIONS = {"timeout": WAIT_SECONDS, "isolation_level": None}
POSTGRESQL_OPTIONS = {"connect_timeout": 5, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 10_000}
# A replica that freezes in the middle of a write must not hold its collection's lock for ever.
POSTGRESQL_WRITE = "SET LOCAL idle_in_transaction_session_timeout = '60s'"
NOT_A_FILE = r"^:memory:$|:[^\\].*@|password\s*="

log = logging.getLogger(__name__)


class Database:
    def __init__(self, location: str) -> None:
        """`location` is a PostgreSQL URL, an SQLite URL, or the path of an SQLite file."""
        url = _parse(location)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.label = str(self.file or url.set(query={}).render_as_string(hide_password=True))
        # Apart, so that neither writers who wait for a lock nor long reads hold up the check before a classification.
        self._checks, self._reads, self._writes = _pool(url, isolation_level="AUTOCOMMIT"), _pool(url), _pool(url)
        self._opened: os.stat_result | None = None
        self._quiet_until = 0.0

    def migrate(self) -> None:
        """Bring the schema up to date. Any number of replicas may do so at once."""
        if not self.file:
            return self._upgrade()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        # Switching a new file to WAL fails, rather than waits, when another process has it open.
        with FileLock(f"{self.file}-lock"):
            self._upgrade()
        self._opened = self.file.stat()
        return None

    def _upgrade(self) -> None:
        config = Config()
        config.set_main_option("script_location", "firstsight.registry:migrations")
        with self.transaction() as connection:
            if not self.file:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except (CommandError, exc.DatabaseError) as error:
                raise InvalidError(
                    f"{self.label} belongs to a newer firstsight or to another program, or may not be changed "
                    f"({_cause(error)}). Upgrade firstsight, or choose another --database."
                ) from error
            connection.commit()

    def check(self) -> AbstractContextManager[Connection]:
        """For one quick statement, with no transaction."""
        return self._connect(self._checks)

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every read in the block sees the same moment."""
        with self._connect(self._reads) as connection:
            connection.exec_driver_sql("BEGIN" if self.file else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """For writing. What the block does not commit is rolled back."""
        # SQLite would go on writing to a file that no one can open again.
        if self.file and self._opened and not (self.file.exists() and os.path.samestat(self.file.stat(), self._opened)):
            raise UnavailableError("The registry's file was deleted or replaced while in use. Restart the server.")
        with self._connect(self._writes) as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.file else POSTGRESQL_WRITE)
            yield connection

    def close(self) -> None:
        for pool in (self._checks, self._reads, self._writes):
            pool.dispose()

    @contextmanager
    def _connect(self, pool: Engine) -> Iterator[Connection]:
        try:
            with pool.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if isinstance(error, exc.IntegrityError | exc.DataError):
                raise
            if time.monotonic() >= self._quiet_until:  # In an outage, every request fails alike.
                self._quiet_until = time.monotonic() + QUIET_SECONDS
                log.warning("The database %s failed: %s", self.label, _cause(error))
            raise UnavailableError("The registry's database is not available. Try again shortly.") from error


def insert_missing(connection: Connection, table: Table) -> Insert:
    """An INSERT that passes over rows whose key is there already."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table).on_conflict_do_nothing()
    return postgresql.insert(table).on_conflict_do_nothing()


def _pool(url: URL, **options: Any) -> Engine:
    is_sqlite = url.get_backend_name() == "sqlite"
    defaults = SQLITE_OPTIONS if is_sqlite else POSTGRESQL_OPTIONS
    engine = create_engine(
        url,
        connect_args={name: value for name, value in defaults.items() if name not in url.query},
        pool_pre_ping=not is_sqlite,
        pool_size=CONNECTIONS_PER_POOL,
        max_overflow=0,
        pool_timeout=WAIT_SECONDS,
        hide_parameters=True,
        **options,
    )
    if is_sqlite:
        event.listen(engine, "connect", _configure_sqlite)
    else:
        event.listen(engine, "do_connect", lambda _, __, args, given: ImpatientConnection.connect(*args, **given))
    return engine


def _parse(location: str) -> URL:
    try:
        url = make_url(location) if ":/" in location else URL.create("sqlite", database=location)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unknown")
    # A password must not be taken for part of a host's or a file's name, which messages show.
    if url.get_backend_name() in ("postgres", "postgresql") and location.count("@") <= 1:
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database and not re.search(NOT_A_FILE, url.database):
        return url
    raise InvalidError(
        "--database takes the path of an SQLite file, or postgresql://USER:PASSWORD@HOST/NAME "
        "with special characters percent-encoded."
    )


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
    )


def _cause(error: Exception) -> str:
    return " ".join(str(getattr(error, "orig", error)).split())
