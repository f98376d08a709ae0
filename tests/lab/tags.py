"""The tags of brokers and servers, which make Pinot's tenants and tiers."""

from collections.abc import Callable

from . import rest
from .layout import POD_SERVERS, SERVERS, Cluster, exclusively

DEFAULT_TENANT = "DefaultTenant"
UNTAGGED = "server_untagged"


def _edit(cluster: Cluster, role: str, change: Callable[[str, set[str]], set[str]]) -> None:
    """Gives each instance of a role the tags that `change` makes of its id and its present tags."""
    # Pinot replaces all of an instance's tags at once, so tests that run side by side must take turns.
    with exclusively("tags"):
        for instance in rest.call(cluster, "GET", "/instances")["instances"]:
            if instance.startswith(f"{role}_"):
                old = set(rest.call(cluster, "GET", f"/instances/{instance}")["tags"]) - {UNTAGGED}
                new = change(instance, old)
                if new != old:
                    wanted = ",".join(sorted(new)) or UNTAGGED
                    rest.call(cluster, "PUT", f"/instances/{instance}/updateTags?tags={wanted}")


def _number(server: str) -> int:
    of_pods = {instance: number for number, instance in POD_SERVERS.items()}
    return of_pods.get(server) or int(server.rsplit("_", 1)[1])


def _of_tenant(tenant: str) -> set[str]:
    return {f"{tenant}_OFFLINE", f"{tenant}_REALTIME"}


def add_standard(cluster: Cluster) -> None:
    """Gives the clusters different tenants and tier tags, so that a copy has something to map."""
    for_brokers = {f"{DEFAULT_TENANT}_BROKER", f"{cluster.tenant}_BROKER"}
    for_servers = _of_tenant(DEFAULT_TENANT) | _of_tenant(cluster.tenant) | {cluster.cold_tag}
    _edit(cluster, "Broker", lambda _, tags: tags | for_brokers)
    _edit(cluster, "Server", lambda server, tags: tags | for_servers if _number(server) <= SERVERS[cluster] else tags)


def add_to_broker(cluster: Cluster, broker: str, tenant: str) -> None:
    _edit(cluster, "Broker", lambda each, tags: tags | {f"{tenant}_BROKER"} if each == broker else tags)


def set_tenant(cluster: Cluster, tenant: str, servers: list[int], *, only: bool = True) -> None:
    def change(server: str, tags: set[str]) -> set[str]:
        if _number(server) in servers:
            return tags | _of_tenant(tenant)
        return tags - _of_tenant(tenant) if only else tags

    _edit(cluster, "Server", change)


def remove(cluster: Cluster, prefixes: tuple[str, ...]) -> None:
    _edit(cluster, "Server", lambda _, tags: {tag for tag in tags if not tag.startswith(prefixes)})
