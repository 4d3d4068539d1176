"""Choosing a server. Each host has a timeout of its own, and a writer never gets a standby."""

import asyncio
import os
import ssl
from typing import TYPE_CHECKING, Any

import asyncpg
import orjson

from hubsync.model.errors import HubsyncError, UsageError
from hubsync.store.errors import DRIVER_ERRORS, StoreError, Unavailable, translate
from hubsync.store.url import DatabaseUrl, Host

if TYPE_CHECKING:
    Connection = asyncpg.Connection[asyncpg.Record]
else:
    Connection = asyncpg.Connection

# name: (array OID, element OID), the same in every Postgres. Told these, asyncpg does not look them up
# with three round trips and a recursive query the first time that a statement uses each.
_ARRAYS = {
    "bool": (1000, 16),
    "bytea": (1001, 17),
    "name": (1003, 19),
    "int2": (1005, 21),
    "int4": (1007, 23),
    "int8": (1016, 20),
    "float8": (1022, 701),
    "timestamptz": (1185, 1184),
    "uuid": (2951, 2950),
    "json": (199, 114),
    "jsonb": (3807, 3802),
}
_JSONB_VERSION = b"\x01"
_TLS_ADVICE = (
    "add sslrootcert=FILE with the server's CA to the database URL, or choose an sslmode there yourself "
    "(require: encrypted but not verified; disable: neither)"
)


async def dial(url: DatabaseUrl, name: str, writable: bool, timeout: float) -> tuple[Connection, bool]:
    """A connection to the first host that suits, and whether it goes through a pooler."""
    wanted = "primary" if writable else url.parameters.get("target_session_attrs", "any")
    failures: dict[Host, HubsyncError] = {}
    for wish in ("standby", "any") if wanted == "prefer-standby" else (wanted,):
        for host in url.hosts:
            try:
                async with asyncio.timeout(timeout):
                    return await _dial_host(url, host, name, wish)
            except TimeoutError:
                failures[host] = Unavailable(f"no answer in {timeout:g} s")
            except StoreError as error:
                failures[host] = error
            except asyncpg.ClientConfigurationError as error:
                raise UsageError(f"the database URL cannot be used: {error.args[0]}") from None
            except (*DRIVER_ERRORS, UnicodeError) as error:
                failures[host] = _explain(error, url.sslmode(host))
    message = "cannot connect to Postgres at " + "; ".join(f"{at}: {why}" for at, why in failures.items())
    # A server's refusal says more than another's silence.
    refusals = [type(error) for error in failures.values() if not isinstance(error, Unavailable)]
    raise (refusals[0] if refusals else Unavailable)(message)


def _explain(error: Exception, sslmode: str) -> HubsyncError:
    if isinstance(error, ssl.SSLCertVerificationError):
        return Unavailable(f"its certificate is not trusted ({error.verify_message}): {_TLS_ADVICE}")
    if isinstance(error, ssl.SSLError):
        return Unavailable(f"TLS failed ({error.reason or error}): check sslrootcert, sslcert and sslkey")
    if isinstance(error, ConnectionError) and "rejected SSL upgrade" in str(error):
        return Unavailable(
            f"it offers no TLS, which sslmode={sslmode} needs: turn TLS on there or, on a network "
            "that you trust, add sslmode=disable to the database URL"
        )
    if isinstance(error, OSError) and error.errno:
        return Unavailable(os.strerror(error.errno) if error.errno > 0 else str(error.strerror))
    return translate(error) if isinstance(error, asyncpg.PostgresError) else Unavailable(str(error))


async def _dial_host(url: DatabaseUrl, host: Host, name: str, wish: str) -> tuple[Connection, bool]:
    options: dict[str, Any] = {
        "dsn": url.driver_dsn(host),
        "host": host.name or None,
        "port": host.port,
        "timeout": None,
        "target_session_attrs": "any",
        # PgBouncer refuses most other start-up parameters.
        "server_settings": {"application_name": name} | url.settings,
        "max_cached_statement_lifetime": 0,
    }
    connection: Connection = await asyncpg.connect(**options)
    try:
        # Unnamed, since a pooler would leave a named statement behind for its next client.
        probe = await connection.prepare(
            "select pg_backend_pid(), current_setting('transaction_read_only')::bool", name=""
        )
        ((pid, read_only),) = await probe.fetch()
        if read_only and wish in ("primary", "read-write"):
            raise Unavailable("it is a standby, or read-only: name the primary in the database URL")
        if not read_only and wish in ("standby", "read-only"):
            raise Unavailable("it is a primary, and target_session_attrs asks for a standby")
        pooled = pid != connection.get_server_pid()
        if pooled:
            # The statement cache can be turned off only when connecting, which a pooler makes cheap.
            connection.terminate()
            connection = await asyncpg.connect(**options, statement_cache_size=0)
        await _set_codecs(connection)
    except BaseException:
        connection.terminate()
        raise
    return connection, pooled


def _dump(value: object) -> bytes:
    return value if isinstance(value, bytes) else orjson.dumps(value)


async def _set_codecs(connection: Connection) -> None:
    await connection.set_type_codec(
        "json", schema="pg_catalog", format="binary", encoder=_dump, decoder=orjson.loads
    )
    await connection.set_type_codec(
        "jsonb",
        schema="pg_catalog",
        format="binary",
        encoder=lambda value: _JSONB_VERSION + _dump(value),
        decoder=lambda data: orjson.loads(memoryview(data)[1:]),
    )
    plain = {
        "ns": "pg_catalog",
        "elemdelim": b",",
        "range_subtype": None,
        "attrtypoids": None,
        "basetype": None,
    }
    settings: Any = connection.get_settings()
    settings.register_data_types(
        [plain | {"name": name, "oid": oid, "elemtype": element} for name, (oid, element) in _ARRAYS.items()]
    )
