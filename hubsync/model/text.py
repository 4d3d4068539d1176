"""Messages on their way into Postgres."""

# The database cuts a leaf's messages here too.
_MOST_CHARACTERS = 1000


def storable(message: str) -> str:
    """A message that quotes a bad object must not be refused for the same reason as the object."""
    return message.replace("\0", r"\u0000")[:_MOST_CHARACTERS]
