"""The settings that give a role of the production-shaped cluster TLS, passwords and its deep store."""

from . import certificates, classpath, s3
from .layout import ADMIN_LOGIN, ADMIN_PASSWORD, LOOPBACK, PRODUCTION

Settings = dict[str, object]


def accounts(prefix: str, factory_key: str, factory: str) -> Settings:
    return {
        f"{prefix}.{factory_key}": f"org.apache.pinot.{factory}",
        f"{prefix}.principals": "admin,reader",
        f"{prefix}.principals.admin.password": ADMIN_PASSWORD,
        f"{prefix}.principals.reader.password": "lab-reader-password",
        f"{prefix}.principals.reader.permissions": "READ",
    }


def controller_accounts() -> Settings:
    factory = "controller.api.access.BasicAuthAccessControlFactory"
    return accounts("controller.admin.access.control", "factory.class", factory)


def _listeners(prefix: str, port: int, plain_port: int | None = None) -> Settings:
    """A plain listener comes first, so that its port is the one that the role advertises as its own."""
    protocols = f"{prefix}.access.protocols"
    ports = {"http": plain_port, "https": port} if plain_port else {"https": port}
    settings: Settings = {protocols: ",".join(ports)}
    for protocol, number in ports.items():
        settings |= {f"{protocols}.{protocol}.host": LOOPBACK, f"{protocols}.{protocol}.port": number}
    return settings


def _deep_store(role: str) -> Settings:
    """The mixed lab has no plugin for S3, so there the controllers share a directory."""
    fetcher: Settings = {f"pinot.{role}.segment.fetcher.auth.token": ADMIN_LOGIN}
    if not classpath.complete_pinot():
        return fetcher
    store = {**s3.KEYS, "endpoint": s3.ENDPOINT, "region": s3.REGION, "crossRegionAccessEnabled": "false"}
    return {
        **fetcher,
        **{f"pinot.{role}.storage.factory.s3.{key}": value for key, value in store.items()},
        f"pinot.{role}.storage.factory.class.s3": "org.apache.pinot.plugin.filesystem.S3PinotFS",
    }


def controller(port: int) -> Settings:
    # With no load balancer before them, archives in a shared directory are fetched from the second controller.
    location = {"controller.vip.port": PRODUCTION.controller_port(2)}
    return {
        **_listeners("controller", port),
        **certificates.settings("controller"),
        **controller_accounts(),
        **_deep_store("controller"),
        **({"controller.data.dir": f"s3://{s3.BUCKET}/deep-store"} if classpath.complete_pinot() else location),
        "controller.broker.auth.token": ADMIN_LOGIN,
        "controller.broker.protocol": "https",
        "controller.vip.protocol": "https",
    }


def broker(port: int, plain_port: int | None) -> Settings:
    return {
        **_listeners("pinot.broker.client", port, plain_port),
        **certificates.settings("pinot.broker"),
        **accounts("pinot.broker.access.control", "class", "broker.broker.BasicAuthAccessControlFactory"),
    }


def server(port: int, plain_port: int | None) -> Settings:
    return {
        **_listeners("pinot.server.adminapi", port, plain_port),
        **certificates.settings("pinot.server"),
        **accounts("pinot.server.admin.access.control", "factory.class", "server.access.BasicAuthAccessFactory"),
        **_deep_store("server"),
        "pinot.server.instance.auth.token": ADMIN_LOGIN,
        "pinot.server.segment.uploader.auth.token": ADMIN_LOGIN,
        "pinot.server.segment.uploader.protocol": "https",
    }


def minion(port: int) -> Settings:
    """Pinot has no access control for a minion's own port."""
    return {
        **_listeners("pinot.minion.adminapi", port),
        **certificates.settings("pinot.minion"),
        **_deep_store("minion"),
        "task.auth.token": ADMIN_LOGIN,
    }
