"""A seeded fault run and its checker. Of hubsync, only the sandbox is imported. See docs/chaos.md."""
