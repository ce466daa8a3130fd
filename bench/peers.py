"""The contenders. Each ends TLS, swaps the token for the key, encrypts again over a pooled and
verified connection, and logs the request."""

import os
import resource
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from stage import H1_HOST, H2_HOST, PROXY_CORE, Egress, Stage, Target, pinned, running

TOKEN = "sk-or-v1-hegress" + "0" * 32
CIPHER, GROUPS = "TLS_AES_128_GCM_SHA256", "X25519:P-256"

# No contender is to suffer from the machine's own settings, which may put P-384 first, nor to
# issue more session tickets than we do.
OPENSSL_CONF = f"""
openssl_conf = start
[start]
ssl_conf = ssl
[ssl]
system_default = defaults
[defaults]
Groups = {GROUPS}
NumTickets = 1
"""

HAPROXY = """
global
    nbthread 1
    maxconn {connections}
    log stdout format raw local0
    ssl-default-bind-ciphersuites {cipher}
    ssl-default-bind-curves {groups}
    ssl-default-server-ciphersuites {cipher}
defaults
    mode http
    log global
    option httplog
    http-reuse always
    timeout connect 30s
    timeout client 15m
    timeout server 15m
frontend sandboxes
    bind 127.0.0.1:{port} ssl crt {folder}/identity.pem alpn h2,http/1.1
    http-request deny unless {{ req.fhdr(authorization) -m str "Bearer {token}" }}
    http-request set-header Authorization "Bearer {key}"
    use_backend h2 if {{ req.hdr(host) -m str {h2_host} }}
    default_backend h1
backend h1
    server upstream {h1_upstream} ssl verify required ca-file {ca} verifyhost {h1_host} sni str({h1_host})
backend h2
    server upstream {h2_upstream} ssl verify required ca-file {ca} verifyhost {h2_host} sni str({h2_host}) alpn h2
"""  # noqa: E501

NGINX = """
daemon off;
worker_processes 1;
pid {folder}/nginx.pid;
error_log {folder}/error.log;
events {{ worker_connections {descriptors}; }}
http {{
    access_log {folder}/access.log combined buffer=64k flush=1s;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    keepalive_requests 10000000;
    upstream provider {{ server {h1_upstream}; keepalive 256; keepalive_requests 10000000; }}
    server {{
        listen 127.0.0.1:{port} ssl http2 backlog=4096;
        ssl_certificate {folder}/identity.pem;
        ssl_certificate_key {folder}/identity.pem;
        ssl_protocols TLSv1.3;
        ssl_ecdh_curve {groups};
        location / {{
            if ($http_authorization != "Bearer {token}") {{ return 403; }}
            proxy_pass https://provider;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_set_header Host $host;
            proxy_set_header Authorization "Bearer {key}";
            proxy_buffering off;
            proxy_request_buffering off;
            proxy_buffer_size 64k;
            proxy_buffers 4 64k;
            proxy_read_timeout 15m;
            proxy_ssl_protocols TLSv1.3;
            proxy_ssl_server_name on;
            proxy_ssl_name $host;
            proxy_ssl_verify on;
            proxy_ssl_trusted_certificate {ca};
        }}
    }}
}}
"""

MITMPROXY = """
def server_connect(data):
    host = data.server.sni = data.server.address[0]
    address, _, port = {{"{h1_host}": "{h1_upstream}", "{h2_host}": "{h2_upstream}"}}[host].partition(":")
    data.server.address = (address, int(port))
    data.server.name = host

def server_connected(data):
    data.server.__dict__["address"] = (data.server.name, 443)  # so that it is reused

def requestheaders(flow):
    if flow.request.headers.get("authorization") == "Bearer {token}":
        flow.request.headers["authorization"] = "Bearer {key}"

def responseheaders(flow):
    flow.response.stream = True
"""  # noqa: E501

Contender = Callable[[Stage], AbstractContextManager[Target]]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def await_port(port: int, process: "subprocess.Popen[str]") -> None:
    deadline = time.monotonic() + 60
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise RuntimeError(f"{process.args!r} does not listen")


def configure(stage: Stage, template: str, name: str) -> tuple[Path, Target]:
    folder, port = stage.new_folder(), free_port()
    descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    identity = stage.identity.certificate.read_text() + stage.identity.key.read_text()
    text = template.format(
        **{"folder": folder, "port": port, "ca": stage.authority.certificate},
        **{"token": TOKEN, "key": stage.keys[0], "cipher": CIPHER, "groups": GROUPS},
        **{"descriptors": 2 * descriptors, "connections": descriptors // 2 - 50},
        **{"h1_host": H1_HOST, "h1_upstream": stage.upstreams[H1_HOST]},
        **{"h2_host": H2_HOST, "h2_upstream": stage.upstreams[H2_HOST]},
    )
    files = {name: text, "identity.pem": identity, "token": TOKEN, "openssl.cnf": OPENSSL_CONF}
    for file, content in files.items():
        (folder / file).write_text(content)
    return folder / name, Target(port, stage.authority.certificate, folder / "token", False)


@contextmanager
def serving(command: list[object], config: Path, target: Target) -> Iterator[Target]:
    environment = {"PATH": f"{os.environ['PATH']}:/usr/sbin", "HOME": str(config.parent)}
    environment["OPENSSL_CONF"] = str(config.with_name("openssl.cnf"))
    with (
        config.with_name("output.log").open("w") as log,
        running(pinned(PROXY_CORE, command), env=environment, stdout=log) as process,
    ):
        await_port(target.port, process)
        target.pid = process.pid
        yield target


def haproxy(stage: Stage, tuning: str = "") -> AbstractContextManager[Target]:
    config, target = configure(stage, HAPROXY + tuning, "haproxy.cfg")
    return serving(["haproxy", "-f", config], config, target)


def nginx(stage: Stage) -> AbstractContextManager[Target]:
    config, target = configure(stage, NGINX, "nginx.conf")
    return serving(["nginx", "-e", "stderr", "-c", config], config, target)


def mitmproxy(stage: Stage) -> AbstractContextManager[Target]:
    config, target = configure(stage, MITMPROXY, "addon.py")
    target.tunnels = True
    command: list[object] = [stage.build / "bench-venv/bin/mitmdump", "--scripts", config]
    command += ["--listen-host", "127.0.0.1", "--listen-port", target.port]
    command += ["--certs", config.with_name("identity.pem")]
    for setting in ("connection_strategy=lazy", "upstream_cert=false"):
        command += ["--set", setting]
    command += ["--set", f"ssl_verify_upstream_trusted_ca={stage.authority.certificate}"]
    return serving(command, config, target)


def ours(stage: Stage) -> AbstractContextManager[Target]:
    return Egress(stage).started()


def other_build(stage: Stage, build: Path) -> AbstractContextManager[Target]:
    return Egress(stage, build=build).started()


@contextmanager
def direct(stage: Stage) -> Iterator[Target]:
    """No proxy at all, which latency is measured against."""
    key_file = stage.new_folder() / "key"
    key_file.write_text(stage.keys[0])
    port = int(stage.upstreams[H1_HOST].rpartition(":")[2])
    yield Target(port, stage.authority.certificate, key_file, False)


OURS, HAPROXY_NAME, OTHER_BUILD = "hermes-egress", "HAProxy", "the other build"
CONTENDERS: dict[str, Contender] = {
    OURS: ours,
    HAPROXY_NAME: haproxy,
    "nginx": nginx,
    "mitmproxy": mitmproxy,
}

# Larger buffers make HAProxy's downloads cheaper, but each busy stream then holds them.
FOR_DOWNLOADS: dict[str, Contender] = CONTENDERS | {
    HAPROXY_NAME: partial(haproxy, tuning="global\n    tune.bufsize 65536\n")
}
