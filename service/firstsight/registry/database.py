"""Connections and transactions. All that differs between SQLite and PostgreSQL is in this file."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import URL, Connection, Insert, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from firstsight.errors import InvalidError, UnavailableError

MIGRATION_LOCK = 0x66697273
SQLITE_OPTIONS = {"timeout": 60, "isolation_level": None}
POSTGRESQL_OPTIONS = {"connect_timeout": 3, "keepalives_idle": 5, "keepalives_interval": 2, "tcp_user_timeout": 10_000}
# A replica that freezes in the middle of a write must not hold its collection's lock for ever.
POSTGRESQL_WRITE = "SET LOCAL idle_in_transaction_session_timeout = '60s'"

log = logging.getLogger(__name__)


class Database:
    def __init__(self, location: str) -> None:
        """`location` is a PostgreSQL URL, an SQLite URL, or the path of an SQLite file."""
        url = _parse(location)
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self.label = str(self.file or url.set(query={}).render_as_string(hide_password=True))
        defaults = SQLITE_OPTIONS if self.file else POSTGRESQL_OPTIONS
        self._engine = create_engine(
            url,
            connect_args={name: value for name, value in defaults.items() if name not in url.query},
            pool_pre_ping=not self.file,
            pool_size=8,
            max_overflow=16,
            hide_parameters=True,
        )
        if self.file:
            event.listen(self._engine, "connect", _configure_sqlite)

    def migrate(self) -> None:
        """Bring the schema up to date. Any number of replicas may do so at once."""
        if not self.file:
            return self._upgrade()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        # Switching a new file to WAL fails, rather than waits, when another process has it open.
        with FileLock(f"{self.file}-lock"):
            return self._upgrade()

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

    @contextmanager
    def connection(self, **options: Any) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection.execution_options(**options)
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if isinstance(error, exc.IntegrityError | exc.DataError):
                raise
            log.warning("The database %s failed: %s", self.label, _cause(error))
            raise UnavailableError("The registry's database is not available. Try again shortly.") from error

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Every read in the block sees the same moment."""
        with self.connection(**({} if self.file else {"isolation_level": "REPEATABLE READ"})) as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """For writing. What the block does not commit is rolled back."""
        with self.connection() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.file else POSTGRESQL_WRITE)
            yield connection

    def close(self) -> None:
        self._engine.dispose()


def insert_missing(connection: Connection, table: Table) -> Insert:
    """An INSERT that passes over rows whose key is there already."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table).on_conflict_do_nothing()
    return postgresql.insert(table).on_conflict_do_nothing()


def _parse(location: str) -> URL:
    try:
        url = make_url(location) if ":/" in location else URL.create("sqlite", database=location)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unknown")
    # An unescaped @ would leave part of the password in the host's name, and so in messages.
    if url.get_backend_name() in ("postgres", "postgresql") and "@" not in (url.host or ""):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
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
