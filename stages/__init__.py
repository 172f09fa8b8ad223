"""One module per DVC stage: read params, call the library, write outs.

Stages import this workspace's own copy of the library, since that is the code DVC hashes.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "pipeline"))
