"""What all groups of params share."""

import inspect
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

Config = TypeVar("Config")


class Group(BaseModel):
    """A misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _a_switch_is_no_number(cls, value: object, info: ValidationInfo) -> object:
        kind = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and bool not in (kind, *get_args(kind)):
            raise ValueError("it takes a value, not true or false")
        return value

    def only(self, keys: Iterable[str]) -> Self:
        """A copy with just these dotted keys. Reading any other raises `AttributeError`."""
        inner_keys = defaultdict(list)
        for name, _, inner in (key.partition(".") for key in keys):
            inner_keys[name].append(inner)
        copy = self.model_copy()
        vars(copy).clear()
        for name, wanted in inner_keys.items():
            value = getattr(self, name)
            vars(copy)[name] = value if "" in wanted else value.only(wanted)
        return copy


def filled(config: type[Config], *groups: Group | Mapping[str, Any], **values: Any) -> Config:
    """A config whose fields take the params of the same names in `groups`, and then `values`."""
    fields = inspect.signature(config).parameters
    given = {name: value for group in groups for name, value in dict(group).items()}
    return config(**{name: given[name] for name in given if name in fields} | values)
