"""The few calls of Orthanc's REST API that `radscribe watch` makes."""

import json
import os
from typing import Any
from urllib.parse import urlsplit

import urllib3

from radscribe.core.errors import InputError
from radscribe.data.images.attributes import is_radiography

USERNAME, PASSWORD = "ORTHANC_USERNAME", "ORTHANC_PASSWORD"
_TIMEOUT_SECONDS = 60


class Unreachable(InputError):
    """Orthanc is down or restarting."""


class NotAuthorized(InputError):
    """Orthanc refuses the credentials, which no retry would change."""


class RequestFailed(InputError):
    def __init__(self, path: str, status: int) -> None:
        super().__init__(f"Orthanc answered {path} with status {status}")
        self.status = status


class Orthanc:
    """It follows no redirect and uses no proxy, so credentials and images go to `url` alone."""

    def __init__(self, url: str) -> None:
        if "@" in url:  # The message must not repeat the address.
            raise InputError(f"--orthanc: give the credentials in {USERNAME} and {PASSWORD}")
        if not url.startswith(("http://", "https://")) or not urlsplit(url).hostname:
            raise InputError(f"--orthanc: {url} is not an address such as http://localhost:8042")
        self.url, headers = url.rstrip("/"), {}
        if USERNAME in os.environ:
            credentials = f"{os.environ[USERNAME]}:{os.environ.get(PASSWORD, '')}"
            headers = urllib3.make_headers(basic_auth=credentials, basic_auth_encoding="utf-8")
        self._http = urllib3.PoolManager(headers=headers, timeout=_TIMEOUT_SECONDS, retries=False)
        self._last_change: dict[str, Any] | None = None

    def changed_studies(self) -> list[str]:
        """The studies that gained an instance since the last call.

        That is every study at first, and whenever the log no longer holds the last change that was
        read, as with a new database. `StableStudy` changes would not do: Orthanc never logs one
        for a study that was still arriving when it stopped.
        """
        last = self._last_change
        changes = self._changes(since=last["Seq"] - 1) if last else []
        if changes[:1] == [last]:
            new = (one["ID"] for one in changes[1:] if one["ChangeType"] == "NewInstance")
            parents = (self._unless_deleted(f"/instances/{one}/study") for one in new)
            studies = [study["ID"] for study in parents if study]
        else:
            changes, studies = self._json("/changes?last")["Changes"], self._json("/studies")
        self._last_change = changes[-1] if changes else None
        return studies

    def study(self, study_id: str) -> dict[str, Any] | None:
        """Orthanc's record of a study, or None once it has been deleted."""
        study: dict[str, Any] | None = self._unless_deleted(f"/studies/{study_id}")
        return study

    def radiographs(self, study_id: str) -> list[str]:
        """The ids of a study's radiographs, with the key object notes that may reject some."""
        films, notes = [], []
        for series in self._json(f"/studies/{study_id}/series"):
            modality = series["MainDicomTags"].get("Modality") or ""
            if modality == "KO":
                notes += series["Instances"]
            elif is_radiography(modality):
                films += series["Instances"]
        return sorted(films) + sorted(notes) if films else []

    def download(self, instance_id: str) -> bytes:
        return self._request("GET", f"/instances/{instance_id}/file")

    def store(self, content: bytes) -> None:
        self._request("POST", "/instances", content)

    def _changes(self, since: int) -> list[dict[str, Any]]:
        page = self._json(f"/changes?since={since}")
        changes: list[dict[str, Any]] = page["Changes"]
        while not page["Done"]:
            page = self._json(f"/changes?since={page['Last']}")
            changes += page["Changes"]
        return changes

    def _unless_deleted(self, path: str) -> Any:
        try:
            return self._json(path)
        except RequestFailed as error:
            if error.status == 404:
                return None
            raise

    def _json(self, path: str) -> Any:
        try:
            return json.loads(self._request("GET", path))
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise Unreachable(f"{self.url} does not answer as Orthanc's REST API does") from None

    def _request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        try:
            response = self._http.request(method, self.url + path, body=body)
        except urllib3.exceptions.HTTPError as error:
            raise Unreachable(f"Orthanc at {self.url} cannot be reached: {error}") from None
        if response.status in (401, 403):
            raise NotAuthorized(f"Orthanc refuses {method} {path}: check {USERNAME} and {PASSWORD}")
        if response.status != 200:
            raise RequestFailed(path, response.status)
        return response.data
