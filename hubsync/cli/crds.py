"""`hubsync crds`."""

from hubsync.model.crds import crds as definitions


def crds() -> None:
    """Print hubsync's CRDs, for kubectl apply."""
    print(definitions(), end="")
