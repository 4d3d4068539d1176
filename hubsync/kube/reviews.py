"""Asking the API server about ourselves. A review stores nothing, and any user may make one."""

from hubsync.kube.client import Kube
from hubsync.kube.discovery import Resource
from hubsync.kube.errors import ApiError
from hubsync.model.json import Json
from hubsync.model.rbac import Right


async def allowed(kube: Kube, right: Right) -> bool:
    resource, _, subresource = right.resource.partition("/")
    attributes = right._asdict() | {"resource": resource, "subresource": subresource}
    spec = {"spec": {"resourceAttributes": attributes}}
    return bool((await _review(kube, "authorization.k8s.io", "SelfSubjectAccessReview", spec))["allowed"])


async def user_name(kube: Kube) -> str | None:
    """None on a server older than 1.28, which cannot say."""
    try:
        return str(
            (await _review(kube, "authentication.k8s.io", "SelfSubjectReview", {}))["userInfo"]["username"]
        )
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return None


async def _review(kube: Kube, group: str, kind: str, body: Json) -> Json:
    resource = Resource(group, "v1", kind, f"{kind.lower()}s", kind.lower(), False)
    answer = await kube.create(
        resource, {"apiVersion": resource.api_version, "kind": kind, "metadata": {}, **body}
    )
    status: Json = answer["status"]
    return status
