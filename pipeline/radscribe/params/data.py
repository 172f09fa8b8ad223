"""Params that say which data to read."""

from pydantic import Field

from radscribe.params.group import Group


class SourceParams(Group):
    """How to read `data_root`."""


class ImageParams(Group):
    size: int = Field(ge=32, le=1024)
    """Side in pixels of the square to which every image is scaled."""
    lateral: bool
    """Give models the lateral view beside the frontal one."""


class DataParams(Group):
    """The top-level params of survey and ingest."""

    dataset: str
    data_root: str | None
    pools: list[str]
    report_section: str
    source: SourceParams
