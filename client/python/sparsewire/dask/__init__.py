"""One SpGEMM on many servers, scheduled by Dask distributed. Requires `sparsewire[dask]`.

Dask workers run on workstations. Each worker thread sends row blocks of A to one server.
"""

from ._blocks import RowBlocks, open_blocks
from ._run import spgemm, spgemm_blocks

__all__ = ["RowBlocks", "open_blocks", "spgemm", "spgemm_blocks"]
