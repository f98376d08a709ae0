"""Calls to the API server."""

import json
import ssl
import urllib.error
import urllib.request
from typing import Any

from ..layout import LabError
from .control_plane import ControlPlane

Object = dict[str, Any]


class RefusalError(LabError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, plane: ControlPlane, token: str | None = None) -> None:
        """Without a token, it acts as the admin."""
        self._url = plane.url
        self._token = token or plane.admin_token.read_text()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(plane.authority)
        no_proxy = urllib.request.ProxyHandler({})
        self._opener = urllib.request.build_opener(no_proxy, urllib.request.HTTPSHandler(context=context))

    def send(self, method: str, path: str, body: str | None = None, media_type: str = "application/json") -> bytes:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": media_type}
        request = urllib.request.Request(self._url + path, body.encode() if body else None, headers, method=method)
        try:
            with self._opener.open(request, timeout=60) as reply:
                return bytes(reply.read())
        except urllib.error.HTTPError as refusal:
            raise RefusalError(refusal.code, f"{method} {path} failed: {refusal.read().decode()}") from refusal
        except OSError as failure:
            raise LabError(f"{self._url} does not answer ({failure}).") from failure

    def call(self, method: str, path: str, body: Object | None = None) -> Object:
        media_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return dict(json.loads(self.send(method, path, None if body is None else json.dumps(body), media_type)))

    def is_ready(self) -> bool:
        try:
            return self.send("GET", "/readyz") == b"ok"
        except LabError:
            return False

    def make_namespace(self, name: str, pod_security: str) -> None:
        labels = {"pod-security.kubernetes.io/enforce": pod_security}
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def token_of(self, namespace: str, account: str) -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return str(self.call("POST", path, {"spec": {"expirationSeconds": 365 * 86_400}})["status"]["token"])
