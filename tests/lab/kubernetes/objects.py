"""The objects that Pinot's own chart makes for its servers, as far as a restarter or an eviction can tell."""

from .api import Object

NAMESPACE = "pinot"
_NAME = "pinot-server"
_SELECTOR = {"app": "pinot", "component": "server", "release": "pinot"}
_LABELS = {**_SELECTOR, "app.kubernetes.io/managed-by": "Helm", "heritage": "Helm"}

PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
STATEFUL_SETS = f"/apis/apps/v1/namespaces/{NAMESPACE}/statefulsets"
BUDGETS = f"/apis/policy/v1/namespaces/{NAMESPACE}/poddisruptionbudgets"
BUDGET = f"{BUDGETS}/{_NAME}"


def stateful_set(replicas: int) -> Object:
    pod = {
        "containers": [{"name": "server", "image": "apachepinot/pinot"}],
        # A pod on no node is deleted at once, without waiting for a kubelet.
        "nodeName": "lab",
        "terminationGracePeriodSeconds": 30,
    }
    spec = {
        "podManagementPolicy": "Parallel",
        "replicas": replicas,
        "selector": {"matchLabels": _SELECTOR},
        "serviceName": f"{_NAME}-headless",
        "template": {"metadata": {"labels": _LABELS}, "spec": pod},
    }
    return {"metadata": {"name": _NAME, "labels": _LABELS}, "spec": spec}


def budget() -> Object:
    return {"metadata": {"name": _NAME}, "spec": {"maxUnavailable": 1, "selector": {"matchLabels": _SELECTOR}}}


def is_ready(pod: Object) -> bool:
    return any(each["type"] == "Ready" and each["status"] == "True" for each in pod["status"].get("conditions", []))


def is_ending(pod: Object) -> bool:
    return "deletionTimestamp" in pod["metadata"]
