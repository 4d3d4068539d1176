"""hubsync's real commands, timed beside a kopf peer and bare floors. docs/performance.md gives the method."""
