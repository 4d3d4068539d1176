"""Alembic migrations: tables and data. Installed as hubsync.migrations."""
