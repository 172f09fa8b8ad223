"""What all groups of params share."""

from pydantic import BaseModel, ConfigDict


class Group(BaseModel):
    """A misspelt key is an error. A param added after a release needs a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
