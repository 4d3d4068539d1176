"""A ServiceAccount with few rights, which can be changed while a service uses it."""

from tests.support import eventually, obj

RBAC = "rbac.authorization.k8s.io"
ACCOUNT = "limited"
VERBS = ("get", "list", "watch", "create", "patch", "delete")


def account(cluster, namespace):
    """Its token."""
    return cluster.service_account_token(ACCOUNT, namespace)


def grant(cluster, namespace, verbs, resources, *, everywhere=False):
    """Replace its rights in its namespace, or those in the whole cluster, and wait until they are in force."""
    role, scope = ("ClusterRole", None) if everywhere else ("Role", namespace)
    rules = [{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]
    subjects = [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace}]
    reference = {"apiGroup": RBAC, "kind": role, "name": ACCOUNT}
    cluster.apply(obj(f"{RBAC}/v1", role, ACCOUNT, scope, rules=rules))
    cluster.apply(obj(f"{RBAC}/v1", f"{role}Binding", ACCOUNT, scope, subjects=subjects, roleRef=reference))

    def allowed(verb):
        attributes = {"namespace": scope, "verb": verb, "resource": resources[0]}
        spec = {"user": f"system:serviceaccount:{namespace}:{ACCOUNT}", "resourceAttributes": attributes}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return cluster.request("POST", path, {"spec": spec})["status"]["allowed"]

    eventually(lambda: set(filter(allowed, VERBS)), set(verbs))
