"""Downloads, from a mirror on loopback that serves files and lists no repository."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.workspaces import ROOT

FILES = {"config.json": b"{}", "vocab.txt": b"word", "model.safetensors": b"weights"}


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, name = self.path.partition("/resolve/main/")
        body = FILES.get(name, b"")
        self.send_response(403 if repository != "/open/model" else 200 if body else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", len(body))
        if name == "tokenizer.json":  # The Hub marks a missing file so, and mirrors do not.
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def fetch(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "*"}
    environment |= {"HF_HOME": str(tmp_path), "PYTHONPATH": str(ROOT / "pipeline")}

    def run(name):
        code = "from radscribe.models.hub import fetch; import os, sys\n"
        code += "print(*sorted(os.listdir(fetch(sys.argv[1], 'param'))))"
        command = [sys.executable, "-c", code, name]
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    yield run
    server.shutdown()


def test_files_are_fetched_by_name(fetch):
    assert fetch("open/model").stdout.split() == sorted(FILES)


def test_a_failure_gives_its_reason(fetch):
    message = fetch("closed/model").stderr.splitlines()[-1]
    assert "param: the weights closed/model" in message
    assert "403" in message
