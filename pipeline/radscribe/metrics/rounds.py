"""Which rounds of a workspace have pseudo-pairs."""

from pathlib import Path

from radscribe import layout, schemas


def scored_rounds(workspace: Path) -> list[layout.Round]:
    """In order. A closed round has files without rows, and is left out."""
    folders = (workspace / layout.Round(0).folder.parent).glob("*")
    numbers = sorted(int(folder.name) for folder in folders if folder.name.isdecimal())
    return [
        one
        for one in map(layout.Round, numbers)
        if (workspace / one.scored).is_file()
        and schemas.open_table(workspace / one.scored).metadata.num_rows
    ]
