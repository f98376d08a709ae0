"""Runs the binary in DECANT_BIN as the chart's pod would, but on loopback and in a temporary folder."""

import json
import os
import socket
import ssl
import subprocess
import tempfile
import unittest
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

from lab.kubernetes.api import Object
from lab.layout import LOOPBACK

from .harness import Release, admin, eventually, free_ports, new_namespace, plane

SECRET_KEY = "5e" * 32
SCRAPER_TOKEN = "a-token-for-prometheus"
PASSWORD = "a-password-for-pinot"


class Console(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.log = self.folder / "log"
        (self.port,) = free_ports(1)
        # It never listens, so it stands for anything that is down.
        silent = socket.socket()
        self.addCleanup(silent.close)
        silent.bind((LOOPBACK, 0))
        self.nowhere = f"http://{LOOPBACK}:{silent.getsockname()[1]}"

    def start(self, release: Release, secrets: dict[str, str]) -> None:
        """Returns once every probe passes."""
        (self.container,) = release.pod()["spec"]["containers"]
        self.variables = {
            each["name"]: each.get("value") or secrets[each["valueFrom"]["secretKeyRef"]["key"]]
            for each in self.container["env"]
        }
        (mount,) = (each["mountPath"] for each in self.container["volumeMounts"] if each["name"] == "settings")
        (self.folder / "decant.toml").write_text(release.settings())
        self.variables |= {
            "DECANT_CONFIG": self.variables["DECANT_CONFIG"].replace(mount, str(self.folder)),
            "DECANT_DATA": str(self.folder / "data"),
            "DECANT_LISTEN": f"{LOOPBACK}:{self.port}",
            "HOME": str(self.folder),
        }
        with self.log.open("w") as log:
            command = [os.environ["DECANT_BIN"], *self.container["args"]]
            self.process = subprocess.Popen(command, env=self.variables, stdout=log, stderr=log)
        self.addCleanup(self.process.wait)
        self.addCleanup(self.process.kill)
        eventually("Decant starts or ends", lambda: self.process.poll() or "Decant is at" in self.log.read_text())
        self.assertIsNone(self.process.poll(), self.log.read_text())
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            self.assertEqual(self.get(self.container[probe]["httpGet"]["path"], probe)[0], 200, probe)

    def get(self, path: str, probe: str = "readinessProbe", token: str | None = None) -> tuple[int, str]:
        connection = HTTPConnection(LOOPBACK, self.port, timeout=60)
        if self.container[probe]["httpGet"]["scheme"] == "HTTPS":
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            context.load_verify_locations(plane().authority)
            connection = HTTPSConnection(LOOPBACK, self.port, timeout=60, context=context)
        # A kubelet and Prometheus name the pod, not the public address.
        headers = {"Host": "decant-0:7878"} | ({"Authorization": f"Bearer {token}"} if token else {})
        with closing(connection):
            connection.request("GET", path, headers=headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()

    def decant(self, *arguments: str) -> Object:
        command = [os.environ["DECANT_BIN"], *arguments, "--json"]
        done = subprocess.run(command, env=self.variables, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        return dict(json.loads(done.stdout))

    def test_it_takes_the_settings_and_the_secrets_and_can_be_scraped(self) -> None:
        secrets = {"key": SECRET_KEY, "token": SCRAPER_TOKEN, "pinot": PASSWORD, "chat": f"{self.nowhere}/hook"}
        keys = {"DECANT_SECRET_KEY": "key", "PINOT_PASSWORD": "pinot", "DECANT_WEBHOOKS__ON_CALL__URL": "chat"}
        settings = {
            "public_url": "https://ops.example.com/decant",
            "trusted_proxies": ["10.0.0.0/8"],
            "clusters": {"east": {"controllers": [self.nowhere], "user": "decant", "secret_env": "PINOT_PASSWORD"}},
            "webhooks": {"on-call": {"format": "slack"}},
        }
        release = Release(
            {
                "settings": settings,
                "secretEnv": {name: {"name": "secrets", "key": key} for name, key in keys.items()},
                "serviceMonitor": {"enabled": True, "token": {"name": "secrets"}},
            }
        )
        self.start(release, secrets)
        metrics = release.only("servicemonitors")["spec"]["endpoints"][0]["path"]
        self.assertIn('decant_cluster_up{cluster="east"}', self.get(metrics, token=SCRAPER_TOKEN)[1])
        self.assertNotEqual(self.get(metrics)[0], 200)
        self.assertFalse((self.folder / "data/secret.key").exists())

        # As under kubectl exec.
        self.assertIn("https://ops.example.com/decant/welcome/", json.dumps(self.decant("data", "admin", "ann")))

        self.process.terminate()
        self.assertEqual(self.process.wait(release.pod()["spec"]["terminationGracePeriodSeconds"]), 0)
        for secret in secrets.values():
            self.assertNotIn(secret, self.log.read_text() + release.settings())

    def test_the_probes_follow_it_to_tls(self) -> None:
        tls = {"certificate": str(plane().folder / "api.pem"), "key": str(plane().folder / "api.key")}
        self.start(Release({"settings": {"tls": tls, "public_url": "https://ops.example.com"}}), {})
        self.assertEqual(self.container["readinessProbe"]["httpGet"]["scheme"], "HTTPS")

    def test_it_takes_a_restarter(self) -> None:
        # With the defaults, it would look for a cluster around this machine.
        access = {"url": plane().url, "token_file": "token", "ca_file": str(plane().authority)}
        settings = {
            "public_url": "https://ops.example.com",
            "clusters": {"east": {"controllers": [self.nowhere]}},
            "restarters": {"pods": {"clusters": ["east"], "kubernetes": {"namespace": new_namespace(), **access}}},
        }
        release = Release({"settings": settings})
        (self.folder / "token").write_text(admin().token_of(release.namespace, release.name))
        self.start(release, {})
        self.assertIn("[restarters.pods.kubernetes]", release.settings())
