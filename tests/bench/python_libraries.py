"""Benchmarks SciPy or sparse_dot_topn, as the variant selects. harness.h has the command line."""

import argparse
import json
import math
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from cases import TOP_K, compute_digest, is_spmm, read_operand
from verification import write_result

Timings = dict[str, float]


def run_spgemm(operation: str, operands: list[sparse.csr_array]) -> tuple[Any, Timings]:
    """Sorts rows only for "product": users of these libraries would not sort the other results."""
    a, b, *others = operands
    start = time.process_time()
    if operation == "top10":
        from sparse_dot_topn import sp_matmul_topn

        c = sp_matmul_topn(sparse.csr_matrix(a), sparse.csr_matrix(b), top_n=TOP_K)
    else:
        c = a @ b @ others[0] if operation == "rap" else a @ b
    timings = {}
    if operation == "product":
        timings["unsorted_seconds"] = time.process_time() - start
        c.sort_indices()
    return c, timings | {"seconds": time.process_time() - start}


def run_spmm(a: sparse.csr_array, x: NDArray[np.floating]) -> tuple[Any, Timings]:
    start = time.process_time()
    y = a @ x
    return y, {"seconds": time.process_time() - start}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save-result", type=Path)
    for name in ("operation", "dtype", "library", "seconds"):
        parser.add_argument(name)
    parser.add_argument("paths", nargs="+", type=Path)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    dtype = np.float32 if arguments.dtype == "f32" else np.float64
    matrices = {path: read_operand(path, dtype) for path in set(arguments.paths)}
    operands = [matrices[path] for path in arguments.paths]
    run = partial(run_spgemm, arguments.operation, operands)
    if is_spmm(arguments.operation):
        run = partial(run_spmm, operands[0], operands[1].toarray().squeeze())
    remaining_seconds = 0.0
    if arguments.seconds != "cold":
        run()
        remaining_seconds = float(arguments.seconds)
    minimums: Timings = {}
    while True:
        result, timings = run()
        minimums = {name: min(t, minimums.get(name, math.inf)) for name, t in timings.items()}
        remaining_seconds -= timings["seconds"]
        if remaining_seconds <= 0:
            break
        del result  # So that the next run can reuse its memory.
    result = sparse.csr_array(result.reshape(result.shape[0], -1))
    if arguments.save_result:
        write_result(arguments.save_result, arguments.operation, result)
    note = f"{arguments.library} {version(arguments.library)}"
    print(json.dumps(minimums | {"digest": compute_digest(result), "note": note}))


if __name__ == "__main__":
    main()
