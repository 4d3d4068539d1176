"""Kinds, cleaning, selectors and config: pure, with no I/O."""
