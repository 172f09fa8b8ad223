"""The HTTP service of `radscribe serve`."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import Depends, FastAPI, File, HTTPException, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field
from pydicom.uid import DeflatedExplicitVRLittleEndian

from radscribe import __version__
from radscribe.api.draft import json_row
from radscribe.api.images import InputImage
from radscribe.api.model import Model
from radscribe.api.studies import group_by_study
from radscribe.core.errors import InputError

MAX_MEGABYTES, MAX_FILES = 256, 64
_PUBLIC_PATHS = ("/health", "/docs", "/openapi.json")


class DraftRequest(BaseModel, extra="forbid"):
    files: list[UploadFile] = Field(
        description="Images. DICOM files are grouped by study, and any other file is one study."
    )
    strict: bool = Field(False, description="Make no claim about a finding that is not assessed.")


def create_app(model: Model, token: str | None = None, host: str = "127.0.0.1") -> FastAPI:
    """Without a `token`, the app answers only requests that are addressed to loopback or `host`."""
    app = FastAPI(
        title="radscribe",
        summary="Drafts of chest X-ray reports, for a radiologist to review.",
        version=__version__,
        redoc_url=None,
        max_body_size=MAX_MEGABYTES * 10**6,
        form_limits={"max_files": MAX_FILES},
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    # One thread drafts one request at a time, so no answer depends on what other clients send.
    worker = ThreadPoolExecutor(1)

    @app.middleware("http")
    async def check_token_before_reading_the_body(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if token and request.scope["path"] not in _PUBLIC_PATHS and not _has_token(request, token):
            detail = "the token is missing or wrong: send the header Authorization: Bearer TOKEN"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        return await proceed(request)

    if not token:  # Otherwise a web page could reach the service by DNS rebinding.
        hosts = ["localhost", "127.0.0.1", "[::1]", host]
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts)

    @app.exception_handler(RequestValidationError)
    async def name_the_field(_: Request, error: RequestValidationError) -> Response:
        # FastAPI's own answer would quote what was sent.
        causes = (f"{'.'.join(map(str, one['loc'][1:]))}: {one['msg']}" for one in error.errors())
        return JSONResponse({"detail": "; ".join(causes)}, 422)

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "model_id": model.model_id, "version": __version__}

    # The dependency only tells the OpenAPI page about the token, which is checked above.
    @app.post("/draft", dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [])
    async def draft(form: Annotated[DraftRequest, File()]) -> list[dict[str, Any]]:
        """One row for each study, as `radscribe draft --json` prints it."""
        return await asyncio.wrap_future(worker.submit(_rows, model, form))

    return app


def _has_token(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode())


def _rows(model: Model, form: DraftRequest) -> list[dict[str, Any]]:
    def refuse(error: InputError) -> None:
        raise error

    try:
        studies = group_by_study(([_image(upload)] for upload in form.files), refuse)
        return [json_row(one) for one in model.draft_batch(studies, strict=form.strict)]
    except InputError as error:
        raise HTTPException(422, str(error)) from None


def _image(upload: UploadFile) -> InputImage:
    name, content = upload.filename or "<upload>", upload.file.read()
    # pydicom inflates such a file whole before its size can be checked.
    if DeflatedExplicitVRLittleEndian.encode() in content:
        raise InputError(f"{name}: deflated DICOM is not accepted; use another transfer syntax")
    return InputImage(name, content)
