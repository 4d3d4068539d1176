"""What tests import: waits and builders. The fixtures are described in tests/conftest.py."""

from tests.support.builders import binding, config_map, crd, namespace, obj, policy, rule
from tests.support.waiting import eventually, eventually_async, never

__all__ = [
    "binding",
    "config_map",
    "crd",
    "eventually",
    "eventually_async",
    "namespace",
    "never",
    "obj",
    "policy",
    "rule",
]
