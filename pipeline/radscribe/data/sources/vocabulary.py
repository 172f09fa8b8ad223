"""The words by which sheets are read, and the layouts of published data sets."""

import tomllib
from pathlib import Path

WORDS = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))
LAYOUTS = tomllib.loads(Path(__file__).with_name("layouts.toml").read_text("utf-8"))
