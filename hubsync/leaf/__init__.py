"""The leaf service: applies what Postgres places on it, and reports back."""
