"""A private authority, and the certificates that the production-shaped cluster and its clients present."""

import subprocess

from .layout import LOOPBACK, PRODUCTION, LabError

FOLDER = PRODUCTION.home / "certificates"
AUTHORITY = FOLDER / "ca.pem"
CLIENT = FOLDER / "client.pem"
"""A certificate and its private key."""
_KEY_STORE = FOLDER / "role.p12"
_TRUST_STORE = FOLDER / "trusted.p12"
_PASSWORD = "lab-store-password"


def _run(command: str) -> None:
    try:
        subprocess.run(command.split(), cwd=FOLDER, check=True, capture_output=True, text=True)
    except FileNotFoundError as missing:
        raise LabError(f"The production-shaped cluster needs {missing.filename}. Install it.") from missing
    except subprocess.CalledProcessError as failure:
        raise LabError(f"{command} failed: {failure.stdout}{failure.stderr}") from failure


def _issue(name: str, options: str) -> None:
    key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
    _run(f"openssl req -x509 {key} -days 365 -subj /CN=lab-{name} {options}")


def make() -> None:
    FOLDER.mkdir(parents=True)
    _issue("ca", f"-out {AUTHORITY.name}")
    signed = f"-CA {AUTHORITY.name} -CAkey ca.key -addext basicConstraints=critical,CA:FALSE"
    _issue("role", f"{signed} -addext subjectAltName=IP:{LOOPBACK} -out role.crt")
    _issue("client", f"{signed} -out client.crt")
    CLIENT.write_text((FOLDER / "client.crt").read_text() + (FOLDER / "client.key").read_text())
    _run(f"openssl pkcs12 -export -in role.crt -inkey role.key -passout pass:{_PASSWORD} -out {_KEY_STORE.name}")
    _run(f"keytool -importcert -noprompt -file {AUTHORITY.name} -keystore {_TRUST_STORE.name} -storepass {_PASSWORD}")


def settings(prefix: str) -> dict[str, object]:
    """Has a role present its certificate, and demand one of every client."""
    values: dict[str, object] = {"client.auth.enabled": "true"}
    for store, path in (("keystore", _KEY_STORE), ("truststore", _TRUST_STORE)):
        values |= {f"{store}.path": path, f"{store}.password": _PASSWORD, f"{store}.type": "PKCS12"}
    return {f"{prefix}.tls.{key}": value for key, value in values.items()}
