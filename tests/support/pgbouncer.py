"""Debian's PgBouncer, for the `pgbouncer` fixture."""

import os
import socket
from urllib.parse import urlsplit

from hubsync.sandbox.process import Process
from hubsync.sandbox.scope import HOST, unprivileged


class PgBouncer(Process):
    """Transaction pooling in front of a sandbox Postgres. It looks passwords up there, as any role."""

    def __init__(self, box, postgres, program):
        super().__init__(box, "pgbouncer", cwd="/", **unprivileged())
        self.port, self._behind = box.port(), postgres.port
        superuser = urlsplit(postgres.superuser_url)
        (self.directory / "users").write_text(f'"{superuser.username}" "{superuser.password}"\n')
        (self.directory / "ini").write_text(
            f"[databases]\n* = host={HOST} port={postgres.port} auth_user={superuser.username}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"pool_mode = transaction\nauth_type = scram-sha-256\nauth_file = {self.directory / 'users'}\n"
        )
        if account := unprivileged():
            os.chown(self.directory, account["user"], account["group"])
        self.command = [program, self.directory / "ini"]

    def ready(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def url(self, url):
        return url.replace(f":{self._behind}/", f":{self.port}/")
