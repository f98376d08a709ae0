"""The servers of east that stand for pods."""

import urllib.request
from contextlib import suppress

from .. import instances, processes, rest, roles
from ..layout import EAST, LOOPBACK, POD_SERVERS, LabError, exclusively
from ..tags import UNTAGGED


def process(number: int) -> str:
    return f"{EAST.name}-server{number}"


def host(number: int) -> str:
    return POD_SERVERS[number].split("_")[1]


def pod(number: int) -> str:
    return host(number).partition(".")[0]


def add(number: int) -> None:
    # A server that joins by itself gets the default tenant's tags, and with them the segments of other tests.
    instance = POD_SERVERS[number]
    config = {"type": "SERVER", "host": host(number), "port": instance.rpartition("_")[2], "tags": [UNTAGGED]}
    rest.call(EAST, "POST", "/instances", config)
    # Pinot has made the id of that name, which nobody must look up while the server starts.
    port = EAST.server_port(number)
    rest.call(EAST, "PUT", f"/instances/{instance}", config | {"host": LOOPBACK, "port": port, "adminPort": port + 1})
    roles.server(EAST, number, instance=instance)


def start(number: int) -> None:
    name = process(number)
    with exclusively(name):
        if not processes.pid(name):
            processes.launch(name, processes.command(name))


def stop(number: int) -> None:
    instances.stop(POD_SERVERS[number])


def answers(number: int) -> bool:
    url = f"http://{LOOPBACK}:{EAST.server_port(number) + 1}/health"
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10):
            return True
    except OSError:
        return False


def remove(number: int) -> None:
    instance, name = POD_SERVERS[number], process(number)
    if name in processes.names() and instances.id_of(name) == instance:
        stop(number)
        instances.forget_server(name)
    if instance in rest.call(EAST, "GET", "/instances")["instances"]:
        try:
            rest.call(EAST, "DELETE", f"/instances/{instance}")
        except LabError:
            # Pinot keeps one that a table still names, or whose session has outlived a kill.
            for folder in ("LIVEINSTANCES", "CONFIGS/PARTICIPANT", "INSTANCES"):
                with suppress(rest.NotFoundError):
                    rest.call(EAST, "DELETE", f"/zk/delete?path=/{EAST.name}/{folder}/{instance}")
