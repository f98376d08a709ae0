"""Runs the lab's small Java programs in JVMs that stay up, since starting one costs far more than their work."""

import hashlib
import re
import socket

from . import classpath, processes
from .layout import HOME, LOOPBACK, LabError, exclusively

_PREFIX = "resident-"


def run(program: str, jars: str, *arguments: object) -> None:
    with socket.create_connection((LOOPBACK, _port(program, jars))) as connection:
        connection.sendall("\0".join(map(str, arguments)).encode())
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile(encoding="utf-8") as stream:
            reply = stream.read()
    if reply != "Done":
        raise LabError(f"{program} failed: {reply}")


def _port(program: str, jars: str) -> int:
    # An edited program has another class path, and so gets a new JVM.
    name = f"{_PREFIX}{program}-{hashlib.sha256(jars.encode()).hexdigest()[:6]}"
    with exclusively(name):
        if not processes.pid(name):
            processes.launch(name, processes.java(classpath.resident(jars), "Resident", program))
        processes.await_ready([name])
    return int(re.findall(rf"{processes.READY} on port (\d+)\.", (HOME / f"{name}.log").read_text(errors="replace"))[0])


def stop_all() -> None:
    for name in processes.names():
        if name.startswith(_PREFIX):
            processes.kill(name)
            (HOME / f"{name}.process").unlink()
