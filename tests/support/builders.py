"""Small valid objects. Each builder takes `labels=` and `annotations=`; other keywords are its content."""

from hubsync.sandbox.samples import crd as crd

APPS = "apps.open-cluster-management.io"
POLICY = "policy.open-cluster-management.io"


def obj(api_version, kind, name, namespace=None, *, labels=None, annotations=None, finalizers=None, **fields):
    metadata = {
        "namespace": namespace,
        "labels": labels,
        "annotations": annotations,
        "finalizers": finalizers,
    }
    metadata = {"name": name} | {key: value for key, value in metadata.items() if value is not None}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def _metadata(keywords):
    return {key: keywords.pop(key, None) for key in ("labels", "annotations", "finalizers")}


def namespace(name, **metadata):
    return obj("v1", "Namespace", name, **metadata)


def rule(name, namespace, **spec):
    return obj(f"{APPS}/v1", "PlacementRule", name, namespace, **_metadata(spec), spec=spec)


def policy(name, namespace, **spec):
    defaults = {"disabled": False, "remediationAction": "inform", "policy-templates": []}
    return obj(f"{POLICY}/v1", "Policy", name, namespace, **_metadata(spec), spec=defaults | spec)


def binding(name, namespace, *, rule, policies, **metadata):
    reference = {"apiGroup": APPS, "kind": "PlacementRule", "name": rule}
    subjects = [{"apiGroup": POLICY, "kind": "Policy", "name": each} for each in policies]
    fields = {"placementRef": reference, "subjects": subjects}
    return obj(f"{POLICY}/v1", "PlacementBinding", name, namespace, **metadata, **fields)


def config_map(name, namespace, **data):
    return obj("v1", "ConfigMap", name, namespace, **_metadata(data), data=data)
