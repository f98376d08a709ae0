"""Starts and stops prod, the cluster that is shaped like a production one."""

import shutil

from . import certificates, claims, classpath, processes, rest, roles, s3, tags
from .layout import ADMIN_LOGIN, ADMIN_PASSWORD, HOME, PRODUCTION, SERVERS, LabError, exclusively

SECOND_BROKER_TENANT = "reports"
"""Only the second broker has it."""
_PREFIX = f"{PRODUCTION.name}-"
_PASSWORD_FILE = PRODUCTION.home / "password"
_STARTED_BY_A_TEST = PRODUCTION.home / "started-by-a-test"


def _processes() -> list[str]:
    return [name for name in processes.names() if name.startswith(_PREFIX)]


def up() -> dict[str, object]:
    """Starts it unless it is there, and returns what a client needs."""
    if not processes.pid("zookeeper"):
        raise LabError(f"No lab is running in {HOME}. Start one with `./x lab up --production`.")
    with exclusively(PRODUCTION.name):
        if not _processes():
            try:
                _start()
            except BaseException:
                down()
                raise
    return {
        "controllers": PRODUCTION.controllers,
        "brokers": PRODUCTION.brokers,
        "zookeeper": PRODUCTION.zookeeper,
        "authority": str(certificates.AUTHORITY),
        "identity": str(certificates.CLIENT),
        "password": str(_PASSWORD_FILE),
        "login": ADMIN_LOGIN,
    }


def _start() -> None:
    is_complete = classpath.complete_pinot() is not None
    shutil.rmtree(PRODUCTION.home, ignore_errors=True)
    certificates.make()
    _PASSWORD_FILE.write_text(ADMIN_PASSWORD)
    if claims.OWNER:
        _STARTED_BY_A_TEST.touch()
    roles.zookeeper(f"{_PREFIX}zookeeper", PRODUCTION.zookeeper)
    if is_complete:
        s3.up()
    # The first one makes the cluster's records, and leads.
    processes.await_ready([roles.controller(PRODUCTION)])
    rest.call(PRODUCTION, "POST", "/cluster/configs", {"pinot.multistage.engine.enabled": "false"})
    started = [roles.controller(PRODUCTION, number=2), *(roles.broker(PRODUCTION, number) for number in (1, 2))]
    started += [roles.server(PRODUCTION, number + 1) for number in range(SERVERS[PRODUCTION])]
    if is_complete:
        started.append(roles.minion(PRODUCTION))
    processes.await_ready(started)
    tags.add_standard(PRODUCTION)
    tags.add_to_broker(PRODUCTION, f"Broker_{PRODUCTION.name}_2", SECOND_BROKER_TENANT)


def lose_archives(table: str) -> None:
    if classpath.complete_pinot():
        s3.delete_folder(f"deep-store/{table}")
    else:
        shutil.rmtree(PRODUCTION.home / "deep-store" / table)


def down() -> None:
    """Stops it, and deletes its data."""
    for name in _processes():
        processes.kill(name)
        (HOME / f"{name}.process").unlink()
    for folder in (PRODUCTION.home, HOME / f"{_PREFIX}zookeeper"):
        shutil.rmtree(folder, ignore_errors=True)


def end_with_test() -> None:
    """One that was started by hand stays."""
    if _STARTED_BY_A_TEST.exists():
        down()
