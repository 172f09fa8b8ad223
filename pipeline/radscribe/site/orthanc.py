"""The few calls of Orthanc's REST API that `radscribe watch` makes."""

import json
import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import urllib3

from radscribe.core.errors import InputError
from radscribe.data.images.attributes import is_radiography

USERNAME, PASSWORD = "ORTHANC_USERNAME", "ORTHANC_PASSWORD"
_TIMEOUT_SECONDS = 60
_NOT_THE_API = "{} is not the root of Orthanc's REST API, such as http://localhost:8042"
_BROWSER_PAGE = re.compile(r"/(app/explorer\.html|ui/app\b).*|[?#].*")
_CAPTURES = {"", "OT", "SC"}
"""The modalities of a digitised film, but also of a scanned form or a screenshot."""
_NOT_IMAGES = {"KO", "SR", "PR", "DOC", "AU", "SEG"}


class RequestFailed(InputError):
    """Orthanc is away, or could not do what it was asked."""


class Study(NamedTuple):
    record: dict[str, Any]
    """With `ID`, `IsStable`, `LastUpdate`, `MainDicomTags` and, for a copy, its source's id."""
    instances: list[dict[str, Any]]
    """The records of its radiographs, then of the key object notes that may reject some."""


class Orthanc:
    """It follows no redirect and uses no proxy, so credentials and images go to `url` alone."""

    def __init__(self, url: str) -> None:
        if "@" in url:  # The message must not repeat the address.
            raise InputError(f"--orthanc: give the credentials in {USERNAME} and {PASSWORD}")
        if not url.startswith(("http://", "https://")) or not urlsplit(url).hostname:
            raise InputError(f"--orthanc: {url} is not an address such as http://localhost:8042")
        self.url, headers = _BROWSER_PAGE.sub("", url).rstrip("/"), {}
        if USERNAME in os.environ:
            credentials = f"{os.environ[USERNAME]}:{os.environ.get(PASSWORD, '')}"
            headers = urllib3.make_headers(basic_auth=credentials, basic_auth_encoding="utf-8")
        self._http = urllib3.PoolManager(headers=headers, timeout=_TIMEOUT_SECONDS, retries=False)
        self._last_change: dict[str, Any] | None = None
        self._last_count = 0
        self._study_of: dict[str, str] = {}

    def last_changes(self) -> list[dict[str, Any]]:
        """The end of the change log. It fails only if the server as a whole does."""
        if page := self._json("/changes?last", missing_ok=True):
            return list(page["Changes"])
        raise RequestFailed(_NOT_THE_API.format(self.url))

    def changed_studies(self) -> list[str]:
        """The studies that gained or lost an instance since the last call.

        That is every study at first, and whenever the log no longer holds the last change that was
        read, as with a new database. `StableStudy` changes would not do: Orthanc never logs one
        for a study that was still arriving when it stopped.
        """
        last = self._last_change
        changes = self._changes(since=last["Seq"] - 1) if last else []
        if is_continued := changes[:1] == [last]:
            new = (change["ID"] for change in changes[1:] if change["ChangeType"] == "NewInstance")
            parents = (self._json(f"/instances/{id_}/study", missing_ok=True) for id_ in new)
            studies = [study["ID"] for study in parents if study]
        else:
            changes, studies = self.last_changes(), self.studies()
        count = self._json("/statistics")["CountInstances"]
        if is_continued and (studies or count != self._last_count):  # Deletions are not logged.
            deleted = self._study_of.keys() - self._json("/instances")
            studies += map(self._study_of.pop, deleted)
        self._last_change, self._last_count = changes[-1] if changes else None, count
        return studies

    def studies(self) -> list[str]:
        return list(self._json("/studies"))

    def study(self, study_id: str) -> Study | None:
        """None once it has been deleted."""
        if not (record := self._json(f"/studies/{study_id}", missing_ok=True)):
            return None
        modalities = {
            series["ID"]: series["MainDicomTags"].get("Modality", "").upper()
            for series in self._json(f"/studies/{study_id}/series")
        }
        # A capture is taken for a film only in a study without other images.
        images = set(modalities.values()) - _NOT_IMAGES
        wanted = set(filter(is_radiography, images - _CAPTURES or images))
        instances = self._json(f"/studies/{study_id}/instances") if wanted else []
        instances.sort(key=lambda instance: instance["ID"])
        films, notes = (
            [each for each in instances if modalities.get(each["ParentSeries"]) in kinds]
            for kinds in (wanted, {"KO"})
        )
        self._study_of |= {instance["ID"]: study_id for instance in films + notes}
        return Study(record, films + notes)

    def arrival(self, study: Study) -> str:
        """When its first film was received, as text that sorts."""
        paths = (f"/instances/{instance['ID']}/metadata?expand" for instance in study.instances)
        return min((self._json(path).get("ReceptionDate", "") for path in paths), default="")

    def download(self, instance_id: str) -> bytes:
        return self._request(f"/instances/{instance_id}/file")

    def store(self, content: bytes) -> None:
        status = self._json("/instances", content).get("Status")
        if status not in ("Success", "AlreadyStored"):  # A filter's refusal comes with status 200.
            raise RequestFailed(f"Orthanc did not store the structured report: {status}")

    def _changes(self, since: int) -> list[dict[str, Any]]:
        page = self._json(f"/changes?since={since}")
        changes: list[dict[str, Any]] = page["Changes"]
        while not page["Done"]:
            page = self._json(f"/changes?since={page['Last']}")
            changes += page["Changes"]
        return changes

    def _json(self, path: str, body: bytes | None = None, missing_ok: bool = False) -> Any:
        try:
            return json.loads(self._request(path, body, missing_ok))
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise RequestFailed(_NOT_THE_API.format(self.url)) from None

    def _request(self, path: str, body: bytes | None = None, missing_ok: bool = False) -> bytes:
        method = "GET" if body is None else "POST"
        try:
            response = self._http.request(method, self.url + path, body=body)
        except urllib3.exceptions.HTTPError as error:
            raise RequestFailed(f"Orthanc at {self.url} cannot be reached: {error}") from None
        if response.status in (401, 403):  # No retry would change this.
            raise InputError(f"Orthanc refuses {method} {path}: check {USERNAME} and {PASSWORD}")
        if response.status == 404 and missing_ok:
            return b"null"
        if response.status != 200:
            raise RequestFailed(f"Orthanc answered {path} with status {response.status}")
        return response.data
