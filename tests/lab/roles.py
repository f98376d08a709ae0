"""The settings of each process in the lab."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from . import classpath, processes, security
from .layout import EAST, GUARDED, HOME, KAFKA, KAFKA_QUORUM, LOOPBACK, SECURE_KAFKA, ZOOKEEPER, Cluster

_SERVER = "server.starter.helix.HelixServerStarter"
_PERIODIC_TASKS = (
    "broker.resource.validation",
    "offlineSegmentIntervalChecker",
    "realtime.segment.validation",
    "rebalanceChecker",
    "retentionManager",
    "segmentRelocator",
    "statusChecker",
)


def zookeeper(name: str = "zookeeper", address: str = ZOOKEEPER) -> str:
    settings = {
        "admin.enableServer": "false",
        "clientPort": address.rpartition(":")[2],
        "clientPortAddress": LOOPBACK,
        "dataDir": HOME / name,
        "forceSync": "no",
        "maxClientCnxns": 0,
    }
    file = processes.settings_file(name, settings)
    main = "org.apache.zookeeper.server.ZooKeeperServerMain"
    return processes.launch(name, processes.java(classpath.pinot(), main, file))


def _kafka_security() -> dict[str, object]:
    store, password = HOME / "kafka.p12", "lab-secret"
    keytool = ["keytool", "-keystore", str(store), "-storepass", password, "-alias", "kafka"]
    subject = ["-keyalg", "EC", "-dname", "CN=lab", "-ext", f"san=ip:{LOOPBACK}"]
    subprocess.run([*keytool, "-genkeypair", *subject], check=True, capture_output=True)
    subprocess.run([*keytool, "-exportcert", "-rfc", "-file", str(HOME / "kafka.pem")], check=True, capture_output=True)
    login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_lab="{password}";'
    return {
        "listener.name.secure.plain.sasl.jaas.config": login,
        "listener.name.secure.sasl.enabled.mechanisms": "PLAIN",
        "ssl.keystore.location": store,
        "ssl.keystore.password": password,
        "ssl.keystore.type": "PKCS12",
    }


def kafka() -> str:
    settings = {
        **_kafka_security(),
        "auto.create.topics.enable": "false",
        "controller.listener.names": "QUORUM",
        "controller.quorum.voters": f"1@{KAFKA_QUORUM}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,QUORUM:PLAINTEXT,SECURE:SASL_SSL",
        "listeners": f"PLAINTEXT://{KAFKA},QUORUM://{KAFKA_QUORUM},SECURE://{SECURE_KAFKA}",
        "log.dirs": HOME / "kafka",
        "node.id": 1,
        "offsets.topic.replication.factor": 1,
        "process.roles": "broker,controller",
    }
    file = processes.settings_file("kafka", settings)
    format_storage = ("kafka.tools.StorageTool", "format", "--config", file, "--cluster-id", "ZGVjYW50LWxhYi1rYWZrYQ")
    subprocess.run(processes.java(classpath.kafka(), *format_storage), check=True, capture_output=True)
    return processes.launch("kafka", processes.java(classpath.kafka(), "kafka.Kafka", file))


def _role(name: str, jars: str, starter: str, settings: Mapping[str, object]) -> str:
    return processes.launch(name, _command(jars, starter, processes.settings_file(name, settings)))


def _command(jars: str, starter: str, file: str) -> list[str]:
    # The client for S3 has its keys and its region, and must never look for others outside the machine.
    no_metadata = ["env", "AWS_EC2_METADATA_DISABLED=true"]
    return [*no_metadata, *processes.java(jars, "StartRole", f"org.apache.pinot.{starter}", file)]


def _launch_server(cluster: Cluster, number: int, file: str) -> str:
    # Queries tell replicas apart by host name. West's servers share theirs, so that both cases are tested.
    rename = processes.with_host_name(f"127.0.0.1{number}") if cluster == EAST else []
    return processes.launch(f"{cluster.name}-server{number}", [*rename, *_command(classpath.worker(), _SERVER, file)])


def _log_folder(name: str) -> Path:
    """A folder with only this process's log, which it then serves."""
    folder = HOME / "logs" / name
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "pinot.log").is_symlink():
        (folder / "pinot.log").symlink_to(HOME / f"{name}.log")
    return folder


def _http(prefix: str, port: int) -> dict[str, object]:
    protocols = f"{prefix}.access.protocols"
    return {protocols: "http", f"{protocols}.http.host": LOOPBACK, f"{protocols}.http.port": port}


def _joins(cluster: Cluster) -> dict[str, object]:
    return {"pinot.cluster.name": cluster.name, "pinot.zk.server": cluster.zookeeper}


def controller(cluster: Cluster, idle: bool = False, number: int = 1) -> str:
    """An idle controller runs no periodic task, which would slow its answers at random moments."""
    name, port = cluster.process("controller", number), cluster.controller_port(number)
    settings = {
        **({f"controller.{task}.initialDelayInSeconds": 86_400 for task in _PERIODIC_TASKS} if idle else {}),
        **(security.controller_accounts() if cluster == GUARDED else {}),
        # They would mend the tests' incidents at random moments.
        "controller.broker.resource.validation.initialDelayInSeconds": 86_400,
        "controller.realtime.segment.validation.initialDelayInSeconds": 86_400,
        "controller.data.dir": cluster.home / "deep-store",
        "controller.helix.cluster.name": cluster.name,
        "controller.host": LOOPBACK,
        "pinot.controller.logger.root.dir": _log_folder(name),
        "controller.local.temp.dir": cluster.home / f"controller{number}-temp",
        # It would move the tests' segments at random moments.
        "controller.segment.relocator.frequencyPeriod": "0s",
        "controller.vip.port": port,
        "controller.zk.str": cluster.zookeeper,
        **(security.controller(port) if cluster.is_production_shaped else _http("controller", port)),
    }
    return _role(name, classpath.controller(), "controller.ControllerStarter", settings)


def _production_broker(cluster: Cluster, number: int) -> dict[str, object]:
    """Neither rotates between replicas, unless it is too old for these settings. The second also has a plain port."""
    port = cluster.broker_port(number)
    name = {"instanceId": f"Broker_{cluster.name}_{number}"}
    if number == 1:
        return {**name, **security.broker(port, None), "pinot.broker.use.fixed.replica": "true"}
    return {
        **name,
        **security.broker(port, cluster.port + 5),
        "pinot.broker.adaptive.server.selector.enable.stats.collection": "true",
        "pinot.broker.adaptive.server.selector.type": "NUM_INFLIGHT_REQ",
    }


def broker(cluster: Cluster, number: int = 1) -> str:
    plain = _http("pinot.broker.client", cluster.broker_port(number))
    settings = {
        **_joins(cluster),
        **(_production_broker(cluster, number) if cluster.is_production_shaped else plain),
        "pinot.broker.hostname": LOOPBACK,
    }
    starter = "broker.broker.helix.HelixBrokerStarter"
    return _role(cluster.process("broker", number), classpath.worker(), starter, settings)


def minion(cluster: Cluster) -> str:
    port = cluster.port + 2
    # The last setting opens a plain listener by itself.
    plain = {**_http("pinot.minion.adminapi", port), "pinot.minion.port": port}
    settings = {
        **_joins(cluster),
        **(security.minion(port) if cluster.is_production_shaped else plain),
        "dataDir": cluster.home / "minion",
        "pinot.minion.host": LOOPBACK,
    }
    return _role(f"{cluster.name}-minion", classpath.worker(), "minion.MinionStarter", settings)


def _tier_directory(home: Path) -> dict[str, object]:
    """Gives a tier called archive a directory of its own, which the mixed lab's servers are too old for."""
    return {
        "pinot.server.instance.segment.directory.loader": "tierBased",
        "pinot.server.instance.tierConfigs.archive.dataDir": home / "archive",
        "pinot.server.instance.tierConfigs.tierNames": "archive",
    }


def _server_settings(cluster: Cluster, number: int, port: int, home: Path) -> dict[str, object]:
    if cluster.is_production_shaped:
        # The first also listens for plain HTTP.
        admin = security.server(port + 1, cluster.port + 6 if number == 1 else None)
    else:
        admin = _http("pinot.server.adminapi", port + 1)
    return {
        **_joins(cluster),
        **admin,
        **(_tier_directory(home) if classpath.complete_pinot() else {}),
        "pinot.server.grpc.enable": "false",
        "pinot.server.instance.dataDir": home / "index",
        "pinot.server.instance.id": f"Server_{cluster.name}_{number}",
        "pinot.server.instance.segmentTarDir": home / "tar",
        "pinot.server.logger.root.dir": _log_folder(f"{cluster.name}-server{number}"),
        "pinot.server.netty.host": LOOPBACK,
        "pinot.server.netty.port": port,
        "pinot.server.startup.serviceStatusCheckIntervalMs": 500,
    }


def server(cluster: Cluster, number: int, instance: str | None = None) -> str:
    settings = _server_settings(cluster, number, cluster.server_port(number), cluster.home / f"server{number}")
    if instance:
        settings["pinot.server.instance.id"] = instance
    return _launch_server(cluster, number, processes.settings_file(f"{cluster.name}-server{number}", settings))


def successor(cluster: Cluster, number: int) -> str:
    """Writes the properties of a server with the same id, other ports and no data, and returns their path."""
    name = f"{cluster.name}-server{number}"
    generation = len(list(HOME.glob(f"{name}-*.properties"))) + 1
    port = cluster.server_port(number) + 2 * (generation % 4 + 1)
    settings = _server_settings(cluster, number, port, cluster.home / f"server{number}-{generation}")
    return processes.settings_file(f"{name}-{generation}", settings)


def swap(cluster: Cluster, number: int) -> str:
    """Kills a server, and starts its latest successor in its place."""
    name = f"{cluster.name}-server{number}"
    files = sorted(HOME.glob(f"{name}-*.properties"), key=lambda file: file.stat().st_mtime)
    processes.kill(name)
    return _launch_server(cluster, number, str(files[-1]) if files else successor(cluster, number))
