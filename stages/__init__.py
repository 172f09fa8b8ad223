"""One module per DVC stage: read params, call the library, write outs.

Stages import this workspace's own copy of the library, since that is the code DVC hashes.
"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "pipeline"))

# By default an idle OpenMP thread spins for long, and one other busy program then makes training
# on two cores eight times slower.
os.environ.setdefault("GOMP_SPINCOUNT", "20000")
# Huge pages spare torch a page fault for every 4 kB of each new tensor.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
