"""Draft chest X-ray reports. Only the names exported here are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"
__all__ = ["Draft", "InputError", "Labeler", "Model", "__version__", "evaluate", "load_model"]

if TYPE_CHECKING:
    from radscribe.api.draft import Draft
    from radscribe.api.model import Model, load_model
    from radscribe.core.errors import InputError
    from radscribe.evaluation.metrics.evaluation import evaluate
    from radscribe.text.labeler import Labeler

# Each name is imported on first use, so that labelling a report never loads torch.
_MODULES = {
    "Draft": "api.draft",
    "InputError": "core.errors",
    "Labeler": "text.labeler",
    "Model": "api.model",
    "evaluate": "evaluation.metrics.evaluation",
    "load_model": "api.model",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'radscribe' has no attribute {name!r}")
    return getattr(import_module(f"radscribe.{_MODULES[name]}"), name)
