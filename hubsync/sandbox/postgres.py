"""A real Postgres on loopback, with password authentication. It never runs as root."""

import os
import secrets
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlencode, urlsplit

from hubsync.sandbox.certificates import issue
from hubsync.sandbox.process import Process
from hubsync.sandbox.programs import program
from hubsync.sandbox.scope import HOST, Sandbox, unprivileged, write_private

SUPERUSER = "postgres"


def database_of(url: str) -> str:
    return unquote(urlsplit(url).path.removeprefix("/"))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Postgres(Process):
    """Durable unless `fsync=False`. With `tls`, it refuses plain connections and its URLs verify it."""

    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.
    halt_signal = signal.SIGQUIT

    def __init__(
        self,
        box: Sandbox,
        name: str = "postgres",
        *,
        fsync: bool = True,
        tls: bool = False,
        max_connections: int = 100,
        settings: Mapping[str, str | int] | None = None,
    ) -> None:
        # The user's PGHOST, PGOPTIONS and the like are meant for some other server.
        self._env = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
        self._env |= {"LC_ALL": "C", "PGCLIENTENCODING": "UTF8"}
        super().__init__(box, name, env=self._env, cwd="/", **unprivileged())
        # libpq looks for client certificates at home, and fails if it may not look.
        self._env["HOME"] = str(self.directory)
        self.port = box.port()
        self.password = secrets.token_hex(12)
        self.certificates = issue(self.directory) if tls else None
        self._data = self.directory / "data"
        self._owners: dict[str, str] = {}
        self._settings: dict[str, str | int] = {
            "listen_addresses": HOST,
            "unix_socket_directories": "",
            "dynamic_shared_memory_type": "mmap",  # In the data directory, so a kill leaks none.
            "max_connections": max_connections,
            "fsync": "on" if fsync else "off",
            "wal_keep_size": "256MB",  # Lets a standby that was cut off catch up.
            **(settings or {}),
        }
        if self.certificates:
            self._settings |= {
                "ssl": "on",
                "ssl_cert_file": str(self.certificates.certificate),
                "ssl_key_file": str(self.certificates.key),
            }

    def start(self) -> Self:
        if not self._data.exists():
            self._initialise()
        flags = [f"--{key}={value}" for key, value in self._settings.items()]
        self.command = [program("postgres"), "-D", self._data, "-p", str(self.port), *flags]
        return super().start()

    def _initialise(self) -> None:
        password = write_private(self.directory / "password", self.password)
        self._hand_over()
        flags = ["--no-sync", "--encoding=UTF8", "--locale=C", "--auth=scram-sha-256", f"--pwfile={password}"]
        self.box.run([program("initdb"), "-D", self._data, "-U", SUPERUSER, *flags], **self.options)
        kind = "hostssl" if self.certificates else "host"
        rules = [f"{kind} {databases} all {HOST}/32 scram-sha-256\n" for databases in ("all", "replication")]
        (self._data / "pg_hba.conf").write_text("".join(rules))

    def _hand_over(self) -> None:
        if account := unprivileged():
            for path in (self.directory, *self.directory.rglob("*")):
                os.chown(path, account["user"], account["group"])

    def ready(self) -> bool:
        # What pg_ctl reads. After a kill the file is stale until the new postmaster writes its own id.
        try:
            lines = (self._data / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return lines[:1] == [str(self.pid)] and lines[-1].strip() == "ready"

    def url(self, database: str = "postgres", user: str = SUPERUSER) -> str:
        """The URL of a database, for the superuser or an owner."""
        password = self._owners.get(user, self.password)
        url = f"postgresql://{user}:{password}@{HOST}:{self.port}/{database}"
        if self.certificates:
            url += "?" + urlencode({"sslmode": "verify-full", "sslrootcert": self.certificates.ca}, safe="/")
        return url

    @property
    def superuser_url(self) -> str:
        return self.url()

    def psql(self, *statements: str, url: str | None = None) -> str:
        """Run statements, by default as the superuser, and return the rows as lines of `a|b`."""
        flags = [f"--command={statement}" for statement in statements]
        return self._client("psql", url or self.superuser_url, "-XAtq", "--set=ON_ERROR_STOP=1", *flags)

    def _client(self, name: str, url: str, *flags: str) -> str:
        # The password goes by the environment, where other users cannot read it.
        password = urlsplit(url).password or ""
        command = [str(program(name)), "--no-password", "-d", url.replace(f":{password}@", "@", 1), *flags]
        return self.box.run(command, env=self._env | {"PGPASSWORD": unquote(password)}).stdout.rstrip("\n")

    def create_database(
        self, name: str | None = None, *, owner: str = "hubsync", template: str = "template0"
    ) -> str:
        """The URL of a new UTF8 database. Its owner has CREATEROLE but is no superuser, as on RDS."""
        name = name or f"db_{secrets.token_hex(4)}"
        if owner not in self._owners:
            password = secrets.token_hex(12)
            self.psql(f"CREATE ROLE {_quoted(owner)} LOGIN CREATEROLE PASSWORD '{password}'")
            self._owners[owner] = password
        self.psql(f"CREATE DATABASE {_quoted(name)} OWNER {_quoted(owner)} TEMPLATE {_quoted(template)}")
        return self.url(name, owner)

    def drop_database(self, url: str) -> None:
        self.psql(f"DROP DATABASE IF EXISTS {_quoted(database_of(url))} WITH (FORCE)")

    def dump(self, url: str) -> Path:
        """A pg_dump of a database, taken as the URL's user."""
        path = self.box.folder("dump") / "database.dump"
        self._client("pg_dump", url, "--format=custom", f"--file={path}")
        return path

    def restore(self, dump: Path, url: str) -> None:
        """Drop the URL's database, ending its sessions, and make it again from a dump."""
        self.drop_database(url)
        self.create_database(database_of(url), owner=urlsplit(url).username or SUPERUSER)
        self._client("pg_restore", url, "--exit-on-error", str(dump))

    def standby(self, name: str = "standby", *, via_port: int | None = None) -> "Postgres":
        """A running streaming replica, with the same passwords. `via_port` streams through a proxy."""
        replica = Postgres(self.box, name, settings=self._settings)
        replica.password, replica._owners = self.password, self._owners
        replica.certificates = self.certificates
        source = self.superuser_url.replace(f":{self.port}/", f":{via_port or self.port}/")
        flags = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", f"--pgdata={replica._data}"]
        self._client("pg_basebackup", source, *flags)
        replica._hand_over()
        return replica.start()

    def promote(self) -> None:
        """Make this standby a primary, and return once it takes writes."""
        self.psql("SELECT pg_promote()")
