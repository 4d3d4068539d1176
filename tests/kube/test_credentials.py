import asyncio
import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hubsync.kube import credentials
from hubsync.kube.errors import ApiError, KubeError, Unreachable
from hubsync.model.errors import UsageError

API = "client.authentication.k8s.io/v1"


@pytest.fixture(autouse=True)
def eager_renewal(monkeypatch):
    monkeypatch.setattr(credentials, "_FEWEST_SECONDS", 0)


def config(name="a", user=None, **cluster):
    return yaml.safe_dump(
        {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
            "clusters": [{"name": name, "cluster": {"server": "https://127.0.0.1:1"} | cluster}],
            "users": [{"name": name, "user": user or {"token": "s3cret"}}],
        }
    )


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "missing or empty"),
        ("", "missing or empty"),
        ("users:\n- token: s3cret: [", "not valid YAML, at line 2"),
        ("s3cret", "malformed"),
        (config().replace("current-context: a", "current-context: b"), "name b"),
        (config().replace("  user:\n", "  usr:\n"), "key user"),
        (config(server="127.0.0.1:1"), "`server` must be"),
        (config(**{"certificate-authority": "gone.crt"}), "gone.crt"),
        (config(**{"certificate-authority-data": "czNjcmV0"}), "not valid PEM"),
        (config(user={"tokenFile": "gone"}), "gone: No such file"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_broken_kubeconfig_is_one_line_without_its_secrets(text, complaint, tmp_path, connected):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(UsageError, match=complaint) as raised:
        await connected(tmp_path / "config")
    assert "s3cret" not in str(raised.value)
    assert "\n" not in str(raised.value)


async def test_the_first_kubeconfig_of_a_list_chooses_the_context(tmp_path, connected):
    (tmp_path / "a").write_text(config("a"), encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "b").write_text(config("b"))
    paths = ":".join(str(tmp_path / name) for name in ("gone", "a", "b"))
    assert (await connected(paths)).default_namespace == "a"
    assert (await connected(paths, "b")).default_namespace == "b"


def test_the_generated_client_is_not_loaded_yet_can_be_later(tmp_path):
    (tmp_path / "config").write_text(config())
    script = f"""
import sys
from hubsync.kube.credentials import Credentials
Credentials({str(tmp_path / "config")!r}, None)
assert not [name for name in sys.modules if name.startswith(("kubernetes_asyncio", "urllib3"))]
from kubernetes_asyncio.client import CoreV1Api
"""
    subprocess.run([sys.executable, "-c", script], check=True)


async def test_a_pods_token_is_read_again_when_refused(cluster, connected, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    for name, text in {
        "ca.crt": cluster.certificates.ca.read_text(),
        "namespace": "n",
        "token": "old",
    }.items():
        (tmp_path / name).write_text(text)
    kube = await connected(None)
    assert kube.default_namespace == "n"
    with pytest.raises(ApiError, match="does not accept our credentials"):
        await kube.cluster_id()
    (tmp_path / "token").write_text(cluster.token + "\n")
    assert await kube.cluster_id()


async def test_a_plugin_runs_again_on_failure_refusal_and_expiry_only(cluster, connected, tmp_path, capfd):
    answer, runs = tmp_path / "answer", tmp_path / "runs"
    script = f"echo >> {runs}; echo s3cret >&2; cat {answer}"
    user = {"exec": {"apiVersion": API, "command": "sh", "args": ["-c", script]}}

    def give(token, seconds):
        expiry = (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")
        status = {"token": token, "expirationTimestamp": expiry}
        answer.write_text(json.dumps({"apiVersion": API, "kind": "ExecCredential", "status": status}))

    kube = await connected(cluster.kubeconfig_for(user=user))
    with pytest.raises(KubeError, match="plugin failed") as raised:
        await kube.cluster_id()
    assert "s3cret" not in str(raised.value) + capfd.readouterr().err
    give("wrong", 3600)
    with pytest.raises(ApiError):
        await kube.cluster_id()
    give(cluster.token, -1)
    await kube.cluster_id()
    give(cluster.token, 3600)
    runs.write_text("")
    await asyncio.gather(*(kube.cluster_id() for _ in range(8)))
    await kube.cluster_id()
    assert runs.read_text() == "\n"


async def test_a_client_certificate_a_server_name_and_a_proxy_are_used(new_cluster, connected, tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=me,O=system:masters")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem = serialization.Encoding.PEM
    (tmp_path / "me.crt").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "me.key").write_bytes(secret)
    cluster = new_cluster(crds=[], flags=[f"--client-ca-file={tmp_path / 'me.crt'}"])
    asked = []

    async def refuse(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async def identify(user=(), **options):
        user = {"client-certificate": "me.crt", "client-key": "me.key", **dict(user)}
        options["certificate-authority"] = str(cluster.certificates.ca)
        (tmp_path / "config").write_text(config(user=user, server=cluster.url, **options))
        return await (await connected(tmp_path / "config")).cluster_id()

    assert await identify(**{"tls-server-name": "localhost"})
    with pytest.raises(Unreachable, match="certificate"):
        await identify(**{"tls-server-name": "other.example"})
    with pytest.raises(ApiError, match='User "nobody" cannot get'):
        await identify({"as": "nobody"})
    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        with pytest.raises(Unreachable, match="407") as raised:
            await identify(**{"proxy-url": f"http://me:s3cret@127.0.0.1:{proxy.sockets[0].getsockname()[1]}"})
    assert asked[0].startswith(f"CONNECT 127.0.0.1:{cluster.port} ".encode())
    assert "s3cret" not in str(raised.value)
