"""Real Postgres, etcd and kube-apiserver on loopback, for the demo, the tests and the benchmarks.

    with Sandbox() as box:
        fleet = Fleet.start(box, leaves=["a", "b"])
        fleet.start_hub()
        fleet.start_leaf("a", labels={"env": "prod"})

Every process and file belongs to a Sandbox and ends with it, however its owner ends.
"""

from hubsync.sandbox.client import ApiError, Client
from hubsync.sandbox.cluster import Cluster, Etcd
from hubsync.sandbox.fleet import Fleet
from hubsync.sandbox.postgres import Postgres
from hubsync.sandbox.process import Process, start_all
from hubsync.sandbox.programs import program
from hubsync.sandbox.proxy import Proxy
from hubsync.sandbox.scope import Sandbox, SandboxError
from hubsync.sandbox.service import Service

__all__ = [
    "ApiError",
    "Client",
    "Cluster",
    "Etcd",
    "Fleet",
    "Postgres",
    "Process",
    "Proxy",
    "Sandbox",
    "SandboxError",
    "Service",
    "program",
    "start_all",
]
