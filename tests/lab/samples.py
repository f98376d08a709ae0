"""Sample tables of made-up orders. Ids never repeat, so COUNT(*) = DISTINCTCOUNT(id) unless a row is doubled."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import classpath, processes, resident, rest
from .layout import EAST, HOME, KAFKA, Cluster

KINDS = ("realtime", "offline", "hybrid", "upsert", "partial", "dedup", "pauseless", "topics", "dimension")
_KEYS = {"upsert": ["customer"], "partial": ["customer"], "dedup": ["customer", "city"], "dimension": ["customer"]}
Json = dict[str, Any]


@dataclass(frozen=True)
class Sample:
    kind: str
    name: str
    rows: int = 10_000
    """Rows sent to the table's topic, which has the table's name and three partitions."""
    fed_partitions: int = 3
    days: int = 30
    """Offline segments, one per past day."""
    rows_per_day: int = 2_000
    prefix: str = ""
    """Starts the name of each offline segment, in place of the table's name."""
    server_tenant: str = ""
    """The cluster's own, unless this is set."""
    cluster: Cluster = EAST


DEMO = (
    Sample("realtime", "orders", rows=24_000),
    Sample("upsert", "customers"),
    Sample("offline", "history", rows_per_day=20_000),
    Sample("hybrid", "payments", days=14),
)


def _schema(sample: Sample) -> Json:
    def columns(**types: str) -> list[Json]:
        return [{"name": name, "dataType": data_type} for name, data_type in types.items()]

    time_format = {"format": "1:MILLISECONDS:EPOCH", "granularity": "1:MILLISECONDS"}
    return {
        "schemaName": sample.name,
        "dimensionFieldSpecs": columns(id="LONG", customer="INT", city="STRING"),
        "metricFieldSpecs": columns(amount="INT"),
        "dateTimeFieldSpecs": [column | time_format for column in columns(ts="LONG")],
        **({"primaryKeyColumns": _KEYS[sample.kind]} if sample.kind in _KEYS else {}),
    }


def _config(sample: Sample, table_type: str) -> Json:
    return {
        "tableName": sample.name,
        "tableType": table_type,
        "tenants": {"broker": sample.cluster.tenant, "server": sample.server_tenant or sample.cluster.tenant},
        # Servers of the mixed lab know a realtime table's replication only by its old name.
        "segmentsConfig": {"timeColumnName": "ts", "replication": "2", "replicasPerPartition": "2"},
        "tableIndexConfig": {"loadMode": "MMAP", "invertedIndexColumns": ["city"]},
        "metadata": {},
    }


def _offline_config(sample: Sample) -> Json:
    if sample.kind == "dimension":
        refreshed = {"batchIngestionConfig": {"segmentIngestionType": "REFRESH"}}
        return _config(sample, "OFFLINE") | {"isDimTable": True, "ingestionConfig": refreshed}
    tier = {"name": "cold", "segmentSelectorType": "time", "segmentAge": "90d", "storageType": "pinot_server"}
    return _config(sample, "OFFLINE") | {"tierConfigs": [tier | {"serverTag": sample.cluster.cold_tag}]}


def _topics(sample: Sample) -> list[str]:
    return [sample.name, f"{sample.name}_second"] if sample.kind == "topics" else [sample.name]


def _realtime_config(sample: Sample) -> Json:
    plugins = "org.apache.pinot.plugin.stream"
    stream = {
        "streamType": "kafka",
        "stream.kafka.broker.list": KAFKA,
        "stream.kafka.consumer.type": "lowlevel",
        "stream.kafka.consumer.prop.auto.offset.reset": "smallest",
        "stream.kafka.consumer.factory.class.name": f"{plugins}.kafka20.KafkaConsumerFactory",
        "stream.kafka.decoder.class.name": f"{plugins}.kafka.KafkaJSONMessageDecoder",
        "realtime.segment.flush.threshold.rows": "1000",
        "realtime.segment.flush.threshold.time": "6h",
        # Unused over plain text. It is here so that masking has something to hide.
        "sasl.jaas.config": 'org.apache.kafka.common.security.plain.PlainLoginModule required password="lab-secret";',
    }
    config = _config(sample, "REALTIME")
    ingestion: Json = {"streamConfigMaps": [stream | {"stream.kafka.topic.name": topic} for topic in _topics(sample)]}
    config["ingestionConfig"] = {"streamIngestionConfig": ingestion}
    if sample.kind in _KEYS:
        config["routing"] = {"instanceSelectorType": "strictReplicaGroup"}
    match sample.kind:
        case "upsert":
            config["upsertConfig"] = {"mode": "FULL"}
        case "partial":
            config["upsertConfig"] = {"mode": "PARTIAL", "partialUpsertStrategies": {"amount": "INCREMENT"}}
            config["tableIndexConfig"]["nullHandlingEnabled"] = True
        case "dedup":
            config["dedupConfig"] = {"dedupEnabled": True, "hashFunction": "NONE"}
        case "pauseless":
            ingestion["pauselessConsumptionEnabled"] = True
            config["segmentsConfig"]["peerSegmentDownloadScheme"] = "http"
    return config


def feed_command(*arguments: object) -> list[str]:
    return processes.java(classpath.kafka(), "Feed", KAFKA, *arguments)


def feed(*arguments: object) -> None:
    resident.run("Feed", classpath.kafka(), KAFKA, *arguments)


def delete_topics(prefixes: list[str]) -> None:
    feed("delete", ",".join(prefixes))


def create(sample: Sample) -> None:
    """Creates the table, with its data."""
    rest.call(sample.cluster, "POST", "/schemas", _schema(sample))
    if sample.kind not in ("offline", "dimension"):
        topics = _topics(sample)
        for topic in topics:
            feed("send", topic, sample.rows // len(topics), sample.fed_partitions)
        rest.call(sample.cluster, "POST", "/tables", _realtime_config(sample))
    if sample.kind in ("offline", "dimension", "hybrid"):
        rest.call(sample.cluster, "POST", "/tables", _offline_config(sample))
        push_days(sample, "OFFLINE")


def push_days(sample: Sample, half: str) -> None:
    contents = ("days", sample.days, sample.rows_per_day, sample.prefix or sample.name)
    _push(sample.cluster, half, _offline_config(sample), _schema(sample), contents)


def push_file(cluster: Cluster, table: str, segment: str, rows: Path) -> None:
    """Builds one segment from JSON lines, by the config and the schema that the offline table has now."""
    config = rest.call(cluster, "GET", f"/tables/{table}")["OFFLINE"]
    _push(cluster, "OFFLINE", config, rest.call(cluster, "GET", f"/schemas/{table}"), ("file", rows, segment))


def _push(cluster: Cluster, half: str, config: Json, schema: Json, contents: tuple[object, ...]) -> None:
    with tempfile.TemporaryDirectory(dir=HOME) as folder:
        definition = (json.dumps(config), json.dumps(schema))
        resident.run("BuildSegments", classpath.segment_builder(), *definition, folder, *contents)
        for archive in sorted(Path(folder).glob("*.tar.gz")):
            rest.upload(cluster, schema["schemaName"], half, archive)


def build_archives(folder: Path, rows: int, days: int, *, changes_a_row: bool) -> None:
    """A segment for each past day, of a table that has no index for a server to add."""
    sample = Sample("offline", "seed")
    config = _config(sample, "OFFLINE") | {"tableIndexConfig": {"loadMode": "MMAP"}}
    (folder / "schema.json").write_text(json.dumps(_schema(sample)))
    source = ("changed" if changes_a_row else "days", days, rows, sample.name)
    build = ("BuildSegments", json.dumps(config), json.dumps(_schema(sample)), folder, *source)
    subprocess.run(processes.java(classpath.segment_builder(), *build), check=True, stdout=subprocess.DEVNULL)


def seed_demo() -> None:
    for sample in DEMO:
        print(f"Creating the {sample.kind} table {sample.name}", flush=True)
        create(sample)
    resident.stop_all()
    topics = ",".join(sample.name for sample in DEMO if sample.kind != "offline")
    processes.launch("trickle", feed_command("trickle", topics, 10, 3))
