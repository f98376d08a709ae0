"""A control plane that the tests share, and releases of the chart on it. No pod runs, as there is no node."""

import atexit
import itertools
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from lab.kubernetes import helm
from lab.kubernetes.api import Api, Object, RefusalError
from lab.kubernetes.control_plane import ControlPlane
from lab.layout import LOOPBACK

ROOT = Path(__file__).resolve().parents[2]
_GROUPS = {
    "ingresses": "apis/networking.k8s.io/v1",
    "prometheusrules": "apis/monitoring.coreos.com/v1",
    "roles": "apis/rbac.authorization.k8s.io/v1",
    "servicemonitors": "apis/monitoring.coreos.com/v1",
    "statefulsets": "apis/apps/v1",
}
_NUMBERS = itertools.count()
_CLEAN_UP = ExitStack()
atexit.register(_CLEAN_UP.close)


def eventually(what: str, has_happened: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not has_happened():
        if time.monotonic() > deadline:
            raise AssertionError(f"Waited in vain until {what}.")
        time.sleep(0.1)


def free_ports(count: int) -> list[int]:
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


@cache
def plane() -> ControlPlane:
    folder = Path(_CLEAN_UP.enter_context(tempfile.TemporaryDirectory()))
    started = ControlPlane(folder / "plane", *free_ports(3))
    started.make_credentials()
    api, log = Api(started), folder / "log"
    output = _CLEAN_UP.enter_context(log.open("w"))

    def launch(command: list[str]) -> subprocess.Popen[bytes]:
        child = _CLEAN_UP.enter_context(subprocess.Popen(command, env={}, stdout=output, stderr=output))
        _CLEAN_UP.callback(child.kill)
        return child

    children = [launch(started.etcd()), launch(started.api_server())]
    eventually("the API server is ready", lambda: api.is_ready() or any(each.poll() is not None for each in children))
    assert api.is_ready(), log.read_text()[-4000:]
    launch(started.controller_manager())
    for kind in ("PrometheusRule", "ServiceMonitor"):
        _define(api, kind)
    return started


def _define(api: Api, kind: str) -> None:
    """A kind of the Prometheus Operator, without its schema."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "monitoring.coreos.com",
        "names": {"kind": kind, "plural": plural},
        "scope": "Namespaced",
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    definition = {"metadata": {"name": f"{plural}.{spec['group']}"}, "spec": spec}
    api.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    eventually(f"{plural} are served", lambda: status(api, "GET", path("default", plural)) == 200)


def admin() -> Api:
    return Api(plane())


def path(namespace: str, plural: str) -> str:
    return f"/{_GROUPS.get(plural, 'api/v1')}/namespaces/{namespace}/{plural}"


def status(api: Api, method: str, url_path: str, body: Object | None = None) -> int:
    """200 stands for any success."""
    try:
        api.call(method, url_path, body)
    except RefusalError as refusal:
        return refusal.status
    return 200


def new_namespace(pod_security: str = "restricted") -> str:
    name = f"test-{next(_NUMBERS)}"
    admin().make_namespace(name, pod_security)
    return name


def parse_yaml(text: str) -> Object:
    """Python has no parser of its own, and the API server keeps any spec of this kind as it is."""
    indented = "".join(f"  {line}\n" for line in text.splitlines())
    document = f"apiVersion: monitoring.coreos.com/v1\nkind: PrometheusRule\nmetadata: {{name: x}}\nspec:\n{indented}"
    reply = admin().send("POST", f"{path('default', 'prometheusrules')}?dryRun=All", document, "application/yaml")
    return dict(json.loads(reply)["spec"])


def render(values: Object) -> str:
    return helm.run(plane(), "template", "decant", str(helm.CHART), values=values)


class Release:
    """The chart, installed in a namespace that admits only pods of the restricted standard."""

    def __init__(self, values: Object, name: str = "decant") -> None:
        self.name = name
        self.namespace = new_namespace()
        self.upgrade(values)

    def upgrade(self, values: Object) -> None:
        helm.install(plane(), self.namespace, self.name, values)

    def all(self, plural: str) -> list[Object]:
        return list(admin().call("GET", path(self.namespace, plural))["items"])

    def only(self, plural: str) -> Object:
        (found,) = self.all(plural)
        return found

    def pod(self) -> Object:
        """As the StatefulSet's controller has made it, and the API server has admitted it."""
        eventually("there is a pod", lambda: self.all("pods"))
        return self.only("pods")

    def settings(self) -> str:
        return str(self.only("configmaps")["data"]["decant.toml"])

    def account(self) -> Api:
        """Acts as the pod would."""
        return Api(plane(), admin().token_of(self.namespace, self.pod()["spec"]["serviceAccountName"]))
