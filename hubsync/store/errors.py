"""The store's errors. Nothing above the store sees the driver's, and none quotes a payload or a password."""

import re

import asyncpg

from hubsync.model.errors import HubsyncError, RefusedError, UsageError


class StoreError(HubsyncError):
    """Postgres did not do what was asked."""

    def __init__(self, message: str, sqlstate: str = "") -> None:
        super().__init__(message)
        self.sqlstate = sqlstate


class Unavailable(StoreError):
    """The network, a deadline, a shutdown or a read-only server: connect again, later."""


class BadData(StoreError):
    """Postgres refuses a value, and will refuse it again."""


class Deposed(StoreError):
    """Another process leads now, so this one's write was not made."""


class Denied(StoreError):
    """The role lacks a right, or could not log in."""


# Everything that asyncpg raises for a reason outside this program. TimeoutError is an OSError.
DRIVER_ERRORS = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)

# Connection, rollback (deadlock), resources, shutdown or cancel, I/O; read-only, idle too long, lock timeout.
_PASSING = ("08", "40", "53", "57", "58", "25006", "25P03", "55P03")
_LOGIN = 'check the user and password in the database URL; "hubsync leaf rotate NAME" gives a leaf a new one'
_RIGHTS = (
    "connect as the database's owner, or as a member of hubsync_hub (the hub service) or hubsync_reader "
    '(queries); after a restore, run "hubsync db migrate" to put the grants back'
)


def translate(error: Exception) -> HubsyncError:
    """Raise the result `from None`: the driver's error may hold a row or an argument."""
    if not isinstance(error, asyncpg.PostgresError):
        return Unavailable(f"lost the connection to Postgres: {error or type(error).__name__}")
    state = str(getattr(error, "sqlstate", ""))
    # The first argument is the message alone. The detail and the context quote rows.
    message = str(error.args[0]) if error.args else type(error).__name__
    match state:
        case "HS001":
            return Deposed(message, state)
        case "HS002":
            return RefusedError(message)
        case "HS003":
            return UsageError(message)
        case "22P05":
            return BadData("Postgres cannot store the character U+0000 in jsonb", state)
        case "42501":
            return Denied(f"{message}: {_RIGHTS}", state)
        case "3D000":
            return StoreError(f"{message}: create it, or correct the database URL", state)
    # PgBouncer reports a failed login as a protocol violation.
    if state.startswith("28") or (state == "08P01" and "authentication failed" in message):
        return Denied(f"{message}: {_LOGIN}", state)
    if state.startswith(("22", "54")):
        # These messages quote the value, so the condition's name stands in for them.
        condition = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
        return BadData(f"Postgres refused a value: {condition} (SQLSTATE {state})", state)
    if state.startswith(_PASSING):
        return Unavailable(f"Postgres is unavailable: {message}", state)
    return StoreError(f"Postgres answered: {message} (SQLSTATE {state})", state)
