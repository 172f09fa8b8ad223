import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pydicom
import pytest
from fastapi.testclient import TestClient
from pydicom.uid import DeflatedExplicitVRLittleEndian

from radscribe.api import service

pytestmark = pytest.mark.filterwarnings("ignore:this model reads")


def client_of(app):
    """It calls the app in this process, and opens no socket."""
    return TestClient(app, base_url="http://127.0.0.1")


@pytest.fixture(scope="module")
def client(model):
    return client_of(service.create_app(model))


def uploads(*paths):
    return [("files", (path.name, path.read_bytes())) for path in paths]


@pytest.mark.parametrize("strict", [False, True])
def test_the_rows_are_the_commands(client, command, model_folder, films, dicom, strict):
    paths = [dicom("a", 3, study=1, view="LL"), films[2], dicom("b", 0, study=1)]
    out = command("draft", *paths, "--model", model_folder, "--json", *["--strict"] * strict)[1]
    expected = [
        json.loads(line) | {"image": name}
        for line, name in zip(out.splitlines(), ["b", films[2].name], strict=True)
    ]
    assert client.post("/draft", files=uploads(*paths), data={"strict": strict}).json() == expected


def test_clients_at_once_get_what_they_would_alone(client, films):
    def ask(film):
        return client.post("/draft", files=uploads(film)).json()

    with ThreadPoolExecutor(4) as clients:
        together = list(clients.map(ask, films[:4]))
    assert together == list(map(ask, films[:4]))
    assert len({rows[0]["confidence"] for rows in together}) > 1


def test_health_and_the_openapi_page(client, model):
    assert client.get("/health").json()["model_id"] == model.model_id
    assert "/openapi.json" in client.get("/docs").text
    described = client.get("/openapi.json").json()["paths"]["/draft"]["post"]
    assert "multipart/form-data" in described["requestBody"]["content"]


def test_a_bad_request_gets_a_4xx_that_names_the_cause(client, films, dicom):
    dataset = pydicom.dcmread(deflated := dicom("packed", 0, study=1))
    dataset.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    dataset.save_as(deflated)
    good = uploads(films[0])
    for request, status, cause in [
        ({"files": [*good, ("files", ("notes.png", b"text"))]}, 422, "notes.png: corrupt"),
        ({"files": uploads(dicom("side", 0, study=1, view="LL"))}, 422, "side: a lateral view"),
        ({"files": uploads(deflated)}, 422, "packed: deflated"),
        ({}, 422, "required"),
        ({"data": {"files": "text"}}, 422, "files"),
        ({"files": good, "data": {"age": "60"}}, 422, "age: Extra inputs"),
        ({"files": good * (service.MAX_FILES + 1)}, 400, "Too many files"),
    ]:
        response = client.post("/draft", **request)
        assert (response.status_code, cause in response.text) == (status, True), response.text


def test_an_oversized_upload_is_refused_with_or_without_its_length(model, monkeypatch):
    monkeypatch.setattr(service, "MAX_MEGABYTES", 1)
    client = client_of(service.create_app(model))
    request = client.build_request("POST", "/draft", files={"files": ("big", bytes(10**6))})
    body, kind = request.read(), {"content-type": request.headers["content-type"]}
    for content in (body, iter([body])):
        response = client.post("/draft", content=content, headers=kind)
        assert response.status_code == 413
        assert "too large" in response.text.lower()


def test_a_token_guards_drafting(model, films):
    client = client_of(service.create_app(model, token="sesame"))
    statuses = [
        client.post("/draft", files=uploads(films[0]), headers=headers).status_code
        for headers in ({}, {"Authorization": "Bearer other"}, {"Authorization": "Bearer sesame"})
    ]
    assert statuses == [401, 401, 200]
    assert client.get("/health").status_code == 200


def test_without_a_token_only_loopback_names_are_answered(client):
    assert client.get("/health", headers={"Host": "other.invalid"}).status_code == 400


def test_serve_listens_on_loopback_and_needs_a_token_elsewhere(command, model_folder, monkeypatch):
    monkeypatch.delenv("RADSCRIBE_TOKEN", raising=False)
    serve = ["serve", "--model", model_folder]
    with mock.patch(
        "uvicorn.run", side_effect=lambda *_, **__: warnings.warn("MRN", stacklevel=1)
    ) as listen:
        status, _, err = command(*serve, "--host", "other.invalid")
        assert (status, listen.called) == (1, False)
        assert "RADSCRIBE_TOKEN" in err
        assert command(*serve) == (0, "", "")
        assert listen.call_args.kwargs == {"host": "127.0.0.1", "port": 8000, "access_log": False}
        monkeypatch.setenv("RADSCRIBE_TOKEN", "sesame")
        assert command(*serve, "--host", "other.invalid")[0] == 0
        assert client_of(listen.call_args.args[0]).post("/draft").status_code == 401
