"""Where the server is and who we are to it. A kubeconfig is read once, never written, and never quoted."""

import asyncio
import importlib
import importlib.util
import logging
import math
import os
import ssl
import sys
import time
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import yaml
from yarl import URL

from hubsync.kube.errors import KubeError
from hubsync.model.errors import UsageError
from hubsync.model.json import Json

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

# The kubelet replaces a token minutes before it expires, so files read this often are never stale.
_REREAD_SECONDS = 60.0
# A plugin's token is replaced this long before its expiry, to allow for clocks and requests in flight.
_EARLY_SECONDS = 30.0
# A server that refuses every token must not make us run a plugin for each request.
_FEWEST_SECONDS = 1.0
# Plugins call a cloud's token service; one that waits for a person would wait for ever.
_PLUGIN_SECONDS = 30.0


@dataclass(frozen=True, slots=True, repr=False)
class Identity:
    headers: list[tuple[str, str]]
    tls: ssl.SSLContext
    renew_at: float


class Credentials:
    def __init__(self, kubeconfig: str | None, context: str | None) -> None:
        in_cluster = not (kubeconfig or context) and "KUBERNETES_SERVICE_HOST" in os.environ
        paths = kubeconfig or "~/.kube/config"
        self._source = "the pod's service account" if in_cluster else f"kubeconfig {paths}"
        try:
            self._config = _pod_config() if in_cluster else _merged_config(paths)
            self._context = context
            loader = self._loader()
            self._user: Json = loader._user.value if loader._user else {}
            cluster: Json = loader._cluster.value
            self.server = _http_url(cluster, "server")
            self.proxy = _http_url(cluster, "proxy-url") if cluster.get("proxy-url") else None
            self.server_name: str | None = cluster.get("tls-server-name") or None
            self.namespace: str = loader.current_context["context"].get("namespace") or "default"
        except Exception as error:  # The library checks little, so a malformed file can raise anything.
            raise UsageError(self._explain(error)) from None
        self._identity: Identity | None = None
        self._loading = asyncio.Lock()
        self._loaded_at = -math.inf
        self._failure = ""

    async def check(self) -> None:
        """Raise UsageError if files are missing or broken. A plugin may fail only for now, and is left be."""
        if not self._has_plugin():
            try:
                await self.current()
            except KubeError as error:
                raise UsageError(str(error)) from None

    async def current(self, *, refused: Identity | None = None) -> Identity:
        """Who we are, renewed first if that is due, or if the server has just refused it."""
        identity = self._identity
        if identity and identity is not refused and time.monotonic() < identity.renew_at:
            return identity
        async with self._loading:
            if self._identity is identity and time.monotonic() - self._loaded_at >= _FEWEST_SECONDS:
                try:
                    self._identity, self._failure = await self._load(), ""
                except Exception as error:
                    self._failure = self._explain(error)
                self._loaded_at = time.monotonic()
        # An identity that could not be renewed serves until the server refuses it.
        if self._identity is None or (refused and self._failure):
            raise KubeError(self._failure)
        return self._identity

    def _has_plugin(self) -> bool:
        return bool(self._user.get("exec") or self._user.get("auth-provider"))

    def _loader(self) -> Any:
        # A new loader each time, since one that has read a token never reads it again.
        return _library().KubeConfigLoader(self._config, self._context, config_base_path=None)

    async def _load(self) -> Identity:
        loader, found = self._loader(), SimpleNamespace(api_key={})
        async with asyncio.timeout(_PLUGIN_SECONDS):
            await loader.load_and_set(found)
        headers = [("Impersonate-Group", group) for group in self._user.get("as-groups") or ()]
        if self._user.get("as"):
            headers.append(("Impersonate-User", self._user["as"]))
        if token := found.api_key.get("BearerToken"):
            headers.append(("Authorization", " ".join(token.split())))
        if not all(value.isprintable() for _, value in headers):
            raise _library().ConfigException("the token or the user's name holds a control character")
        if expiry := getattr(loader, "exec_plugin_expiry", None):
            left = expiry.timestamp() - time.time()
            lifetime = max(left - _EARLY_SECONDS, left / 2)
        else:
            lifetime = math.inf if self._user.get("exec") else _REREAD_SECONDS
        files = tuple(getattr(found, name, None) for name in ("ssl_ca_cert", "cert_file", "key_file"))
        changed = tuple(os.stat(file).st_mtime_ns for file in files if file)
        tls = _tls(files, getattr(found, "verify_ssl", True), changed)
        return Identity(headers, tls, time.monotonic() + lifetime)

    def _explain(self, error: Exception) -> str:
        """What is wrong, in words that hold nothing of the file's content or of a plugin's output."""
        if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            why = f"it is not valid YAML, at line {error.problem_mark.line + 1}"
        elif isinstance(error, ssl.SSLError):
            why = "a certificate or key is not valid PEM, or they do not match"
        elif isinstance(error, TimeoutError):
            why = f"its credential plugin gave no answer in {_PLUGIN_SECONDS:.0f} s"
        elif isinstance(error, OSError):
            why = f"{error.filename or 'its credential plugin'}: {error.strerror}"
        elif not isinstance(error, _library().ConfigException):
            why = "it is malformed: check it with `kubectl config view`"
        elif str(error).startswith("exec:"):
            why = f"its credential plugin failed ({str(error).partition('. ')[0]}): run it by hand to see why"
        else:
            why = str(error).partition("{")[0]  # The library names an entry by printing all of it.
        return f"cannot use {self._source}: {' '.join(why.split())}"


@cache
def _library() -> Any:
    """kubernetes-asyncio's kubeconfig module, without the generated client, which costs 0.3 s and 40 MB."""
    name = "kubernetes_asyncio"
    logging.getLogger(name).setLevel(logging.CRITICAL)  # It logs what plugins print.
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec:
        client = ModuleType(f"{name}.client")
        vars(client).update(ApiClient=object, Configuration=object)
        sys.modules.update({name: importlib.util.module_from_spec(spec), client.__name__: client})
    try:
        return importlib.import_module(f"{name}.config.kube_config")
    finally:
        # Whoever imports the library next gets the whole of it.
        for loaded in [module for module in sys.modules if spec and module.partition(".")[0] == name]:
            del sys.modules[loaded]


def _merged_config(paths: str) -> Any:
    files = [Path(path).expanduser() for path in paths.split(os.pathsep) if path]
    files = [file for file in files if file.exists() and not (file.is_file() and file.stat().st_size == 0)]
    if not files:
        raise _library().ConfigException("it is missing or empty: set KUBECONFIG or --kubeconfig")
    merger = _library().KubeConfigMerger(os.pathsep.join(map(str, files)))
    # As in kubectl, the first file that names a context decides. The library takes the last: another cluster.
    named = (config.get("current-context") for config in merger.config_files.values())
    merger.config.value["current-context"] = next(filter(None, named), None)
    return merger.config


def _pod_config() -> Json:
    """The pod's service account as a kubeconfig, so that its token is renewed like any token file."""
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ.get("KUBERNETES_SERVICE_PORT", 443))
    cluster = {
        "server": str(URL.build(scheme="https", host=host, port=port)),
        "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt"),
    }
    namespace = (SERVICE_ACCOUNT / "namespace").read_text().strip()
    return {
        "current-context": "pod",
        "contexts": [{"name": "pod", "context": {"cluster": "pod", "user": "pod", "namespace": namespace}}],
        "clusters": [{"name": "pod", "cluster": cluster}],
        "users": [{"name": "pod", "user": {"tokenFile": str(SERVICE_ACCOUNT / "token")}}],
    }


def _http_url(cluster: Json, key: str) -> URL:
    url = URL(cluster.get(key) or "")
    if url.scheme not in ("http", "https") or not url.host:
        raise _library().ConfigException(f"its cluster's `{key}` must be an http:// or https:// URL")
    return url.with_user(None) if key == "server" else url


@lru_cache(maxsize=16)
def _tls(files: tuple[str | None, ...], verify: bool, changed: tuple[int, ...]) -> ssl.SSLContext:
    """Cached until a file has `changed`, because connections are pooled by their context."""
    authority, certificate, key = files
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority:
        context.load_verify_locations(authority)
    else:
        context.load_default_certs()
    if certificate:
        context.load_cert_chain(certificate, key, password="")  # Without one, OpenSSL would prompt.
    return context
