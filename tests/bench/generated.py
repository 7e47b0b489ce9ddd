"""Generates sparsity patterns that collections of ordinary matrices lack."""

from functools import reduce

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Indices = NDArray[np.int64]

# Graph500's quadrant probabilities, indexed by one bit of the row and one bit of the column.
RMAT_PROBABILITIES = np.array([[0.57, 0.19], [0.19, 0.05]])
RMAT_ENTRIES_PER_ROW = 8
RMAT_TARGET_PRODUCTS = 20_000_000


def make_pattern(rows: Indices, columns: Indices, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)


def compute_rmat_mean_lengths(rows: Indices, scale: int) -> NDArray[np.float64]:
    """Returns the expected entry count of each of `rows` in an R-MAT matrix of order 2**scale."""
    zero_probability, one_probability = RMAT_PROBABILITIES.sum(axis=1)
    one_bits = sum(rows >> bit & 1 for bit in range(scale))
    zero_bits = scale - one_bits
    nnz = RMAT_ENTRIES_PER_ROW * 2**scale
    return np.asarray(nnz * one_probability**one_bits * zero_probability**zero_bits)


def make_rmat_rows(rows: Indices, scale: int, random: np.random.Generator) -> sparse.csr_array:
    """Returns `rows` of an R-MAT matrix of order 2**scale. Each row is sampled independently."""
    lengths = random.poisson(compute_rmat_mean_lengths(rows, scale))
    columns = np.zeros(lengths.sum(), np.int64)
    # The probability that a column bit is 1, given the row bit.
    one_probabilities = RMAT_PROBABILITIES[:, 1] / RMAT_PROBABILITIES.sum(axis=1)
    for bit in range(scale):
        probabilities = np.repeat(one_probabilities[rows >> bit & 1], lengths)
        columns[random.random(len(columns)) < probabilities] += 1 << bit
    return make_pattern(np.repeat(np.arange(len(rows)), lengths), columns, (len(rows), 2**scale))


def make_rmat_graph(scale: int) -> list[sparse.csr_array]:
    """Returns [A, A] for the adjacency matrix of an undirected R-MAT graph of 2**scale vertices."""
    directed = make_rmat_rows(np.arange(2**scale), scale, np.random.default_rng(scale))
    return [shuffle_vertices(directed + directed.T)] * 2


def make_wide_rmat(scale: int) -> list[sparse.csr_array]:
    """Returns A, a random sample of an R-MAT matrix's rows, and B, the rows that A indexes."""
    random = np.random.default_rng(scale)
    a = make_rmat_rows(random.integers(2**scale, size=2**15), scale, random)
    cumulative_products = np.cumsum(compute_rmat_mean_lengths(a.indices, scale))
    max_nnz = np.searchsorted(cumulative_products, RMAT_TARGET_PRODUCTS)
    a = a[: np.searchsorted(a.indptr, max_nnz, side="right") - 1]
    indexed_rows = np.unique(a.indices)
    return [a[:, indexed_rows], make_rmat_rows(indexed_rows, scale, random)]


def make_dense_columns(order: int = 2000, dense_count: int = 4) -> list[sparse.csr_array]:
    """Returns a sparse A with `dense_count` dense columns, and Aᵀ. A·Aᵀ is dense."""
    a = sparse.random_array((order, order), density=5 / order, random_state=1).tolil()
    a[:, :: order // dense_count] = 1
    return [a.tocsr(), a.T.tocsr()]


def make_galerkin(side: int, dimensions: int, *, box: bool) -> list[sparse.csr_array]:
    """Returns R, A and P of smoothed aggregation: a star or box stencil, aggregates of side 3."""
    tridiagonal = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    a = reduce(sparse.kron if box else sparse.kronsum, [tridiagonal] * dimensions)
    aggregates = make_pattern(np.arange(side), np.arange(side) // 3, (side, -(-side // 3)))
    p = a @ reduce(sparse.kron, [aggregates] * dimensions)
    matrices = [sparse.csr_array(matrix) for matrix in (p.T, a, p)]
    for matrix in matrices:
        matrix.eliminate_zeros()  # kron stores dense blocks.
    return matrices


def make_name_vectors(count: int) -> sparse.csr_array:
    """Returns the normalized trigram TF-IDF vectors of synthetic company names.

    A name has five random syllables and up to two common suffixes. A tenth of the names repeat the
    syllables of another, so that they are similar.
    """
    random = np.random.default_rng(count)
    syllables = [
        onset + rhyme
        for onset in (*"bcdfghklmnprst", "br", "st")
        for rhyme in (*"aeiou", "an", "er", "in", "or", "el")
    ]
    stems = random.choice(syllables, (count, 5))
    stems[::10] = stems[random.integers(count, size=len(stems[::10]))]
    kinds = ["", "", " holdings", " capital", " systems", " trading", " partners", " group"]
    forms = ["", " inc", " inc", " llc", " ltd", " corp"]
    names = [
        " {}{}{} {}{}{}{} ".format(*stem, kind, form)
        for stem, kind, form in zip(
            stems, random.choice(kinds, count), random.choice(forms, count), strict=True
        )
    ]
    trigrams = [name[i : i + 3] for name in names for i in range(len(name) - 2)]
    rows = np.repeat(np.arange(count, dtype=np.int32), [len(name) - 2 for name in names])
    columns = np.unique(trigrams, return_inverse=True)[1].astype(np.int32)
    vectors = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
    vectors.data *= 1 + np.log((1 + count) / (1 + np.bincount(vectors.indices)))[vectors.indices]
    vectors.data /= np.repeat(np.sqrt(vectors.power(2).sum(axis=1)), np.diff(vectors.indptr))
    return vectors


def make_attention_pattern(rows: int, cols: int, sparsity: int) -> sparse.csr_array:
    """Keeps each row's top columns, by a score that favours the diagonal and popular columns."""
    random = np.random.default_rng(sparsity)
    k = round(cols * (100 - sparsity) / 100)
    distance = abs(np.arange(cols) - np.arange(rows)[:, None] * cols // rows)
    window = k // 4 + 1
    popularity = random.random(cols) ** 8
    scores = popularity + window / (window + distance) + random.random((rows, cols))
    top_columns = np.argpartition(-scores, k)[:, :k]
    return make_pattern(np.repeat(np.arange(rows), k), top_columns.ravel(), (rows, cols))


def make_full(rows: int, cols: int) -> sparse.csr_array:
    return sparse.csr_array(np.ones((rows, cols), bool))


def make_attention(rows: int, inner: int, cols: int, sparsity: int) -> list[sparse.csr_array]:
    """Returns a rows × inner matrix with `sparsity` percent zeros, and a dense inner × cols one."""
    return [make_attention_pattern(rows, inner, sparsity), make_full(inner, cols)]


def shuffle_vertices(a: sparse.csr_array) -> sparse.csr_array:
    """Applies one random permutation to both the rows and the columns."""
    permutation = np.random.default_rng(0).permutation(a.shape[0])
    return a[permutation][:, permutation]
