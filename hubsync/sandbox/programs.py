"""Finds the programs that the sandbox runs: on PATH, or else fetched once from conda-forge.

A fetched package is used only once it is complete, and only one process fetches it at a time.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from hubsync.sandbox.scope import SandboxError, unprivileged

OLDEST_POSTGRES = 14
# These come from one installation, since pg_dump and pg_basebackup must match their server's version.
POSTGRES_PROGRAMS = ("postgres", "initdb", "psql", "pg_dump", "pg_restore", "pg_basebackup")
PACKAGES = {
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server",
    "kube-controller-manager": "kubernetes-server",
    "kubectl": "kubernetes-client",
    "helm": "kubernetes-helm",
    "docker-compose": "docker-compose",
    "actionlint": "actionlint",
}


@cache
def program(name: str) -> Path:
    """The path of a program, fetched first if need be."""
    if name in POSTGRES_PROGRAMS:
        return _postgres_folder() / name
    if found := shutil.which(name):
        return Path(found).absolute()
    if name not in PACKAGES:
        raise SandboxError(f"{name} is not on PATH: install it")
    prefix = _fetched(PACKAGES[name], _user_cache())
    # Docker's plugins are installed outside bin.
    for path in (prefix / "bin" / name, *prefix.glob(f"**/cli-plugins/{name}")):
        if path.exists():
            return path
    raise SandboxError(f"{prefix} lacks {name}: remove that directory to fetch it again")


def _user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "hubsync"


@cache
def _postgres_folder() -> Path:
    for entry in os.get_exec_path():
        for name in ("postgres", "initdb"):
            folder = Path(entry, name).resolve().parent
            if _usable_postgres(folder):
                return folder
    # Root's Postgres runs as nobody, who cannot enter root's home.
    return _fetched("postgresql", Path("/var/cache/hubsync") if unprivileged() else _user_cache()) / "bin"


def _usable_postgres(folder: Path) -> bool:
    if not all(os.access(folder / name, os.X_OK) for name in POSTGRES_PROGRAMS):
        return False
    try:
        said = subprocess.check_output([folder / "postgres", "-V"], cwd="/", text=True, **unprivileged())
    except (OSError, subprocess.CalledProcessError):
        return False
    version = re.search(r"\d+", said)
    return version is not None and int(version[0]) >= OLDEST_POSTGRES


def _fetched(package: str, store: Path) -> Path:
    prefix = store / package
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    try:
        if not store.exists():
            store.mkdir(parents=True, exist_ok=True)
            store.chmod(0o755)
        with (store / f"{package}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                _fetch(package, prefix, lock.fileno())
                complete.touch()
    except OSError as error:
        raise SandboxError(f"cannot fetch {package} into {store}: {error.strerror}") from error
    return prefix


def _fetch(package: str, prefix: Path, lock: int) -> None:
    print(f"Fetching {package} from conda-forge into {prefix} (once)", file=sys.stderr, flush=True)
    # A process of its own has its own umask and event loop. It shares the lock, in case we die first.
    command = [sys.executable, "-P", str(Path(__file__).with_name("fetch.py")), package, str(prefix)]
    if subprocess.run(command, umask=0o022, pass_fds=[lock], stdin=subprocess.DEVNULL).returncode:
        raise SandboxError(f"cannot fetch {package} from conda-forge: check the network, or put it on PATH")
