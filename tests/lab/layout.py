"""Where the lab keeps its files, and which ports it uses."""

import base64
import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("DECANT_LAB_DIR", SOURCE.parents[1] / ".run/lab")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "decant/lab"
LOOPBACK = "127.0.0.1"
ADMIN_PASSWORD = "lab-admin-password"
ADMIN_LOGIN = f"Basic {base64.b64encode(f'admin:{ADMIN_PASSWORD}'.encode()).decode()}"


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
    """One Pinot cluster, which owns a block of up to 100 ports."""

    name: str
    port: int
    tenant: str
    """A tenant that only this cluster has, beside DefaultTenant."""
    cold_tag: str
    is_production_shaped: bool = False
    """With two controllers, two brokers, TLS and passwords."""

    def controller_port(self, number: int) -> int:
        return self.port + 3 * (number - 1)

    def broker_port(self, number: int) -> int:
        return self.controller_port(number) + 1

    def server_port(self, number: int) -> int:
        """For queries. The admin port is the next."""
        return self.port + 10 * number

    def _addresses(self, port: Callable[[int], int]) -> list[str]:
        if self.is_production_shaped:
            return [f"https://{LOOPBACK}:{port(number)}" for number in (1, 2)]
        return [f"http://{LOOPBACK}:{port(1)}"]

    @property
    def controllers(self) -> list[str]:
        return self._addresses(self.controller_port)

    @property
    def brokers(self) -> list[str]:
        return self._addresses(self.broker_port)

    @property
    def controller(self) -> str:
        return self.controllers[0]

    @property
    def broker(self) -> str:
        return self.brokers[0]

    def process(self, role: str, number: int) -> str:
        """The name of a controller or a broker, which has its number only where there are two."""
        return f"{self.name}-{role}{number if self.is_production_shaped else ''}"

    @property
    def zookeeper(self) -> str:
        """A production-shaped cluster has its own, so that it leaves nothing behind."""
        return f"{LOOPBACK}:{self.port + 7}" if self.is_production_shaped else ZOOKEEPER

    @property
    def home(self) -> Path:
        return HOME / self.name


EAST = Cluster("east", BASE_PORT + 100, "retail", "hdd_OFFLINE")
WEST = Cluster("west", BASE_PORT + 200, "shop", "cold_OFFLINE")
GUARDED = Cluster("guarded", BASE_PORT + 300, "", "")
"""A lone controller that demands a password. Tests start it when they need it."""
PRODUCTION = Cluster("prod", BASE_PORT + 301, "sales", "slow_OFFLINE", is_production_shaped=True)
"""Tests start this one too when they need it."""
CLUSTERS = {cluster.name: cluster for cluster in (EAST, WEST, GUARDED, PRODUCTION)}
SERVERS = {EAST: 3, WEST: 2, PRODUCTION: 3}
"""How many of each cluster's servers get the standard tags."""
POD_SERVERS = {
    number: f"Server_pinot-server-{ordinal}.pinot-server-headless.pinot.svc.cluster.local_8098"
    for ordinal, number in enumerate((8, 9))
}
"""The numbers and the ids of the servers that Kubernetes adds to east. Pinot's own chart gives ids of this shape."""
