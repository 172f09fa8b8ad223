"""The HTTP service of `radscribe serve`."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from fastapi import Depends, FastAPI, File, HTTPException, Request, Response, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, Field
from python_multipart.multipart import parse_options_header
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from radscribe import __version__
from radscribe.api.draft import json_row
from radscribe.api.images import InputImage
from radscribe.api.model import Model
from radscribe.api.studies import group_by_study
from radscribe.core.errors import InputError

MAX_MEGABYTES, MAX_FILES = 256, 64
MAX_STALL_SECONDS = 30
_PUBLIC_PATHS = ("/health", "/docs", "/openapi.json")


class DraftRequest(BaseModel, extra="forbid"):
    files: list[UploadFile] = Field(
        description="Images. DICOM files are grouped by study, and any other file is one study."
    )
    strict: bool = Field(True, description="Deny only the findings that are ruled out.")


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
    app.add_middleware(_UploadGuard, token=token)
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

    # The dependency only tells the OpenAPI page about the token, which `_UploadGuard` checks.
    @app.post("/draft", dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [])
    async def draft(
        request: Request, form: Annotated[DraftRequest, File()]
    ) -> list[dict[str, Any]]:
        """One row for each study, as `radscribe draft --json` prints it."""
        rows: asyncio.Future[Any] = asyncio.wrap_future(worker.submit(_rows, model, form))
        # After the body, the only message that a client can send is that it has gone.
        disconnect: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([rows, disconnect], return_when=asyncio.FIRST_COMPLETED)
            return rows.result() if rows.done() else []
        finally:
            rows.cancel()  # This takes a request that is still waiting out of the worker's queue.
            disconnect.cancel()

    return app


class _UploadGuard:
    """Checks the token before the body is read, and then that the body arrives whole."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and scope["path"] not in _PUBLIC_PATHS:
            request = Request(scope)
            if self._token and not _has_token(request, self._token):
                detail = "the token is missing or wrong: send Authorization: Bearer TOKEN"
                app = JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
            receive = _whole_body(request, receive)
        await app(scope, receive, send)


def _whole_body(request: Request, receive: Receive) -> Receive:
    """Starlette's parser waits for ever, and drops a form's last file in silence if it is cut."""
    boundary = parse_options_header(request.headers.get("content-type"))[1].get(b"boundary")
    closing = b"\r\n--%s--" % boundary if boundary else b""
    tail, is_closed, has_ended = b"\r\n", False, False

    async def checked() -> Message:
        nonlocal tail, is_closed, has_ended
        if has_ended:
            return await receive()
        try:
            message = await asyncio.wait_for(receive(), MAX_STALL_SECONDS)
        except TimeoutError:
            raise HTTPException(408, "the upload has stalled", {"Connection": "close"}) from None
        tail = tail[-len(closing) - 1 :] + message.get("body", b"")
        is_closed, has_ended = is_closed or closing in tail, not message.get("more_body")
        if has_ended and not is_closed:
            raise HTTPException(400, "the form is cut short: its closing boundary is missing")
        return message

    return checked


def _has_token(request: Request, token: str) -> bool:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode())


def _rows(model: Model, form: DraftRequest) -> list[dict[str, Any]]:
    def refuse(error: InputError) -> None:
        raise error

    try:
        images = (InputImage(one.filename or "<upload>", one.file.read()) for one in form.files)
        studies = group_by_study(([image] for image in images), refuse)
        return [json_row(one) for one in model.draft_batch(studies, strict=form.strict)]
    except InputError as error:
        raise HTTPException(422, str(error)) from None
