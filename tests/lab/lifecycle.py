"""Brings the whole lab up and down."""

import shutil
import signal
import socket
import time
from contextlib import suppress
from pathlib import Path

from . import claims, classpath, instances, processes, production, rest, roles, tags
from .kubernetes import cluster as kubernetes
from .layout import (
    BASE_PORT,
    CLUSTERS,
    EAST,
    HOME,
    KAFKA,
    LOOPBACK,
    SECURE_KAFKA,
    SERVERS,
    WEST,
    ZOOKEEPER,
    Cluster,
    LabError,
    exclusively,
)

_RELEASE = HOME / "release"
_OUT_OF_ROUTING = ("shutdownInProgress", "queriesDisabled")


def up(bare: bool = False, with_production: bool = False) -> None:
    if any(processes.pid(name) for name in processes.names()):
        raise LabError(f"A lab is running in {HOME}. Stop it with `./x lab down`.")
    down()
    if HOME.exists() and any(HOME.iterdir()):
        raise LabError(f"{HOME} holds other files. Set DECANT_LAB_DIR to a new or empty folder.")
    _require_free_ports()
    classpath.install()
    HOME.mkdir(parents=True, exist_ok=True)
    (HOME / "port").write_text(str(BASE_PORT))
    try:
        roles.zookeeper()
        if bare:
            processes.await_ready([roles.controller(EAST, idle=True)])
        elif with_production:
            _start((WEST,))
            print("Starting prod", flush=True)
            production.up()
        else:
            _start((EAST, WEST))
    except BaseException:
        _kill_everything()
        raise
    (HOME / "ready").touch()


def _require_free_ports() -> None:
    # A large process that was just killed holds its ports while it gives its memory back.
    deadline = time.monotonic() + 10
    for port in (*range(BASE_PORT, BASE_PORT + 4), *(cluster.port for cluster in SERVERS)):
        while not _is_free(port):
            if time.monotonic() > deadline:
                raise LabError(f"Port {port} is in use. Set DECANT_LAB_PORT to the first of 400 free ones.")
            time.sleep(0.2)


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, port))
        except OSError:
            return False
    return True


def _start(clusters: tuple[Cluster, ...]) -> None:
    print("Starting ZooKeeper, Kafka and the controllers", flush=True)
    roles.kafka()
    processes.await_ready([roles.controller(cluster) for cluster in clusters])
    version = rest.call(clusters[0], "GET", "/version")["pinot-controller"]
    _RELEASE.write_text(".".join(version.split(".")[:2]))
    print("Starting brokers and servers", flush=True)
    started = []
    for cluster in clusters:
        # Its extra listeners cannot be kept on loopback, and nothing here needs them.
        rest.call(cluster, "POST", "/cluster/configs", {"pinot.multistage.engine.enabled": "false"})
        started += [roles.broker(cluster), *(roles.server(cluster, number + 1) for number in range(SERVERS[cluster]))]
        if classpath.complete_pinot():
            started.append(roles.minion(cluster))
    processes.await_ready(started)
    for cluster in clusters:
        tags.add_standard(cluster)


def add_kafka() -> None:
    roles.kafka()
    while _is_free(int(KAFKA.rpartition(":")[2])):
        if not processes.pid("kafka"):
            raise LabError(f"Kafka did not start. See {HOME}/kafka.log.")
        time.sleep(0.2)


def mend() -> None:
    with exclusively("mend"):
        production.end_with_test()
        # Everything else needs these to start.
        for name in sorted(processes.names(), key=lambda name: not name.endswith(("zookeeper", "s3"))):
            if name not in kubernetes.PROCESSES:
                _revive(name)
        kubernetes.mend()
        for cluster in processes.clusters():
            tags.add_standard(cluster)
            for instance in rest.call(cluster, "GET", "/instances")["instances"]:
                _put_in_service(cluster, instance)
        claims.release(claims.orphaned())


def _revive(name: str) -> None:
    # The lock waits for a restart that is under way.
    with exclusively(name):
        processes.send(name, signal.SIGCONT)
        if processes.was_told_to_stop(name):
            processes.stop(name)
        if processes.pid(name):
            processes.await_role(name)
        elif instances.is_retired(name):
            instances.forget_server(name)
        else:
            processes.relaunch(name)


def _put_in_service(cluster: Cluster, instance: str) -> None:
    if not rest.call(cluster, "GET", f"/instances/{instance}")["enabled"]:
        # Pinot enables it at once, but answers 500 if its replicas take 10 s to load.
        with suppress(LabError):
            rest.call(cluster, "PUT", f"/instances/{instance}/state?state=enable")
    znode = f"path=/{cluster.name}/CONFIGS/PARTICIPANT/{instance}"
    config = rest.call(cluster, "GET", f"/zk/get?{znode}")
    marks = {mark: "false" for mark in _OUT_OF_ROUTING if config["simpleFields"].get(mark) == "true"}
    if marks:
        config["simpleFields"] |= marks
        rest.call(cluster, "PUT", f"/zk/put?{znode}", config)


def release(failure_folder: Path | None, *, needs_mending: bool) -> None:
    """Ends a test. One that failed may have left processes stopped, and its folder gets what explains the failure."""
    names = claims.of_this_owner()
    if failure_folder:
        claims.keep_logs(failure_folder)
        mend()
        claims.keep_tables(failure_folder, names)
    elif needs_mending:
        mend()
    claims.release(names)
    kubernetes.end_with_test()


def _kill_everything() -> None:
    # The kubelet goes first, or it might start a server that has just been killed.
    for name in sorted(processes.names(), key=lambda name: name not in kubernetes.PROCESSES):
        processes.kill(name)


def down() -> None:
    # The marker keeps a mistyped DECANT_LAB_DIR from deleting somebody's files.
    if (HOME / "port").exists():
        _kill_everything()
        shutil.rmtree(HOME)


def describe() -> dict[str, object]:
    if not (HOME / "ready").exists() or not processes.pid("zookeeper"):
        raise LabError(f"No lab is running in {HOME}. Start one with `./x lab up`.")
    return {
        "home": str(HOME),
        "complete": any(name.endswith("-minion") for name in processes.names()),
        "release": _RELEASE.read_text() if _RELEASE.exists() else "",
        "zookeeper": ZOOKEEPER,
        "kafka": KAFKA,
        "secure_kafka": SECURE_KAFKA,
        "clusters": {name: {"controller": each.controller, "broker": each.broker} for name, each in CLUSTERS.items()},
        "running": [name for name in processes.names() if processes.pid(name)],
    }
