"""Errors meant for people. Each is one line: what failed, on which object, and what to do."""


class HubsyncError(Exception):
    """Ends a command with status 1. A service logs it and tries again."""


class UsageError(HubsyncError):
    """Bad usage or config, which no retry can mend: ends a command or a service with status 2."""


class RefusedError(HubsyncError):
    """Going on would be unsafe, such as on a foreign schema: ends a command or a service with status 1."""


class ObjectError(HubsyncError):
    """One object cannot be stored, placed or rendered. It becomes that object's problem, and no other's."""
