"""Starts, mends and stops the lab's Kubernetes."""

import shutil
import signal
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from .. import claims, processes
from ..layout import BASE_PORT, EAST, HOME, POD_SERVERS, SOURCE, LabError, exclusively
from . import helm, objects, programs, servers
from .api import Api
from .control_plane import ControlPlane

PLANE = ControlPlane(HOME / "kubernetes", port=BASE_PORT + 20, etcd_port=BASE_PORT + 21, etcd_peer_port=BASE_PORT + 22)
_TOKEN = PLANE.folder / "token"
"""It is written last, so it also says that the start was completed."""
_OWNER = PLANE.folder / "owner"
PROCESSES = ("kube-etcd", "kube-api", "kube-controllers", "kube-kubelet")
_RELEASE = "decant"


def up() -> dict[str, object]:
    """Starts it unless it is there, and returns what a client needs."""
    if EAST not in processes.clusters() or not processes.pid("zookeeper"):
        raise LabError(f"No lab with east is running in {HOME}. Start one with `./x lab up`.")
    programs.install()
    with exclusively("kubernetes"):
        if not _TOKEN.exists():
            _remove()
            try:
                _start()
            except BaseException:
                _remove()
                raise
    return {
        "url": PLANE.url,
        "ca_file": str(PLANE.authority),
        "token_file": str(_TOKEN),
        "admin_token_file": str(PLANE.admin_token),
        "namespace": objects.NAMESPACE,
        "servers": list(POD_SERVERS.values()),
        "numbers": list(POD_SERVERS),
    }


def _start() -> None:
    if taken := [name for name in map(servers.process, POD_SERVERS) if name in processes.names()]:
        raise LabError(f"The pods need the place of {' and '.join(taken)}, which this lab has already.")
    etcd, api_server, controllers, kubelet = PROCESSES
    PLANE.make_credentials()
    if claims.OWNER:
        _OWNER.write_text(claims.OWNER)
    processes.launch(etcd, PLANE.etcd())
    processes.launch(api_server, PLANE.api_server())
    for number in POD_SERVERS:
        servers.add(number)
    api = Api(PLANE)
    _await("The API server did not get ready", api.is_ready)
    processes.launch(controllers, PLANE.controller_manager())
    api.make_namespace(objects.NAMESPACE, "baseline")
    api.call("POST", objects.STATEFUL_SETS, objects.stateful_set(len(POD_SERVERS)))
    api.call("POST", objects.BUDGETS, objects.budget())
    # The last argument only marks the process as this lab's.
    module = (sys.executable, "-m", f"{__package__}.kubelet", f"-dir={PLANE.folder}")
    processes.launch(kubelet, ["env", f"PYTHONPATH={SOURCE.parent}", f"DECANT_LAB_DIR={HOME}", *module])
    api.make_namespace(_RELEASE, "restricted")
    restarters = {"pods": {"kubernetes": {"namespace": objects.NAMESPACE}}}
    helm.install(PLANE, _RELEASE, _RELEASE, {"settings": {"restarters": restarters}})
    processes.await_ready([servers.process(number) for number in POD_SERVERS])
    _await_pods(api)
    _TOKEN.write_text(api.token_of(_RELEASE, _RELEASE))


def _await(failure: str, has_happened: Callable[[], bool]) -> None:
    deadline = time.monotonic() + processes.START_SECONDS
    while not has_happened():
        for name in set(PROCESSES) & set(processes.names()):
            if not processes.pid(name):
                raise LabError(f"{failure}, as {name} has ended. See {HOME / name}.log.")
        if time.monotonic() > deadline:
            raise LabError(f"{failure}. See {HOME}/kube*.log.")
        time.sleep(0.5)


def _await_pods(api: Api) -> None:
    def have_settled() -> bool:
        pods = api.call("GET", objects.PODS)["items"]
        ready = sum(objects.is_ready(pod) and not objects.is_ending(pod) for pod in pods)
        return ready == len(POD_SERVERS) == api.call("GET", objects.BUDGET)["status"]["currentHealthy"]

    _await("The pods did not get ready", have_settled)


def set_budget(most_unavailable: int) -> None:
    """Returns once evictions are judged by it."""
    if not _TOKEN.exists():
        raise LabError("The lab has no Kubernetes. Start it with `./x lab kubernetes`.")
    api = Api(PLANE)
    changed = api.call("PATCH", objects.BUDGET, {"spec": {"maxUnavailable": most_unavailable}})
    generation = changed["metadata"]["generation"]
    _await(
        "The budget was not applied",
        lambda: api.call("GET", objects.BUDGET)["status"].get("observedGeneration", 0) >= generation,
    )


def mend() -> None:
    """Comes after the servers have been brought back. It waits out an eviction that is under way."""
    with exclusively("kubernetes"):
        was_abandoned = _OWNER.exists() and not claims.is_running(_OWNER.read_text())
        has_servers = all(servers.process(number) in processes.names() for number in POD_SERVERS)
        if was_abandoned or not has_servers or not _TOKEN.exists():
            _remove()
            return
        api = Api(PLANE)
        for name in PROCESSES:
            processes.send(name, signal.SIGCONT)
            if not processes.pid(name):
                processes.relaunch(name)
        _await("The API server did not get ready", api.is_ready)
        set_budget(1)
        _await_pods(api)


def end_with_test() -> None:
    """One that was started by hand, or by another test, stays."""
    if _OWNER.exists() and _OWNER.read_text() == claims.OWNER:
        down()


def down() -> None:
    if PLANE.folder.exists():
        with exclusively("kubernetes"):
            _remove()


def _remove() -> None:
    if not PLANE.folder.exists():
        return
    _TOKEN.unlink(missing_ok=True)
    for name in reversed(PROCESSES):
        if name in processes.names():
            processes.kill(name)
            (HOME / f"{name}.process").unlink()
    with ThreadPoolExecutor() as pool:
        list(pool.map(servers.remove, POD_SERVERS))
    shutil.rmtree(PLANE.folder)
