"""A result that is split into row blocks, held by Dask workers or saved in a directory."""

import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import distributed
from scipy import sparse

from .._types import CsrResult
from ._product import stack_blocks

# Holds the shape and row bounds. It is written last, so its presence implies every block's.
INDEX_FILE_NAME = "blocks.json"
TEMPORARY_FILE_PREFIX = ".temporary-"


@dataclass(frozen=True)
class RowBlocks:
    """A sequence of CSR blocks. Block i has the rows in [row_bounds[i], row_bounds[i + 1])."""

    shape: tuple[int, int]
    row_bounds: list[int]
    parts: "Sequence[distributed.Future[Any] | Path]"  # Futures, or files for SciPy's load_npz().
    csr_class: type = sparse.csr_array  # Or csr_matrix, if SciPy's result would be one.

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, index: int) -> CsrResult:
        """Loads one block into this process."""
        part = self.parts[index]
        return self.csr_class(sparse.load_npz(part) if isinstance(part, Path) else part.result())

    def __iter__(self) -> Iterator[CsrResult]:
        return (self[index] for index in range(len(self)))

    def tocsr(self) -> CsrResult:
        """Loads the whole matrix into this process."""
        return stack_blocks(list(self), self.csr_class)


def open_blocks(folder: str | PathLike[str]) -> RowBlocks:
    """Opens the directory that spgemm_blocks() wrote. Blocks are read on access."""
    index_path = Path(folder, INDEX_FILE_NAME)
    if not index_path.exists():
        raise FileNotFoundError(f"{folder} holds no finished product: it has no {INDEX_FILE_NAME}")
    index = json.loads(index_path.read_text())
    row_bounds = index["row_bounds"]
    paths = get_block_paths(Path(folder), len(row_bounds) - 1)
    csr_class = sparse.csr_matrix if index.get("is_spmatrix") else sparse.csr_array
    return RowBlocks(tuple(index["shape"]), row_bounds, paths, csr_class)


def get_block_paths(directory: Path, block_count: int) -> list[Path]:
    return [directory / f"block-{index:06}.npz" for index in range(block_count)]


def create_empty_directory(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    if any(directory.iterdir()):
        raise FileExistsError(f"{directory} is not empty; folder must be a new or empty directory")


def save_block(block: sparse.csr_array, path: Path) -> Path:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path.parent} must be on a file system that all workers share")
    with _write_atomically(path) as temporary_path:
        sparse.save_npz(temporary_path, block, compressed=False)
    return path


def save_index(directory: Path, blocks: RowBlocks) -> None:
    if not all(path.exists() for path in get_block_paths(directory, len(blocks))):
        raise FileNotFoundError(f"{directory} must be on a file system that all workers share")
    index = {
        "shape": blocks.shape,
        "row_bounds": blocks.row_bounds,
        "is_spmatrix": blocks.csr_class is sparse.csr_matrix,
    }
    with _write_atomically(directory / INDEX_FILE_NAME) as temporary_path:
        temporary_path.write_text(json.dumps(index))


def remove_temporary_files(directory: Path) -> None:
    """Removes the partial files of workers that terminated while writing."""
    for path in directory.glob(f"{TEMPORARY_FILE_PREFIX}*"):
        path.unlink(missing_ok=True)


@contextmanager
def _write_atomically(path: Path) -> Iterator[Path]:
    """Yields a temporary path, and renames it to `path` if the `with` block succeeds."""
    temporary_path = path.with_name(f"{TEMPORARY_FILE_PREFIX}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
