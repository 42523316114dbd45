"""Real servers on loopback, and a relay that misbehaves in front of them."""

import contextlib
import http.client
import http.server
import itertools
import os
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path
from urllib.parse import parse_qsl, quote, unquote

import boto3
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from moto.server import ThreadedMotoServer

KEY_ID, SECRET, TOKEN = "HUSHKEYID", "hush/secret+key:1", "hush/token+=="
# Where tools/dev unpacks it, and where a system keeps it.
NGINX_PATH = f"{Path(__file__).resolve().parents[2]}/build/nginx/usr/sbin:/usr/sbin"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Nginx:
    """Serves a folder, over HTTP at `port` and over TLS at `tls_port`."""

    def __init__(self, folder):
        self.root = folder / "root"
        self.root.mkdir()
        self.port, self.tls_port = free_port(), free_port()
        self.certificate = folder / "certificate.pem"
        self._stamps = itertools.count(1_000_000_000)
        request = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem"
            " -out certificate.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(request.split(), cwd=folder, check=True, capture_output=True)
        kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
        (folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
              access_log off; {" ".join(f"{kind}_temp_path temp;" for kind in kinds)}
              server {{
                listen 127.0.0.1:{self.port}; listen 127.0.0.1:{self.tls_port} ssl;
                ssl_certificate certificate.pem; ssl_certificate_key key.pem;
                root root;
                location /whole/ {{ alias root/; max_ranges 0; }}
                location ~ ^/moved/(.*) {{ return 302 /$1?signature=hush; }}
                location ~ ^/plain/(.*) {{ return 302 http://127.0.0.1:{self.port}/$1; }}
              }}
            }}""")
        program = shutil.which("nginx", path=NGINX_PATH) or "nginx"
        command = [program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
        self._process = subprocess.Popen(command)
        while not (folder / "nginx.pid").exists():
            assert self._process.poll() is None, (folder / "error.log").read_text()
            time.sleep(0.01)

    def put(self, key, data):
        new = self.root / "new"
        new.write_bytes(data)
        os.utime(new, (next(self._stamps),) * 2)  # the ETag counts whole seconds
        new.rename(self.root / key)

    def delete(self, key):
        (self.root / key).unlink()

    def location(self, key, port):
        return f"http://user:hush@127.0.0.1:{port}/{key}?signature=hush"

    def close(self):
        self._process.terminate()
        self._process.wait()


class Moto:
    """S3, with the buckets "plain" and "versioned"."""

    def __init__(self):
        self._server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        self._server.start()
        self.port = self._server.get_host_and_port()[1]
        self.client = boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{self.port}",
            region_name="us-east-1",
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
        )
        for bucket in "plain", "versioned":
            self.client.create_bucket(Bucket=bucket)
        enabled = {"Status": "Enabled"}
        self.client.put_bucket_versioning(Bucket="versioned", VersioningConfiguration=enabled)

    def put(self, key, data, bucket="plain", **options):
        self.client.put_object(Bucket=bucket, Key=key, Body=data, **options)

    def delete(self, key, bucket="plain"):
        self.client.delete_object(Bucket=bucket, Key=key)

    def location(self, key, port):
        return f"s3://plain/{key}"

    def close(self):
        self._server.stop()


def is_signed(request, region="us-east-1"):
    """Whether botocore gets the same signature, from the canonical form that S3 would build."""
    given = request.headers["Authorization"]
    names = given.split("SignedHeaders=")[1].split(",")[0].split(";")
    required = {name.lower() for name in request.headers if name.lower().startswith("x-amz-")}
    path, _, query = request.path.partition("?")
    url = f"http://{request.headers['Host']}{quote(unquote(path))}"
    headers = {name: request.headers[name] for name in names}
    again = AWSRequest("GET", url, headers, params=dict(parse_qsl(query)))
    again.context["timestamp"] = request.headers["X-Amz-Date"]
    signer = S3SigV4Auth(Credentials(KEY_ID, SECRET), "s3", region)
    text = signer.string_to_sign(again, signer.canonical_request(again))
    covered = required | {"host", "x-amz-content-sha256"} <= set(names)
    return covered and given.endswith(signer.signature(text, again))


class Request(http.server.BaseHTTPRequestHandler):
    """One request to the relay, and the ways to answer it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.number = next(self.server.numbers)
        self.server.requests.append(self.headers["Range"])
        self.server.rule(self)

    def fetch(self):
        upstream = http.client.HTTPConnection("127.0.0.1", self.server.upstream.port)
        with contextlib.closing(upstream):
            upstream.request("GET", self.path, headers=dict(self.headers))
            reply = upstream.getresponse()
            own = "connection", "content-length"
            headers = {k.lower(): v for k, v in reply.getheaders() if k.lower() not in own}
            return reply.status, headers, reply.read()

    def answer(self, status, headers=(), body=b"", share=1.0):
        self.send_response_only(status)
        for name, value in {"content-length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: int(len(body) * share)])
        self.close_connection = share < 1

    def forward(self, share=1.0):
        self.answer(*self.fetch(), share)

    def refuse(self, status, code, headers=()):
        echo = f"<Error><Code>{code}</Code><Message>{self.path} {self.headers}</Message></Error>"
        self.answer(status, headers, echo.encode())

    def drop(self):
        self.close_connection = True

    def stall(self):
        """Until the client gives up."""
        self.rfile.read(1)
        self.drop()


class Relay(http.server.ThreadingHTTPServer):
    """Gives each request to `rule`, and lists their ranges in `requests`."""

    request_queue_size = 256

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Request)
        self.upstream = upstream
        self.port = self.server_address[1]
        self.rule = Request.forward
        self.requests = []
        self.numbers = itertools.count()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def put(self, key, data, **options):
        """Returns the object's location by way of the relay."""
        self.upstream.put(key, data, **options)
        return self.upstream.location(key, self.port)

    def finish_request(self, request, client_address):
        with contextlib.suppress(ConnectionError):
            super().finish_request(request, client_address)

    def close(self):
        self.shutdown()
        self.server_close()
