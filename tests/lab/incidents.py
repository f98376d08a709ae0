"""Breaks a table on east, or one partition of it, as it breaks in production."""

from collections.abc import Callable
from urllib.parse import urlencode

from . import rest
from .layout import EAST, LabError


def _consuming(table: str, partition: int) -> tuple[str, list[str]]:
    """The partition's consuming segment, and its servers."""
    ideal = rest.call(EAST, "GET", f"/tables/{table}/idealstate")["REALTIME"] or {}
    for segment, states in ideal.items():
        if segment.startswith(f"{table}__{partition}__") and "CONSUMING" in states.values():
            return segment, sorted(states)
    raise LabError(f"Nothing consumes partition {partition} of {table}. Repair it first.")


def _give_up(segment: str, servers: list[str]) -> None:
    """Makes the call with which a server reports that its consumer has failed."""
    for server in servers:
        query = urlencode({"name": segment, "instance": server, "reason": "lab", "streamPartitionMsgOffset": 0})
        rest.call(EAST, "GET", f"/segmentStoppedConsuming?{query}")


def _all_give_up(table: str, partition: int) -> None:
    _give_up(*_consuming(table, partition))


def _one_gives_up(table: str, partition: int) -> None:
    segment, servers = _consuming(table, partition)
    _give_up(segment, servers[:1])


def _delete(table: str, partition: int) -> None:
    segment, _ = _consuming(table, partition)
    rest.call(EAST, "DELETE", f"/segments/{table}_REALTIME/{segment}?retention=0d")


def _drop(table: str, _partition: int) -> None:
    rest.call(EAST, "DELETE", f"/tables/{table}")


KINDS: dict[str, Callable[[str, int], None]] = {
    "gave-up": _all_give_up,
    "one-gave-up": _one_gives_up,
    "deleted": _delete,
    "dropped": _drop,
}
