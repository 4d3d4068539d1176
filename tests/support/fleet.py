"""The sandbox's Fleet as tests use it: on borrowed clusters, with SQL at hand."""

import secrets
from collections import defaultdict

import psycopg

from hubsync.sandbox import Fleet


def sql(url, query, *args):
    """Rows as tuples, or [] for a statement that returns none. Placeholders are %s."""
    with psycopg.connect(url, autocommit=True, connect_timeout=30) as connection:
        cursor = connection.execute(query, args or None)
        return cursor.fetchall() if cursor.description else []


class BorrowedFleet(Fleet):
    def __init__(self, box, postgres, database_url, borrow):
        super().__init__(box, postgres, database_url, borrow(), defaultdict(borrow))
        self.namespace = f"test-{secrets.token_hex(4)}"
        self.hub.create_namespace(self.namespace)

    def sql(self, query, *args):
        return sql(self.database_url, query, *args)

    def value(self, query, *args):
        """The first column of the first row, or None."""
        rows = self.sql(query, *args)
        return rows[0][0] if rows else None

    def finish(self):
        """End the services, and print their logs, which pytest shows if the test failed."""
        for service in self.services:
            service.kill()
            print(f"--- log of {service.name} ---", *service.log.splitlines()[-200:], sep="\n")
        crashed = [each.name for each in self.services if "Traceback (most recent call last)" in each.log]
        assert not crashed, f"a traceback in the log of {', '.join(crashed)}"
