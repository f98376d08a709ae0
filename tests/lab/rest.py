"""The few controller calls that setting up the lab needs."""

import json
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

from .layout import Cluster, LabError

# The lab is on loopback, so a proxy from the environment would only be in the way.
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class NotFoundError(LabError):
    """The controller answered 404."""


def _send(url: str, method: str, body: bytes | None, content_type: str) -> Any:
    request = urllib.request.Request(url, body, {"Content-Type": content_type}, method=method)
    try:
        with _OPENER.open(request, timeout=120) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as refusal:
        error = NotFoundError if refusal.code == 404 else LabError
        raise error(f"{method} {url} failed: {refusal.read().decode()}") from refusal
    except OSError as failure:
        raise LabError(f"{url} does not answer ({failure}). Start the lab with `./x lab up`.") from failure


def call(cluster: Cluster, method: str, path: str, body: object = None) -> Any:
    encoded = None if body is None else json.dumps(body).encode()
    return _send(cluster.controller + path, method, encoded, "application/json")


def upload(cluster: Cluster, table: str, half: str, archive: Path) -> None:
    boundary = "decant-lab-segment"
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="segment"; filename="segment.tar.gz"\r\n\r\n'
    body = head.encode() + archive.read_bytes() + f"\r\n--{boundary}--\r\n".encode()
    url = f"{cluster.controller}/v2/segments?tableName={table}&tableType={half}"
    _send(url, "POST", body, f"multipart/form-data; boundary={boundary}")
