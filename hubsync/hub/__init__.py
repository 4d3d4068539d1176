"""The hub service: mirrors the top hub into Postgres."""
