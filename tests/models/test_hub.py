"""Downloads, from a mirror on loopback that serves files and lists no repository."""

import hashlib
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import save

from radscribe import InputError
from radscribe.models.hub import check_backbone, fetch, terms, training_sets

SMALL, WEIGHTS = {"config.json": b"{}", "vocab.txt": b"word"}, save({"w": torch.ones(1)})
INDEX = json.dumps({"weight_map": {"v": "1.safetensors", "w": "2.safetensors"}}).encode()
REPOSITORIES = {
    "open/model": SMALL | {"model.safetensors": WEIGHTS},
    "open/card": SMALL | {"model.safetensors": WEIGHTS, "README.md": b"---\nlicense: mit\n---\n"},
    "open/shards": SMALL
    | {"model.safetensors.index.json": INDEX, "1.safetensors": WEIGHTS, "2.safetensors": WEIGHTS},
    "timm/resnet18.tv_in1k": SMALL | {"model.safetensors": WEIGHTS},
    "cut/model": SMALL | {"model.safetensors": WEIGHTS[:-2]},
}


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repository, _, name = self.path.partition("/resolve/main/")
        files = REPOSITORIES.get(repository[1:], {})
        body = files.get(name, b"")
        self.send_response(403 if not files else 200 if body else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", len(body))
        if repository == "/gated/model":
            self.send_header("X-Error-Code", "GatedRepo")
        elif name == "tokenizer.json":  # The Hub marks a missing file so, and mirrors do not.
            self.send_header("X-Error-Code", "EntryNotFound")
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setenv("NO_PROXY", "*")
    yield
    server.shutdown()


@pytest.mark.parametrize("name", ["open/model", "open/shards"])
def test_files_are_fetched_by_name_and_then_found_offline(name, monkeypatch):
    folder = fetch(name, "param")
    assert {file.name for file in folder.iterdir()} == set(REPOSITORIES[name])
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch(name, "param") == folder


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("closed/model", "param: the weights closed/model .*403"),
        ("gated/model", "param: gated/model is gated"),
        ("cut/model", "model.safetensors is damaged"),
    ],
)
def test_a_failure_gives_its_reason(name, reason):
    with pytest.raises(InputError, match=reason):
        fetch(name, "param")


def test_training_sets_are_named_only_where_they_are_known():
    assert "MIMIC-CXR" in training_sets("hf-hub:microsoft/rad-dino")
    assert training_sets("resnet18.a1_in1k") == training_sets("timm/resnet50.a1_in1k")
    assert training_sets("resnet18.a1_in1k") == "ImageNet-1k"
    assert training_sets("someone/resnet18.a1_in1k") is None


@pytest.mark.parametrize(
    "name", ["resnet81", "resnet18.tv_in1", "", "a b", "open/modle", "local-dir:absent", "a/b/c"]
)
@pytest.mark.parametrize("pretrained", [True, False])
def test_a_backbone_that_does_not_exist_is_refused_under_its_param(name, pretrained):
    with pytest.raises(InputError, match=r"^encoder\.backbone: "):
        check_backbone(name, pretrained, "encoder.backbone")


def test_cached_backbones_are_checked_without_importing_torch(tmp_path, monkeypatch):
    names = ["resnet18.tv_in1k", "open/model"]
    for name in names:
        check_backbone(name, True, "param")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    script = (
        "import sys; from radscribe.models.hub import check_backbone\n"
        "for name in sys.argv[1:]: check_backbone(name, True, 'param')\n"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, *names], check=True)


def test_a_models_terms_come_from_its_card_and_start_no_download(tmp_path):
    assert terms("open/card") is None
    assert not any(tmp_path.iterdir())
    folder = fetch("open/card", "chest_model")
    assert terms("open/card") == terms("hf-hub:open/card") == terms(str(folder)) == "mit"
