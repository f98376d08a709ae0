"""Stops and restarts the lab's processes by the ids that Pinot knows them by."""

import shutil
from pathlib import Path

from . import processes, rest
from .layout import HOME, LOOPBACK, SERVERS, LabError, exclusively

_LISTENERS = {"Controller": "controller", "Broker": "pinot.broker.client"}
_DEFAULT_MINION_PORT = 9514


def id_of(name: str) -> str | None:
    """None for a process that is no part of Pinot."""
    command = processes.command(name)
    if "StartRole" not in command:
        return None
    settings = dict(line.split("=", 1) for line in Path(command[-1]).read_text().splitlines())
    if chosen := settings.get("pinot.server.instance.id") or settings.get("instanceId"):
        return chosen
    if "pinot.minion.host" in settings:
        return f"Minion_{LOOPBACK}_{settings.get('pinot.minion.port', _DEFAULT_MINION_PORT)}"
    # Pinot names the others after their first listener.
    for role, prefix in _LISTENERS.items():
        if protocols := settings.get(f"{prefix}.access.protocols"):
            port = settings[f"{prefix}.access.protocols.{protocols.split(',')[0]}.port"]
            return f"{role}_{LOOPBACK}_{port}"
    return None


def _process(instance: str) -> str:
    known = {found: name for name in processes.names() if (found := id_of(name))}
    if instance not in known:
        raise LabError(f"The lab in {HOME} has no instance {instance!r}. It has: {', '.join(known) or 'none'}.")
    return known[instance]


def stop(instance: str) -> None:
    name = _process(instance)
    with exclusively(name):
        processes.stop(name)


def restart(instance: str) -> None:
    """Returns once the new process is launched, which is well before it serves."""
    name = _process(instance)
    with exclusively(name):
        processes.stop(name)
        processes.launch(name, processes.command(name))


def is_retired(name: str) -> bool:
    """Whether this is an added server whose instance has been dropped."""
    for cluster, standard in SERVERS.items():
        number = name.removeprefix(f"{cluster.name}-server")
        if number.isdigit() and int(number) > standard:
            return id_of(name) not in rest.call(cluster, "GET", "/instances")["instances"]
    return False


def forget_server(name: str) -> None:
    """Deletes the record, the settings and the data of a stopped server and its successors."""
    cluster, server = name.split("-")
    for file in (HOME / f"{name}.process", *HOME.glob(f"{name}[.-]*properties")):
        file.unlink(missing_ok=True)
    for folder in (HOME / cluster / server, *(HOME / cluster).glob(f"{server}-*")):
        shutil.rmtree(folder, ignore_errors=True)
