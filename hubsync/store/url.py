"""Database URLs, as people write them for libpq or pgx.

No error quotes a value: in a malformed URL, any part may be a piece of the password.
"""

import configparser
import difflib
import ipaddress
import os
import re
import ssl
from dataclasses import dataclass, field
from typing import NoReturn
from urllib.parse import quote, unquote, urlencode

from hubsync.model.errors import UsageError

# Long enough for TLS and SCRAM across a continent, short enough that a hung host does not stall a failover.
CONNECT_TIMEOUT = 5.0

_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_TLS_VERSIONS = ("ssl_min_protocol_version", "ssl_max_protocol_version")
# The driver understands these as libpq does.
_DRIVER = (
    *("user", "password", "passfile", "dbname", "krbsrvname", "gsslib"),
    *("sslmode", "sslpassword", "sslnegotiation", *_FILES, *_TLS_VERSIONS),
)
# Sent to the server at start-up.
_SETTINGS = (
    *("application_name", "options", "search_path", "timezone"),
    *("statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"),
)
_OURS = (
    *("host", "hostaddr", "port", "service", "connect_timeout"),
    *("target_session_attrs", "channel_binding", "gssencmode"),
)
# These tune another driver's pool, cache or socket. We hold one connection, and deadlines find dead links.
_IGNORED = re.compile(
    r"pool_\w+|keepalives\w*|tcp_user_timeout|(statement|description)_cache_\w+|default_query_exec_mode"
    r"|prefer_simple_protocol|min_read_buffer_size|client_encoding|fallback_application_name"
    r"|sslsni|sslcompression|load_balance_hosts|pgbouncer"
)
_KNOWN = (*_DRIVER, *_SETTINGS, *_OURS)
_ALIASES = {"database": "dbname"}
_VARIABLES = {key: "PG" + key.replace("_", "").upper() for key in (*_DRIVER, *_OURS, "options")} | {
    "dbname": "PGDATABASE",
    "application_name": "PGAPPNAME",
    "connect_timeout": "PGCONNECT_TIMEOUT",
}
_CHOICES = {
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "target_session_attrs": ("any", "read-write", "primary", "read-only", "standby", "prefer-standby"),
    "channel_binding": ("disable", "prefer", "require"),
    "gssencmode": ("disable", "prefer"),
}
# What says where the server is and how to trust it, and nothing about who connects.
_SHAREABLE = (
    "sslmode",
    "sslrootcert",
    "sslnegotiation",
    "channel_binding",
    "connect_timeout",
    *_TLS_VERSIONS,
)

_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?:(?P<login>(?:(?!\?\w+=)[^/@])*(?:@[^/?@]*)*)@)?"
    r"(?P<hosts>[^/?]*)(?:/(?P<dbname>[^?@]*))?(?:\?(?P<query>.*))?",
    re.IGNORECASE,
)
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:\[\]]*))(?::(\d*))?")
_PAIR = re.compile(r"(\w+)\s*=\s*(?:'((?:\\.|[^\\'])*)'|(?!')((?:\\.|[^\\\s])*))\s*")
_MALFORMED = (
    "is malformed: write postgres://user:password@host:5432/database, "
    "with any of / ? @ & % in the password percent-encoded"
)


@dataclass(frozen=True)
class Host:
    name: str  # a socket's directory if it starts with a slash; the driver's default sockets if empty
    port: int

    @property
    def local(self) -> bool:
        try:
            return ipaddress.ip_address(self.name).is_loopback
        except ValueError:
            return self.name.lower() in ("", "localhost") or self.name.startswith("/")

    @property
    def netloc(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else quote(self.name, safe="")
        return f"{name}:{self.port}"

    def __str__(self) -> str:
        return unquote(self.netloc) if self.name else f"localhost:{self.port}"


@dataclass(frozen=True)
class DatabaseUrl:
    hosts: tuple[Host, ...]
    parameters: dict[str, str] = field(repr=False)

    @property
    def connect_timeout(self) -> float:
        # To libpq, zero means for ever. Here every call has a deadline.
        return int(self.parameters.get("connect_timeout", 0)) or CONNECT_TIMEOUT

    @property
    def settings(self) -> dict[str, str]:
        return self._only(_SETTINGS)

    def sslmode(self, host: Host) -> str:
        mode = self.parameters.get("sslmode")
        # The driver cannot bind channels. Verifying the certificate shuts out the same man in the middle.
        if self.parameters.get("channel_binding") == "require" and mode != "verify-ca":
            return "verify-full"
        if self.parameters.get("sslrootcert") == "system":
            return "verify-full"
        return mode or ("prefer" if host.local else "verify-full")

    def driver_dsn(self, host: Host) -> str:
        """All but the host and port, in the terms that asyncpg knows."""
        query = self._only(_DRIVER) | {"sslmode": self.sslmode(host)}
        roots = query.get("sslrootcert")
        own_roots = os.path.exists(os.path.expanduser("~/.postgresql/root.crt"))
        if query["sslmode"] == "verify-full" and (roots == "system" or not (roots or own_roots)):
            query["sslrootcert"] = ssl.get_default_verify_paths().cafile or _refuse(
                "needs sslrootcert=FILE to verify the server: this machine has no root certificates"
            )
        return "postgres://?" + urlencode(query)

    def for_role(self, role: str, password: str, default_database: str) -> str:
        """A URL of the same servers and database, with none of this one's credentials."""
        hosts = ",".join(host.netloc if host.name else str(host) for host in self.hosts)
        database = self.parameters.get("dbname", default_database)
        query = urlencode(self._only(_SHAREABLE), quote_via=quote, safe="/")
        role, password, database = (quote(part, safe="") for part in (role, password, database))
        return f"postgres://{role}:{password}@{hosts}/{database}" + (f"?{query}" if query else "")

    def _only(self, keys: tuple[str, ...]) -> dict[str, str]:
        return {key: value for key, value in self.parameters.items() if key in keys}


def parse_url(text: str | None) -> DatabaseUrl:
    """Read a URL or a key=value string. A service file, then the PG* variables, fill what it leaves out."""
    text = (text or "").strip()
    is_pairs = not text or re.match(r"\w+\s*=", text)
    given = _accept(_read_pairs(text)) if is_pairs else _read_url(text)
    variables = {key: value for key, name in _VARIABLES.items() if (value := os.environ.get(name))}
    if not text and not variables.keys() & {"host", "hostaddr", "dbname", "service"}:
        raise UsageError("no database was named: set DATABASE_URL, or pass --database-url")
    service = (variables | given).get("service")
    parameters = variables | (_read_service(service) if service else {}) | given
    _check(parameters)
    return DatabaseUrl(_hosts(parameters), parameters)


def _refuse(reason: str) -> NoReturn:
    raise UsageError(f"the database URL {reason}") from None


def _read_url(text: str) -> dict[str, str]:
    url = _URL.fullmatch(text) or _refuse(_MALFORMED)
    hosts = [_HOST.fullmatch(host.strip()) or _refuse(_MALFORMED) for host in url["hosts"].split(",")]
    user, _, password = (url["login"] or "").partition(":")
    parts = {
        "user": user,
        "password": password,
        "dbname": url["dbname"] or "",
        "host": ",".join(host[1] or host[2] for host in hosts),
        "port": ",".join(host[3] or "" for host in hosts),
    }
    query = [pair.partition("=") for pair in (url["query"] or "").split("&") if pair]
    if not all(equals for _, equals, _ in query):
        _refuse(_MALFORMED)
    pairs = [(key, unquote(value)) for key, _, value in query]
    named = {key: unquote(value) for key, value in parts.items() if value}
    return named | _accept(pairs, secret="@" in (url["query"] or ""))


def _read_pairs(text: str) -> list[tuple[str, str]]:
    pairs, position = [], 0
    while position < len(text):
        pair = _PAIR.match(text, position) or _refuse(
            "is malformed: write key=value pairs, with single quotes around a value that has spaces"
        )
        pairs.append((pair[1], re.sub(r"\\(.)", r"\1", pair[2] or pair[3] or "")))
        position = pair.end()
    return pairs


def _read_service(name: str) -> dict[str, str]:
    path = os.environ.get("PGSERVICEFILE") or os.path.expanduser("~/.pg_service.conf")
    services = configparser.ConfigParser(interpolation=None)
    try:
        services.read(path, encoding="utf-8-sig")
        return _accept(services.items(name))
    except (configparser.Error, UnicodeError):
        _refuse(f"names a service that cannot be read from {path}")


def _accept(pairs: list[tuple[str, str]], *, secret: bool = False) -> dict[str, str]:
    """Keep the parameters that count. Once `secret`, an unknown name may be the tail of a password."""
    accepted = {}
    for written, value in pairs:
        key = _ALIASES.get(written, written.lower())
        if key in _KNOWN:
            accepted[key] = value
        elif not _IGNORED.fullmatch(key):
            name = "(not shown, as it may be part of the password)" if secret else repr(written)
            close = difflib.get_close_matches(key, _KNOWN, n=1, cutoff=0.75)
            advice = f"did you mean {close[0]}?" if close else "server settings go in options=-cNAME=VALUE"
            _refuse(f"has an unknown parameter {name}: {advice}")
        secret = secret or key.endswith("password")
    return {key: value for key, value in accepted.items() if value}


def _check(parameters: dict[str, str]) -> None:
    if any(re.search("[\0\ud800-\udfff]", value) for value in parameters.values()):
        _refuse("holds a NUL, or bytes that are not UTF-8")
    for key, choices in _CHOICES.items():
        if parameters.get(key, choices[0]) not in choices:
            _refuse(f"has a bad {key}: use one of {', '.join(choices)}")
    if not re.fullmatch(r"\d{1,6}", parameters.get("connect_timeout", "0")):
        _refuse("has a bad connect_timeout: use a whole number of seconds")
    if parameters.get("sslrootcert") == "system" and parameters.get("sslmode") not in (None, "verify-full"):
        _refuse("has sslrootcert=system, which needs sslmode=verify-full")
    for key in _FILES:
        path = parameters.get(key, "system")
        if path != "system" and parameters.get("sslmode") != "disable" and not os.access(path, os.R_OK):
            _refuse(f"names an {key} file that is missing or unreadable")


def _hosts(parameters: dict[str, str]) -> tuple[Host, ...]:
    if "host" in parameters and "hostaddr" in parameters:
        _refuse("has both host and hostaddr: keep one")
    names = [name.strip() for name in (parameters.get("host") or parameters.get("hostaddr", "")).split(",")]
    written = parameters.get("port", "").strip(",") and parameters["port"]
    ports = [port.strip() or "5432" for port in (written or os.environ.get("PGPORT", "")).split(",")]
    if not all(re.fullmatch(r"\d{1,5}", port) and 0 < int(port) < 65536 for port in ports):
        _refuse("has a bad port: use a number from 1 to 65535")
    if not all(re.fullmatch(r"/.*|[\w.:%-]*", name) for name in names):
        _refuse(_MALFORMED)
    if len(ports) not in (1, len(names)):
        _refuse(f"has {len(ports)} ports for {len(names)} hosts")
    return tuple(Host(name, int(ports[index % len(ports)])) for index, name in enumerate(names))
