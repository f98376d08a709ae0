"""The credentials and the command lines of etcd, an API server with RBAC, and a controller manager."""

import json
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path

from ..layout import LOOPBACK, LabError
from . import programs

_CONTROLLERS = "disruption,serviceaccount,statefulset"


@dataclass(frozen=True)
class ControlPlane:
    folder: Path
    port: int
    etcd_port: int
    etcd_peer_port: int

    @property
    def url(self) -> str:
        return f"https://{LOOPBACK}:{self.port}"

    @property
    def authority(self) -> Path:
        return self.folder / "ca.pem"

    @property
    def admin_token(self) -> Path:
        return self.folder / "admin-token"

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    def make_credentials(self) -> None:
        self.folder.mkdir(mode=0o700)
        self._issue("ca", "")
        signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=critical,CA:FALSE"
        self._issue("api", f"{signed} -addext subjectAltName=IP:{LOOPBACK}")
        self._issue("tokens", "")
        token = secrets.token_hex(20)
        self.admin_token.write_text(token)
        (self.folder / "users.csv").write_text(f"{token},admin,admin,system:masters\n")
        cluster = {"server": self.url, "certificate-authority": str(self.authority)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
            "current-context": "lab",
        }
        self.kubeconfig.touch(mode=0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def _issue(self, name: str, options: str) -> None:
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        command = f"openssl req -x509 {key} -days 365 -subj /CN=lab-kubernetes-{name} -out {name}.pem {options}"
        done = subprocess.run(command.split(), cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise LabError(f"{command} failed: {done.stderr}")

    def etcd(self) -> list[str]:
        clients, peers = f"http://{LOOPBACK}:{self.etcd_port}", f"http://{LOOPBACK}:{self.etcd_peer_port}"
        options = {
            "advertise-client-urls": clients,
            "data-dir": self.folder / "etcd",
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
            "listen-client-urls": clients,
            "listen-peer-urls": peers,
        }
        return _command("etcd", options)

    def api_server(self) -> list[str]:
        options = {
            "advertise-address": LOOPBACK,
            "authorization-mode": "RBAC",
            "bind-address": LOOPBACK,
            "cert-dir": self.folder / "unused",
            # It would refuse to publish a loopback address.
            "endpoint-reconciler-type": "none",
            "etcd-servers": f"http://{LOOPBACK}:{self.etcd_port}",
            "secure-port": self.port,
            "service-account-issuer": self.url,
            "service-account-key-file": self.folder / "tokens.pem",
            "service-account-signing-key-file": self.folder / "tokens.key",
            "service-cluster-ip-range": "192.0.2.0/24",
            "tls-cert-file": self.folder / "api.pem",
            "tls-private-key-file": self.folder / "api.key",
            "token-auth-file": self.folder / "users.csv",
        }
        return _command("kube-apiserver", options)

    def controller_manager(self) -> list[str]:
        options = {
            # Like the API server's, it is there so that the command line names the lab.
            "cert-dir": self.folder / "unused",
            "controllers": _CONTROLLERS,
            "kubeconfig": self.kubeconfig,
            "leader-elect": "false",
            "secure-port": 0,
        }
        return _command("kube-controller-manager", options)


def _command(program: str, options: dict[str, object]) -> list[str]:
    return [programs.path(program), *(f"--{key}={value}" for key, value in options.items())]
