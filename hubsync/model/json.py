"""The type of a Kubernetes object, or any other JSON object, as parsed."""

from typing import Any

Json = dict[str, Any]
