"""A leaf's watch of one kind, resumed from its last event whenever the API server comes back."""

import http.client
import json
import socket
import ssl
import threading
from contextlib import closing, suppress

from hubsync.sandbox.scope import HOST
from tests.chaos.history import Event, key_of, seen_of


class Watch:
    def __init__(self, cluster, kind, since, prefix):
        self.events = []
        self.resumed = 0
        # Why events are missing, if the server could not resume.
        self.gap = None
        self.cluster, self.kind = cluster, kind
        self._since, self._prefix = since, prefix
        self._path = cluster.resource(kind).path()
        self._tls = ssl.create_default_context(cafile=cluster.certificates.ca)
        self._socket = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._closed.set()
        while self._thread.is_alive():
            if self._socket:
                with suppress(OSError):
                    self._socket.shutdown(socket.SHUT_RDWR)
            self._thread.join(0.1)

    def _run(self):
        opened = 0
        while not (self.gap or self._closed.is_set()):
            link = http.client.HTTPSConnection(HOST, self.cluster.port, context=self._tls)
            with closing(link), suppress(OSError, http.client.HTTPException):
                path = f"{self._path}?watch=true&resourceVersion={self._since}"
                link.request("GET", path, headers={"Authorization": f"Bearer {self.cluster.token}"})
                self._socket = link.sock
                with link.getresponse() as response:
                    if response.status == 200:
                        self.resumed, opened = opened, opened + 1
                        self._read(response)
                    elif response.status == 410:
                        self.gap = f"cannot resume from {self._since}"
            self._closed.wait(0.2)

    def _read(self, response):
        while (line := response.readline()).endswith(b"\n"):
            event = json.loads(line)
            obj = event["object"]
            if event["type"] == "ERROR":
                if obj["code"] == 410:
                    self.gap = f"cannot resume from {self._since}: {obj['message']}"
                return
            self._since = int(obj["metadata"]["resourceVersion"])
            if obj["metadata"]["namespace"].startswith(self._prefix):
                deleted = event["type"] == "DELETED"
                self.events.append(
                    Event(self._since, key_of(self.kind, obj), seen_of(self.kind, obj), deleted)
                )
