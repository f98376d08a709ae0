"""An S3-compatible store on loopback, from conda-forge's SeaweedFS."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

from . import processes
from .layout import BASE_PORT, CACHE, HOME, LOOPBACK, LabError

PORT = BASE_PORT + 10
ENDPOINT = f"http://{LOOPBACK}:{PORT}"
REGION = "us-east-1"
BUCKET = "lab"
KEYS = {"accessKey": "lab-access-key", "secretKey": "lab-secret-key"}


def _program() -> str:
    installed = CACHE / "seaweedfs/bin/weed"
    if on_path := shutil.which("weed"):
        return on_path
    if not installed.exists():
        if not shutil.which("micromamba"):
            raise LabError("S3 needs SeaweedFS's weed on the PATH, or micromamba to install it from conda-forge.")
        create = ("micromamba", "create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix")
        subprocess.run([*create, installed.parents[1], "seaweedfs"], check=True, stdout=subprocess.DEVNULL)
    return str(installed)


def _start(program: str, home: Path) -> None:
    home.mkdir(exist_ok=True)
    identity = {"name": "lab", "credentials": [KEYS], "actions": ["Admin", "Read", "Write", "List"]}
    (home / "accounts.json").write_text(json.dumps({"identities": [identity]}))
    options: dict[str, object] = {"dir": home, "ip": LOOPBACK, "ip.bind": LOOPBACK, "s3.ip.bind": LOOPBACK}
    options |= {"master.volumeSizeLimitMB": 64, "master.telemetry": "false", "s3.port.iceberg": 0}
    for at, part in enumerate(("s3", "master", "volume", "filer")):
        options |= {f"{part}.port": PORT + 2 * at, f"{part}.port.grpc": PORT + 2 * at + 1}
    flags = [f"-{key}={value}" for key, value in options.items()]
    processes.launch("s3", [program, "server", "-s3", f"-s3.config={home / 'accounts.json'}", *flags])


def up() -> dict[str, str]:
    """Returns the variables with which a client reaches it."""
    if not processes.pid("s3"):
        _start(_program(), HOME / "s3")
        while not _accepts(PORT):
            if not processes.pid("s3"):
                raise LabError(f"SeaweedFS did not start. See {HOME / 's3.log'}.")
            time.sleep(0.3)
        _shell(f"s3.bucket.create -name {BUCKET}")
    return {
        "AWS_ENDPOINT": ENDPOINT,
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": REGION,
        "AWS_ACCESS_KEY_ID": KEYS["accessKey"],
        "AWS_SECRET_ACCESS_KEY": KEYS["secretKey"],
    }


def delete_folder(path: str) -> None:
    _shell(f"fs.rm -r /buckets/{BUCKET}/{path}")


def _shell(line: str) -> None:
    shell = [_program(), "shell", f"-master={LOOPBACK}:{PORT + 2}.{PORT + 3}"]
    subprocess.run(shell, input=f"{line}\n".encode(), check=True, capture_output=True)


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
