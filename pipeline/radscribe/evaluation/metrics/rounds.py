"""Which rounds of a workspace have pseudo-pairs."""

from pathlib import Path

from radscribe.core import artifacts, schemas


def scored_rounds(workspace: Path) -> list[artifacts.Round]:
    """In order. A closed round has files without rows, and is left out."""
    folders = (workspace / artifacts.Round(0).folder.parent).glob("*")
    numbers = sorted(int(folder.name) for folder in folders if folder.name.isdecimal())
    return [
        one
        for one in map(artifacts.Round, numbers)
        if (workspace / one.scored).is_file()
        and schemas.open_table(workspace / one.scored).metadata.num_rows
    ]
