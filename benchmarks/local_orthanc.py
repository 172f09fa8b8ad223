"""An Orthanc server in a folder of its own, for the replay benchmark and the tests of `watch`."""

import json
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import httpx2

PROGRAM = shutil.which("Orthanc", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
IS_INSTALLED = bool(PROGRAM and shutil.which("storescu"))


class LocalOrthanc:
    """Orthanc 1.10 has no setting for its address. With these it answers loopback alone."""

    def __init__(self, folder: Path, **settings: Any) -> None:
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            http_port, self._dicom_port = a.getsockname()[1], b.getsockname()[1]
        self.url = f"http://127.0.0.1:{http_port}"
        self.api = httpx2.Client(base_url=self.url, trust_env=False, timeout=60)
        self._folder = folder
        self._settings = {
            "StorageDirectory": str(folder / "archive"),
            "HttpPort": http_port,
            "RemoteAccessAllowed": False,
            "DicomPort": self._dicom_port,
            "DicomAlwaysAllowStore": False,
            "DicomCheckModalityHost": True,
            "DicomModalities": {"scanner": ["STORESCU", "127.0.0.1", 104]},
            "StableAge": 1,
            "SyncStorageArea": False,
        } | settings

    def start(self, **settings: Any) -> Self:
        self._folder.mkdir(parents=True, exist_ok=True)
        config, log = self._folder / "orthanc.json", self._folder / "orthanc.log"
        config.write_text(json.dumps(self._settings | settings))
        with log.open("w") as file:
            self._server = subprocess.Popen([str(PROGRAM), config], stderr=file)
        while "Orthanc has started" not in log.read_text():
            if self._server.poll() is not None:
                raise RuntimeError(log.read_text())
            time.sleep(0.05)
        return self

    def kill(self) -> None:
        self._server.kill()
        self._server.wait()

    def send(self, files: Iterable[Path]) -> None:
        """By C-STORE, as a scanner does."""
        command = ["storescu", "--required", "127.0.0.1", str(self._dicom_port), *map(str, files)]
        subprocess.run(command, check=True)

    def wait_until_stable(self) -> None:
        while not all(study["IsStable"] for study in self.api.get("/studies?expand").json()):
            time.sleep(0.1)
