"""The few controller calls that setting up the lab needs."""

import json
import ssl
import urllib.error
import urllib.request
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from . import certificates
from .layout import ADMIN_LOGIN, Cluster, LabError


class NotFoundError(LabError):
    """The controller answered 404."""


class _RefusedError(LabError):
    """Nothing listens at the controller's address."""


@cache
def _opener(cluster: Cluster) -> urllib.request.OpenerDirector:
    # The lab is on loopback, so a proxy from the environment would only be in the way.
    no_proxy = urllib.request.ProxyHandler({})
    if not cluster.is_production_shaped:
        return urllib.request.build_opener(no_proxy)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certificates.AUTHORITY)
    context.load_cert_chain(certificates.CLIENT)
    opener = urllib.request.build_opener(no_proxy, urllib.request.HTTPSHandler(context=context))
    opener.addheaders = [("Authorization", ADMIN_LOGIN)]
    return opener


def _send(cluster: Cluster, method: str, path: str, body: bytes | None, content_type: str) -> Any:
    *others, last = cluster.controllers
    for controller in others:
        with suppress(_RefusedError):
            return _send_to(cluster, controller + path, method, body, content_type)
    return _send_to(cluster, last + path, method, body, content_type)


def _send_to(cluster: Cluster, url: str, method: str, body: bytes | None, content_type: str) -> Any:
    # Pinot refuses to drop an instance if the call claims to carry JSON.
    headers = {} if method == "DELETE" else {"Content-Type": content_type}
    request = urllib.request.Request(url, body, headers, method=method)
    try:
        with _opener(cluster).open(request, timeout=120) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as refusal:
        error = NotFoundError if refusal.code == 404 else LabError
        raise error(f"{method} {url} failed: {refusal.read().decode()}") from refusal
    except OSError as failure:
        is_refused = isinstance(getattr(failure, "reason", None), ConnectionRefusedError)
        kind = _RefusedError if is_refused else LabError
        raise kind(f"{url} does not answer ({failure}). Start the lab with `./x lab up`.") from failure


def call(cluster: Cluster, method: str, path: str, body: object = None) -> Any:
    encoded = None if body is None else json.dumps(body).encode()
    return _send(cluster, method, path, encoded, "application/json")


def upload(cluster: Cluster, table: str, half: str, archive: Path) -> None:
    boundary = "decant-lab-segment"
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="segment"; filename="segment.tar.gz"\r\n\r\n'
    body = head.encode() + archive.read_bytes() + f"\r\n--{boundary}--\r\n".encode()
    path = f"/v2/segments?tableName={table}&tableType={half}"
    _send(cluster, "POST", path, body, f"multipart/form-data; boundary={boundary}")
