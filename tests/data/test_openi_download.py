"""Always against a server of the test's own, on this machine."""

import hashlib
import io
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from radscribe.core.errors import InputError
from radscribe.data.sources import download
from radscribe.data.sources.survey import survey

CONTENT = bytes(range(256)) * 40
TARGET = Path("downloads/openi/NLMCXR_png.tgz")


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        mood = self.server.moods.pop(0) if self.server.moods else "well"
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.starts.append(start)
        if mood == "down":
            self.send_error(503)
            return
        start = 0 if mood == "ignores ranges" else start
        body = {"page": b"<html>Busy</html>", "wrong": CONTENT[::-1]}.get(mood, CONTENT[start:])
        self.send_response(206 if start and mood != "page" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:1000] if mood == "drops" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(make, monkeypatch, data_params):
    archive = download.Archive(TARGET.name, len(CONTENT), hashlib.sha256(CONTENT).hexdigest())
    monkeypatch.setattr(download, "ARCHIVES", (archive,))
    monkeypatch.setattr(download, "PAUSE", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        url = f"http://127.0.0.1:{server.server_port}/"
        server.moods, server.starts = [], []
        server.survey = lambda accept=True: survey(
            data_params(None, dataset="openi", download_url=url, accept_licence=accept)
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_download_resumes_after_drops_and_pages_and_happens_once(server):
    server.moods = ["drops", "page", "drops", "ignores ranges"]
    first = server.survey()
    assert TARGET.read_bytes() == CONTENT
    assert server.survey() == first
    assert server.starts == [0, 1000, 1000, 2000]


def test_with_the_server_down_it_says_what_to_put_where_and_keeps_what_it_has(server):
    server.moods = ["drops", "down", "down", "down"]
    with pytest.raises(InputError, match=r"put NLMCXR_png\.tgz from .* into .*downloads/openi"):
        server.survey()
    server.survey()
    assert (server.starts[-1], TARGET.read_bytes()) == (1000, CONTENT)


def test_a_wrong_checksum_leaves_nothing(server):
    server.moods = ["wrong"]
    with pytest.raises(InputError, match="checksum"):
        server.survey()
    assert list(TARGET.parent.iterdir()) == []


def test_nothing_is_fetched_until_the_licence_is_accepted(server, monkeypatch, capsys):
    with pytest.raises(InputError, match=r"source\.accept_licence=true"):
        server.survey(accept=False)
    assert "CC BY-NC-ND" in capsys.readouterr().err and server.starts == []
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda _: True})
    monkeypatch.setattr("sys.stdin", terminal("y\n"))
    server.survey(accept=False)
    assert TARGET.is_file()
