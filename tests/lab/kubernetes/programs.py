"""Finds etcd, Kubernetes' control plane and Helm, or installs them from conda-forge."""

import fcntl
import shutil
import subprocess

from ..layout import CACHE, LabError

_NAMES = ("etcd", "helm", "kube-apiserver", "kube-controller-manager")
_PACKAGES = ("etcd", "kubernetes-helm", "kubernetes-server")
_PREFIX = CACHE / "kubernetes"


def path(name: str) -> str:
    if found := shutil.which(name) or shutil.which(name, path=_PREFIX / "bin"):
        return found
    raise LabError(f"Kubernetes needs {', '.join(_NAMES)} on the PATH, or micromamba to install them from conda-forge.")


def require() -> None:
    for name in _NAMES:
        path(name)


def install() -> None:
    """Does nothing if they are there."""
    CACHE.mkdir(parents=True, exist_ok=True)
    # The chart's tests and a lab may both want them first.
    with _PREFIX.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            require()
        except LabError:
            if not shutil.which("micromamba"):
                raise
            create = ("micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge")
            done = subprocess.run([*create, "--prefix", _PREFIX, *_PACKAGES], stdout=subprocess.DEVNULL, check=False)
            if done.returncode:
                raise LabError(f"micromamba could not install {', '.join(_PACKAGES)}.") from None
