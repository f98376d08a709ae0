"""Stands in for the kubelet. It starts and stops a pod's server, and reports whether that answers.

It restarts no server that has stopped by itself, so that a test can keep one down.
"""

import sys
import threading
import time
from http.client import HTTPException

from ..layout import POD_SERVERS, LabError
from . import objects, servers
from .api import Api, Object, RefusalError
from .cluster import PLANE

_LINGER_SECONDS = 4
"""For so long an evicted pod is still ready and serving, which catches a client that takes it for its successor."""


class _Keeper:
    """Looks after the pods of one name."""

    def __init__(self, number: int) -> None:
        self._api = Api(PLANE)
        self._number = number
        self._path = f"{objects.PODS}/{servers.pod(number)}"
        self._running: str | None = None
        """The uid of the pod whose process runs."""

    def run(self) -> None:
        while True:
            try:
                self._attend(self._api.call("GET", self._path))
            except (LabError, HTTPException) as error:
                # There is no pod until the StatefulSet's controller has made the next one.
                if not (isinstance(error, RefusalError) and error.status == 404):
                    print(error, file=sys.stderr)
            time.sleep(0.5)

    def _attend(self, pod: Object) -> None:
        uid = pod["metadata"]["uid"]
        if objects.is_ending(pod):
            time.sleep(_LINGER_SECONDS)
            self._stop()
            self._api.call("DELETE", self._path, {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}})
        elif pod["status"]["phase"] == "Pending":
            # A pod that was deleted by force has left its process behind.
            if self._running not in (None, uid):
                self._stop()
            servers.start(self._number)
            self._running = uid
            self._report(uid, is_ready=False)
        else:
            self._running = uid
            if (is_ready := servers.answers(self._number)) != objects.is_ready(pod):
                self._report(uid, is_ready=is_ready)

    def _stop(self) -> None:
        servers.stop(self._number)
        self._running = None

    def _report(self, uid: str, *, is_ready: bool) -> None:
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(is_ready)}]}
        self._api.call("PATCH", f"{self._path}/status", {"metadata": {"uid": uid}, "status": status})


if __name__ == "__main__":
    for each in POD_SERVERS:
        threading.Thread(target=_Keeper(each).run).start()
