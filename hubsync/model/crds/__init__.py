"""The CRDs that hubsync ships."""

from importlib.resources import files

_FILES = ("namespaceplacements.yaml", "poddecisions.yaml", "servicedecisions.yaml")


def crds() -> str:
    """All of them, as one YAML stream for `kubectl apply -f -`."""
    return "---\n".join(files(__name__).joinpath(name).read_text("utf-8") for name in _FILES)
