"""The optional extras of `pyproject.toml`, and the error for one that is not installed."""

from importlib.util import find_spec

from radscribe.core.errors import InputError

_MODULES = {"dicom-sr": ("highdicom",), "serve": ("fastapi", "python_multipart", "uvicorn")}


def require(extra: str) -> None:
    if missing := [module for module in _MODULES[extra] if find_spec(module) is None]:
        raise InputError(f"this needs {', '.join(missing)}: pip install 'radscribe[{extra}]'")
