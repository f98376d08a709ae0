"""Starts, signals and stops the lab's processes. Each has a name, a log and a record of how it was started."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .layout import HOME, SERVERS, SOURCE, Cluster, LabError

READY = "Role started"
START_SECONDS = 420
_STOP_SECONDS = 180
_OPENED = ("java.lang", "java.lang.reflect", "java.nio", "java.util", "jdk.internal.misc", "sun.nio.ch")
_QUICK_START = "-Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1"


def java(classpath: str, *arguments: object) -> list[str]:
    return [
        "java",
        f"-Ddecant.lab={HOME}",
        *shlex.split(os.environ.get("DECANT_LAB_JVM", _QUICK_START)),
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED),
        "-Dio.netty.tryReflectionSetAccessible=true",
        "-Djute.maxbuffer=67108864",
        f"-Dlog4j2.configurationFile={SOURCE / 'log4j2.properties'}",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-cp",
        classpath,
        *map(str, arguments),
    ]


def with_host_name(address: str) -> list[str]:
    """What to put before a command, so that it takes this for its machine's name. Empty where that is not allowed."""
    rename = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', address]
    if not shutil.which("unshare"):
        return []
    trial = subprocess.run([*rename, "true"], capture_output=True, check=False)
    return rename if trial.returncode == 0 else []


def settings_file(name: str, settings: Mapping[str, object]) -> str:
    file = HOME / f"{name}.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return str(file)


def launch(name: str, command: list[str]) -> str:
    if pid(name):
        raise LabError(f"{name} is running already.")
    with (HOME / f"{name}.log").open("w") as log:
        child = subprocess.Popen(
            command, cwd=HOME, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    _stopping(name).unlink(missing_ok=True)
    # Renamed into place, so that nobody reads it half written.
    draft = HOME / f"{name}.draft"
    draft.write_text(json.dumps({"pid": child.pid, "command": command}))
    draft.rename(HOME / f"{name}.process")
    return name


def relaunch(name: str) -> None:
    """Starts a stopped process again, with the data that it had."""
    launch(name, command(name))
    await_role(name)


def await_role(name: str) -> None:
    """Waits for a role of Pinot to have started. Other processes do not say when they have."""
    if "StartRole" in command(name):
        await_ready([name])


def command(name: str) -> list[str]:
    return list(json.loads(_record(name))["command"])


def _record(name: str) -> str:
    if name not in names():
        raise LabError(f"The lab has no process {name!r}. It has: {', '.join(names()) or 'none'}.")
    return (HOME / f"{name}.process").read_text()


def names() -> list[str]:
    return sorted(file.stem for file in HOME.glob("*.process"))


def clusters() -> list[Cluster]:
    """Those with servers that this lab has started."""
    return [cluster for cluster in SERVERS if f"{cluster.name}-server1" in names()]


def pid(name: str) -> int | None:
    """The id of a live process. Ids get reused, so its command line must name this lab."""
    if name not in names():
        return None
    number = int(json.loads(_record(name))["pid"])
    marks = (f"-Ddecant.lab={HOME} ", f"-dir={HOME}/")
    listing = subprocess.run(["ps", "-ww", "-o", "args=", "-p", str(number)], capture_output=True, check=False)
    return number if any(mark.encode() in listing.stdout for mark in marks) else None


def send(name: str, what: signal.Signals) -> None:
    _record(name)
    if number := pid(name):
        with suppress(ProcessLookupError):
            os.kill(number, what)


def kill(name: str) -> None:
    send(name, signal.SIGKILL)
    while pid(name):
        time.sleep(0.05)


def _stopping(name: str) -> Path:
    return HOME / f"{name}.stopping"


def was_told_to_stop(name: str) -> bool:
    """Such a process may still run, if whoever waited for it was killed."""
    return _stopping(name).exists()


def stop(name: str) -> None:
    """Lets a process shut down by itself, and kills it only if that takes minutes."""
    _stopping(name).touch()
    send(name, signal.SIGTERM)
    send(name, signal.SIGCONT)
    deadline = time.monotonic() + _STOP_SECONDS
    while pid(name) and time.monotonic() < deadline:
        time.sleep(0.3)
    kill(name)


def await_ready(started: list[str]) -> None:
    deadline = time.monotonic() + START_SECONDS
    for name in started:
        log = HOME / f"{name}.log"
        while READY not in log.read_text(errors="replace"):
            time.sleep(0.5)
            if not pid(name) or time.monotonic() > deadline:
                raise LabError(f"{name} did not start. The end of {log}:\n{log.read_text(errors='replace')[-2000:]}")
