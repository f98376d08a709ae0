"""Finds or downloads the jars that each part of the lab runs on."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

from .layout import CACHE, SOURCE, LabError


def complete_pinot() -> str | None:
    """The classpath of a whole Pinot release, if the user named one."""
    if classpath := os.environ.get("PINOT_CLASSPATH"):
        return classpath
    if not (home := os.environ.get("PINOT_HOME")):
        return None
    root = Path(home).expanduser().resolve()
    libraries = sorted(root.glob("lib/*.jar"))
    if not libraries:
        raise LabError(f"PINOT_HOME has no lib/*.jar in {root}. Point it at an unpacked Pinot binary release.")
    return os.pathsep.join(str(jar) for jar in libraries + sorted(root.glob("plugins/**/*.jar")))


def _cached(name: str, inputs: Iterable[bytes], fill: Callable[[Path], None]) -> Path:
    """A folder made once for these inputs. It gets its name only when it is whole."""
    folder = CACHE / f"{name}-{hashlib.sha256(b''.join(inputs)).hexdigest()[:12]}"
    if not folder.exists():
        partial = folder.with_suffix(f".partial{os.getpid()}")
        partial.mkdir(parents=True)
        try:
            fill(partial)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder


def _run(command: list[str], purpose: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"Could not {purpose}:\n{(done.stdout + done.stderr)[-3000:]}")


@cache
def _maven(name: str) -> str:
    pom = SOURCE / f"maven/{name}.xml"

    def download(folder: Path) -> None:
        print(f"Downloading the {name} jars (once)", flush=True)
        options = ["-DincludeScope=runtime", f"-DoutputDirectory={folder}", f"-DmarkersDirectory={folder / 'markers'}"]
        _run(["mvn", "-B", "-q", "-f", str(pom), "dependency:copy-dependencies", *options], f"download the {name} jars")

    return f"{_cached(name, [pom.read_bytes()], download)}/*"


def _with_class(source: str, classpath: str) -> str:
    """Compiles one of the lab's Java files against `classpath`, and adds it to that."""
    file = SOURCE / source

    def compile_into(folder: Path) -> None:
        lints = ["-Xlint:all,-path,-classfile,-deprecation,-removal", "-Werror"]
        _run(["javac", "-proc:none", *lints, "-cp", classpath, "-d", str(folder), str(file)], f"compile {source}")

    return f"{_cached(file.stem, [file.read_bytes(), classpath.encode()], compile_into)}{os.pathsep}{classpath}"


def pinot() -> str:
    """The newest Pinot at hand. It also brings ZooKeeper."""
    return complete_pinot() or _maven("controller")


def controller() -> str:
    plugins = pinot() if complete_pinot() else _with_class("java/KafkaConsumerFactory.java", pinot())
    return _with_class("java/StartRole.java", plugins)


def worker() -> str:
    """For brokers, servers and minions."""
    return _with_class("java/StartRole.java", complete_pinot() or _maven("workers"))


def kafka() -> str:
    return _with_class("java/Feed.java", _maven("kafka"))


def segment_builder() -> str:
    return _with_class("java/BuildSegments.java", pinot())


def predownload() -> str:
    if not (jars := complete_pinot()):
        raise LabError("Pinot's predownload needs a complete Pinot in PINOT_HOME or PINOT_CLASSPATH.")
    return _with_class("java/Predownload.java", jars)


def resident(jars: str) -> str:
    return _with_class("java/Resident.java", jars)


def install() -> None:
    controller()
    worker()
    resident(kafka())
    resident(segment_builder())
