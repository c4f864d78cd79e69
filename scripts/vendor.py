"""A mock of every vendor, in a network namespace with no way out, for `catalog` and `first-try`."""

import base64
import functools
import os
import re
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
COMMANDS = Path(os.environ.get("MCP_CONFINE_BIN", TARGET / "debug")).resolve()
DATA = Path(os.environ.get("MCP_CONFINE_CATALOG_DATA", TARGET / "catalog-data")).resolve()

# A documentation address, which the proxy takes for a public one.
VENDOR = "203.0.113.10"

# A local route makes the address answer without making it an address of this machine.
SET_UP = f"""
ip link set lo up
ip route add local {VENDOR}/32 dev lo
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
mount --bind resolv.conf /etc/resolv.conf
exec setpriv --inh-caps=-all --ambient-caps=-all "$@"
"""

NEW_CERTIFICATE = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "group:P-256"]

Table = dict[str, Any]


class Failure(Exception):
    pass


@dataclass
class Request:
    line: str  # as in "GET https://api.example.com/v1?q=tides"
    headers: str
    body: str

    def carries(self, key: str) -> bool:
        basic = re.findall(r"Basic (\S+)", self.headers)
        decoded = [base64.b64decode(text).decode(errors="replace") for text in basic]
        return any(key in text for text in [self.line, self.headers, self.body, *decoded])


def run(*command: str | Path, stdin: str = "") -> str:
    ran = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        raise Failure(f"{command[0]} exited {ran.returncode}\n{ran.stdout}{ran.stderr}")
    return ran.stdout


def use_commands() -> None:
    """Puts the built commands on PATH, with a data folder that keeps installs between runs."""
    os.environ["PATH"] = f"{COMMANDS}:{os.environ['PATH']}:/usr/sbin:/sbin"
    os.environ["MCP_CONFINE_DATA"] = str(DATA)


def run_in_namespace(script: Path, *words: str, has_own_pids: bool = False) -> str:
    """Runs a script that calls `serve_vendor`. The namespace's files go in the current folder.

    With `has_own_pids`, every process that it starts ends with it, even one that has detached.
    """
    Path("resolv.conf").write_text("nameserver 127.0.0.1\n")
    authority = ["-subj", "/CN=throwaway", "-addext", "keyUsage=keyCertSign"]
    run(*NEW_CERTIFICATE, *authority, "-keyout", "ca.key", "-out", "ca.pem")
    as_user = [] if os.geteuid() == 0 else ["--user", "--map-current-user", "--keep-caps"]
    proxies = [f"--unset={name}" for name in os.environ if name.lower().endswith("_proxy")]
    inside = ["env", *proxies, f"SSL_CERT_FILE={Path('ca.pem').resolve()}", sys.executable, "-B"]
    pids = ["--pid", "--kill-child", "--mount-proc"] if has_own_pids else []
    namespace = ["unshare", *as_user, *pids, "--net", "--mount", "sh", "-ec", SET_UP, "sh"]
    return run(*namespace, *inside, script, *words)


def serve_names(listener: socket.socket) -> None:
    """Answers each DNS query for an IPv4 address with the mock's, and any other with none."""
    while True:
        query, asker = listener.recvfrom(512)
        question = query[12 : query.index(0, 12) + 5]
        record = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(VENDOR)
        answers = [record] if question[-4:-2] == b"\0\1" else []
        head = query[:2] + b"\x81\x80\0\1\0" + bytes([len(answers), 0, 0, 0, 0])
        listener.sendto(b"".join([head, question, *answers]), asker)


@functools.cache
def context_for(host: str, folder: Path) -> ssl.SSLContext:
    """TLS with a certificate for this host, from the authority in `folder`."""
    site = ["-subj", "/CN=vendor", "-CA", f"{folder}/ca.pem", "-CAkey", f"{folder}/ca.key"]
    site += ["-addext", f"subjectAltName=DNS:{host}", "-addext", "basicConstraints=CA:false"]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_text(run(*NEW_CERTIFICATE, *site, "-keyout", "-"))
        context.load_cert_chain(file.name)
    return context


def serve_vendor(test: Table) -> list[Request]:
    """Answers every request with `answer`, or with the first of `answers` whose key it holds.

    `statuses` sets the HTTP status in the same way. Gives the list to which each request is added.
    """
    requests: list[Request] = []

    class Vendor(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def read_body(self) -> bytes:
            if "chunked" not in self.headers.get("Transfer-Encoding", ""):
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = b""
            while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
                body += chunk
            return body

        def answer(self) -> None:
            scheme = "https" if isinstance(self.connection, ssl.SSLSocket) else "http"
            line = f"{self.command} {scheme}://{self.headers['Host']}{self.path}"
            request = Request(line, str(self.headers), self.read_body().decode(errors="replace"))
            requests.append(request)
            whole = f"{line} {request.body}"
            special = [text for words, text in test.get("answers", {}).items() if words in whole]
            text = [*special, test.get("answer", "{}")][0]
            # A vendor that speaks JSON-RPC must repeat the request's id.
            if sent_id := re.search(r'"id": ?(\d+|"[^"]*")', request.body):
                text = text.replace('"$id"', sent_id[1])
            kinds = {"{": "application/json", "[": "application/json", "<": "text/html"}
            statuses = [code for words, code in test.get("statuses", {}).items() if words in whole]
            self.send_response([*statuses, 200 if text else 202][0])
            self.send_header("Content-Type", kinds.get(text[:1], "text/plain"))
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = answer

        def log_message(self, format: str, *args: Any) -> None:
            pass

    folder = Path.cwd()

    def choose_certificate(connection: Any, host: str | None, _: object) -> None:
        connection.context = context_for(host or "vendor.test", folder)

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.sni_callback = choose_certificate
    server = ThreadingHTTPServer((VENDOR, 443), Vendor)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    for each in [server, ThreadingHTTPServer((VENDOR, 80), Vendor)]:
        threading.Thread(target=each.serve_forever, daemon=True).start()
    names = socket.socket(type=socket.SOCK_DGRAM)
    names.bind(("127.0.0.1", 53))
    threading.Thread(target=serve_names, args=[names], daemon=True).start()
    return requests
