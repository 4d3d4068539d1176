"""The fleet page: read-only, rendered on the server, from the queries that the commands use."""
