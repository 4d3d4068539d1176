"""Sync Kubernetes specs from a top hub to many leaf hubs, through Postgres."""

__version__ = "0.1.0"
