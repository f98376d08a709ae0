"""Records which test made which tables, tags and topics, and removes them when it has ended.

A test sets DECANT_LAB_OWNER to its process id, a space and its name. It then owns whatever starts with the name of a
sample or a tenant that it makes. What is made by hand has no owner, and stays.
"""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from . import processes, rest, samples, tags
from .layout import HOME, SERVERS, Cluster, LabError, exclusively

_FOLDER = HOME / "claims"
_SPENT = HOME / "spent-topics"
_SPENT_SECONDS = 60
OWNER = os.environ.get("DECANT_LAB_OWNER")
_LOG_LINES = 400


def _without_database(name: str) -> str:
    return name.rpartition(".")[2]


def claim(name: str) -> None:
    if OWNER and name not in (tags.DEFAULT_TENANT, *(cluster.tenant for cluster in SERVERS)):
        _FOLDER.mkdir(exist_ok=True)
        # Renamed into place, so that nobody reads it half written.
        draft = HOME / f"claim.{os.getpid()}"
        draft.write_text(OWNER)
        draft.rename(_FOLDER / _without_database(name))


def _owners() -> dict[str, str]:
    owners = {}
    for file in _FOLDER.glob("*"):
        with suppress(FileNotFoundError):
            owners[file.name] = file.read_text()
    return owners


def of_this_owner() -> tuple[str, ...]:
    return tuple(name for name, owner in _owners().items() if owner == OWNER)


def orphaned() -> tuple[str, ...]:
    """The names whose test was killed before it could release them."""
    return tuple(name for name, owner in _owners().items() if not is_running(owner))


def is_running(owner: str) -> bool:
    try:
        os.kill(int(owner.split()[0]), 0)
    except OSError:
        return False
    return True


def _stored(cluster: Cluster, folder: str, names: tuple[str, ...]) -> list[str]:
    """Read from ZooKeeper, since Pinot's own lists cover one database."""
    try:
        children = rest.call(cluster, "GET", f"/zk/ls?path=/{cluster.name}/PROPERTYSTORE/{folder}")
    except rest.NotFoundError:
        return []
    return [quote(child) for child in children if _without_database(child).startswith(names)]


def _delete(cluster: Cluster, path: str) -> None:
    try:
        rest.call(cluster, "DELETE", path)
    except LabError as error:
        print(error, file=sys.stderr)


def release(names: tuple[str, ...]) -> None:
    if not names:
        return
    for cluster in processes.clusters():
        for logical in _stored(cluster, "LOGICAL/TABLE", names):
            _delete(cluster, f"/logicalTables/{logical}")
        # By halves: dropping one that does not exist makes Pinot fail a table that another test is creating.
        for table in _stored(cluster, "CONFIGS/TABLE", names):
            name, _, half = table.rpartition("_")
            _delete(cluster, f"/tables/{name}?type={half}&retention=0d&ignoreActiveTasks=true")
        for schema in _stored(cluster, "SCHEMAS", names):
            _delete(cluster, f"/schemas/{schema}")
        tags.remove(cluster, names)
    _delete_topics_later(names)
    for name in names:
        (_FOLDER / name).unlink(missing_ok=True)


def _delete_topics_later(names: tuple[str, ...]) -> None:
    """Servers read a topic for a moment after its table is dropped, so this deletes those of earlier tests."""
    with exclusively("topics"):
        _SPENT.mkdir(exist_ok=True)
        due = [file for file in _SPENT.iterdir() if time.time() - file.stat().st_mtime > _SPENT_SECONDS]
        if due:
            samples.delete_topics([file.name for file in due])
        for file in due:
            file.unlink()
        for name in names:
            (_SPENT / name).touch()


def keep_logs(folder: Path) -> None:
    """The end of each process's log, which a restart would overwrite."""
    folder.mkdir(parents=True, exist_ok=True)
    for log in HOME.glob("*.log"):
        lines = log.read_text(errors="replace").splitlines(keepends=True)
        (folder / log.name).write_text("".join(lines[-_LOG_LINES:]))


def keep_tables(folder: Path, names: tuple[str, ...]) -> None:
    for cluster in processes.clusters():
        for table in _stored(cluster, "CONFIGS/TABLE", names):
            records = {}
            for part in ("", "/idealstate", "/externalview"):
                with suppress(LabError):
                    records[part.lstrip("/") or "config"] = rest.call(cluster, "GET", f"/tables/{table}{part}")
            (folder / f"{cluster.name}-{table}.json").write_text(json.dumps(records, indent=2))
