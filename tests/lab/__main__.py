"""The lab's command line, run as `./x lab`."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from . import claims, classpath, incidents, instances, lifecycle, processes, production, roles, s3, samples, tags
from .kubernetes import cluster as kubernetes
from .kubernetes import programs
from .layout import CLUSTERS, GUARDED, HOME, SERVERS, WEST, LabError

AddCommand = Callable[[str, str, Callable[[argparse.Namespace], object]], argparse.ArgumentParser]
_WITH_SERVERS = [cluster.name for cluster in SERVERS]


def _up(args: argparse.Namespace) -> None:
    lifecycle.up(with_production=args.production)


def _production(args: argparse.Namespace) -> None:
    if args.down:
        production.down()
    else:
        print(json.dumps(production.up()))


def _kubernetes(args: argparse.Namespace) -> None:
    if args.down:
        kubernetes.down()
    elif args.budget is not None:
        kubernetes.set_budget(args.budget)
    else:
        print(json.dumps(kubernetes.up()))


def _kubernetes_programs(args: argparse.Namespace) -> None:
    if args.install:
        programs.install()
    programs.require()


def _lose_archives(args: argparse.Namespace) -> None:
    production.lose_archives(args.name)


def _sample(args: argparse.Namespace) -> None:
    claims.claim(args.name)
    sizes = (args.rows, args.partitions, args.days, args.rows_per_day)
    samples.create(samples.Sample(args.kind, args.name, *sizes, args.prefix, args.tenant, CLUSTERS[args.cluster]))


def _push(args: argparse.Namespace) -> None:
    sample = samples.Sample("offline", args.name, days=args.days, rows_per_day=args.rows_per_day, prefix=args.prefix)
    samples.push_days(replace(sample, cluster=CLUSTERS[args.cluster]), args.half)


def _push_file(args: argparse.Namespace) -> None:
    samples.push_file(CLUSTERS[args.cluster], args.name, args.segment, args.file.resolve())


def _send_file(args: argparse.Namespace) -> None:
    samples.feed("file", args.topic, args.file.resolve())


def _trickle(args: argparse.Namespace) -> None:
    command = samples.feed_command("trickle", args.topic, args.per_second, args.partitions)
    # Becoming the JVM means that whoever stops this process stops the rows.
    os.execvp(command[0], command)


def _expire(args: argparse.Namespace) -> None:
    samples.feed("expire", args.topic, args.partition, args.offset)


def _grow(args: argparse.Namespace) -> None:
    samples.feed("grow", args.topic, args.partitions)


def _incident(args: argparse.Namespace) -> None:
    incidents.KINDS[args.kind](args.table, args.partition)


def _bare_west(_: argparse.Namespace) -> None:
    processes.await_ready([roles.controller(WEST, idle=True)])
    print(WEST.controller)


def _guarded(_: argparse.Namespace) -> None:
    if not processes.pid(f"{GUARDED.name}-controller"):
        processes.await_ready([roles.controller(GUARDED)])


def _server(args: argparse.Namespace) -> None:
    if not processes.pid(f"{args.cluster}-server{args.number}"):
        processes.await_ready([roles.server(CLUSTERS[args.cluster], args.number)])


def _successor(args: argparse.Namespace) -> None:
    print(roles.successor(CLUSTERS[args.cluster], args.number))


def _predownload(args: argparse.Namespace) -> None:
    properties = roles.successor(CLUSTERS[args.cluster], args.number)
    main_class = "org.apache.pinot.server.predownload.Predownload"
    print(json.dumps(processes.java(classpath.predownload(), main_class, properties, HOME / "markers")))


def _swap(args: argparse.Namespace) -> None:
    processes.await_ready([roles.swap(CLUSTERS[args.cluster], args.number)])


def _archive(args: argparse.Namespace) -> None:
    samples.build_archives(args.folder, args.rows, args.days, changes_a_row=args.change_a_row)


def _tenant(args: argparse.Namespace) -> None:
    claims.claim(args.name)
    tags.set_tenant(CLUSTERS[args.cluster], args.name, args.servers, only=not args.add)


def _release(args: argparse.Namespace) -> None:
    lifecycle.release(args.failed, needs_mending=args.mend)


def _command(
    commands: "argparse._SubParsersAction[argparse.ArgumentParser]",
    name: str,
    summary: str,
    run: Callable[[argparse.Namespace], object],
) -> argparse.ArgumentParser:
    added = commands.add_parser(name, help=summary, description=summary)
    added.set_defaults(run=run)
    return added


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./x lab", description="Real Pinot clusters on loopback.")
    command = partial(_command, parser.add_subparsers(required=True, metavar="COMMAND"))
    _add_lifecycle(command)
    _add_data(command)
    _add_servers(command)
    return parser


def _add_lifecycle(command: AddCommand) -> None:
    command("install", "download and compile what the lab runs on", lambda _: classpath.install())
    up = command("up", "start ZooKeeper, Kafka and the clusters east and west", _up)
    up.add_argument("--production", action="store_true", help="start prod in place of east")
    command("bare", "start only ZooKeeper and an idle controller, for benchmarks", lambda _: lifecycle.up(bare=True))
    command("bare-west", "add a second idle controller to that, and print its address", _bare_west)
    command("kafka", "add Kafka to a bare lab", lambda _: lifecycle.add_kafka())
    command("mend", "bring back whatever was stopped, and remove what killed tests left", lambda _: lifecycle.mend())
    command("down", "stop everything and delete the lab's data", lambda _: lifecycle.down())
    command("status", "print addresses and processes as JSON", lambda _: print(json.dumps(lifecycle.describe())))
    command("seed", "create the demo's tables on east, and keep rows arriving", lambda _: samples.seed_demo())
    command("guarded", "start a third controller, which demands a password", _guarded)
    shaped = command("production", "add prod, a cluster with TLS and passwords, and print how to reach it", _production)
    shaped.add_argument("--down", action="store_true", help="stop it")

    pods = command("kubernetes", "add an API server and two servers as pods, and print how to reach it", _kubernetes)
    change = pods.add_mutually_exclusive_group()
    change.add_argument("--down", action="store_true", help="remove it, with those servers")
    change.add_argument("--budget", type=int, choices=(0, 1, 2), help="set how many of the pods may be unavailable")
    needs = command("kubernetes-programs", "fail unless etcd, Kubernetes and Helm are there", _kubernetes_programs)
    needs.add_argument("--install", action="store_true", help="have micromamba install them if they are not")

    command("s3", "start an S3 store, and print the variables for it", lambda _: print(json.dumps(s3.up())))

    release = command("release", "remove what DECANT_LAB_OWNER made", _release)
    release.add_argument("--mend", action="store_true", help="mend the lab too")
    release.add_argument("--failed", type=Path, metavar="FOLDER", help="keep the logs here, and mend the lab")

    claim = command("claim", "have DECANT_LAB_OWNER own what starts with a name", lambda args: claims.claim(args.name))
    claim.add_argument("name")


def _add_data(command: AddCommand) -> None:
    sample = command("sample", "create one sample table", _sample)
    sample.add_argument("kind", choices=samples.KINDS)
    sample.add_argument("--rows", type=int, default=samples.Sample.rows)
    sample.add_argument("--tenant", default=samples.Sample.server_tenant, help="of its servers")

    push = command("push", "upload a segment for each past day into a table", _push)
    push.add_argument("--half", choices=("OFFLINE", "REALTIME"), default="OFFLINE")
    for builds in (sample, push):
        builds.add_argument("name")
        builds.add_argument("--cluster", choices=_WITH_SERVERS, default="east")
        builds.add_argument("--days", type=int, default=samples.Sample.days)
        builds.add_argument("--rows-per-day", type=int, default=samples.Sample.rows_per_day)
        builds.add_argument("--prefix", default="", help="starts the names of the segments")

    lose = command("lose-archives", "delete a table's files from prod's deep store", _lose_archives)
    lose.add_argument("name")

    push_file = command("push-file", "upload a file of JSON lines into an offline table, as one segment", _push_file)
    push_file.add_argument("cluster", choices=_WITH_SERVERS)
    for argument in ("name", "segment"):
        push_file.add_argument(argument)
    send_file = command("send-file", "send a file to a topic: on each line a partition and a message", _send_file)
    send_file.add_argument("topic")
    for reads in (push_file, send_file):
        reads.add_argument("file", type=Path)

    trickle = command("trickle", "send rows to a topic until stopped", _trickle)
    trickle.add_argument("topic")
    trickle.add_argument("--per-second", type=int, default=100)
    for feeds in (sample, trickle):
        feeds.add_argument("--partitions", type=int, default=3, choices=(1, 2, 3), help="how many get rows")

    expire = command("expire", "make Kafka forget a partition's rows before an offset", _expire)
    for argument, kind in (("topic", str), ("partition", int), ("offset", int)):
        expire.add_argument(argument, type=kind)

    grow = command("grow", "give a topic more partitions", _grow)
    grow.add_argument("topic")
    grow.add_argument("partitions", type=int)

    incident = command("incident", "break a table of east", _incident)
    incident.add_argument("kind", choices=incidents.KINDS)
    incident.add_argument("table")
    incident.add_argument("--partition", type=int, default=0)

    archive = command("archive", "build segments in a folder, for benchmarks", _archive)
    archive.add_argument("folder", type=Path)
    archive.add_argument("rows", type=int, help="of each day")
    archive.add_argument("--days", type=int, default=1)
    archive.add_argument("--change-a-row", action="store_true")


def _add_servers(command: AddCommand) -> None:
    tenant = command("tenant", "give a tenant's tags to exactly these servers", _tenant)
    tenant.add_argument("cluster", choices=_WITH_SERVERS)
    tenant.add_argument("name")
    tenant.add_argument("servers", type=int, nargs="*", metavar="NUMBER")
    tenant.add_argument("--add", action="store_true", help="leave the tags on the servers that have them")

    for on_server in (
        command("server", "add a server, unless it is running", _server),
        command("successor", "write the properties of a server's replacement, and print their path", _successor),
        command("predownload", "print the command of Pinot's own predownload for a server, as JSON", _predownload),
        command("swap", "kill a server, and start its replacement", _swap),
    ):
        on_server.add_argument("cluster", choices=_WITH_SERVERS)
        on_server.add_argument("number", type=int, choices=range(1, 10))

    for on_process in (
        command("kill", "kill a process", lambda args: processes.kill(args.process)),
        command("start", "start a killed process again", lambda args: processes.relaunch(args.process)),
        command("freeze", "suspend a process", lambda args: processes.send(args.process, signal.SIGSTOP)),
        command("thaw", "let a frozen process go on", lambda args: processes.send(args.process, signal.SIGCONT)),
    ):
        on_process.add_argument("process", help="a name from `status`, such as east-server1")

    for on_instance in (
        command("stop", "let an instance shut down", lambda args: instances.stop(args.instance)),
        command("restart", "let an instance shut down, and launch it", lambda args: instances.restart(args.instance)),
    ):
        on_instance.add_argument("instance", help="its id in Pinot, such as Server_east_1")


def main() -> None:
    args = _parser().parse_args()
    try:
        args.run(args)
    except LabError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)


main()
