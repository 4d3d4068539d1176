"""The `hubsync` command. A foreseen failure is one line on stderr, with status 1, or 2 for bad usage."""

import os
import sys

from hubsync.cli.app import app
from hubsync.cli.output import note
from hubsync.model.errors import HubsyncError, UsageError


def main() -> None:
    try:
        try:
            app(prog_name="hubsync")
        finally:
            sys.stdout.flush()
    except HubsyncError as error:
        note(f"error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except BrokenPipeError:
        # Python flushes again as it exits, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


if __name__ == "__main__":
    main()
