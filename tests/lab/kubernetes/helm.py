"""Runs Helm on Decant's chart."""

import json
import subprocess

from ..layout import SOURCE, LabError
from . import programs
from .api import Object
from .control_plane import ControlPlane

CHART = SOURCE.parents[1] / "packaging/helm/decant"


def run(plane: ControlPlane, *arguments: str, values: Object | None = None) -> str:
    command = [programs.path("helm"), f"--kubeconfig={plane.kubeconfig}", *arguments]
    if values is not None:
        command.append("--values=-")
    # None of the user's variables or files, which could point it at a real cluster.
    variables = {"HOME": str(plane.folder)}
    done = subprocess.run(command, input=json.dumps(values), env=variables, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"helm {arguments[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def install(plane: ControlPlane, namespace: str, release: str, values: Object) -> None:
    """Upgrades the release if it is there."""
    # Given no values, Helm would keep the old ones.
    options = ("--install", "--reset-values", f"--namespace={namespace}")
    run(plane, "upgrade", *options, release, str(CHART), values=values)
