"""Where the lab keeps its files, and which ports it uses."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("DECANT_LAB_DIR", SOURCE.parents[1] / ".run/lab")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "decant/lab"
LOOPBACK = "127.0.0.1"


class LabError(Exception):
    """A failure whose message is all that the user needs."""


@contextmanager
def exclusively(what: str) -> Iterator[None]:
    """Keeps the lab's other commands from doing the same thing meanwhile."""
    with (HOME / f"{what}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _base_port() -> int:
    # A running lab keeps the ports it started with, whatever the environment says now.
    saved = HOME / "port"
    text = saved.read_text() if saved.exists() else os.environ.get("DECANT_LAB_PORT", "21000")
    if not text.strip().isdigit() or not 1024 <= int(text) <= 65000:
        raise SystemExit(f"DECANT_LAB_PORT must be a number from 1024 to 65000, not {text!r}.")
    return int(text)


BASE_PORT = _base_port()
ZOOKEEPER = f"{LOOPBACK}:{BASE_PORT}"
KAFKA = f"{LOOPBACK}:{BASE_PORT + 1}"
KAFKA_QUORUM = f"{LOOPBACK}:{BASE_PORT + 2}"
SECURE_KAFKA = f"{LOOPBACK}:{BASE_PORT + 3}"
"""The same broker over TLS, for the user lab with the password lab-secret. Its certificate is kafka.pem."""


@dataclass(frozen=True)
class Cluster:
    """One Pinot cluster, which owns a block of 100 ports."""

    name: str
    port: int
    tenant: str
    """A tenant that only this cluster has, beside DefaultTenant."""
    cold_tag: str

    @property
    def controller(self) -> str:
        return f"http://{LOOPBACK}:{self.port}"

    @property
    def broker(self) -> str:
        return f"http://{LOOPBACK}:{self.port + 1}"

    @property
    def home(self) -> Path:
        return HOME / self.name


EAST = Cluster("east", BASE_PORT + 100, "retail", "hdd_OFFLINE")
WEST = Cluster("west", BASE_PORT + 200, "shop", "cold_OFFLINE")
GUARDED = Cluster("guarded", BASE_PORT + 300, "", "")
"""A lone controller that demands a password. Tests start it when they need it."""
CLUSTERS = {cluster.name: cluster for cluster in (EAST, WEST, GUARDED)}
SERVERS = {EAST: 3, WEST: 2}
"""How many each cluster starts with."""
