// The GPU kernels. Each is a function object that is called once for each thread index. No thread
// reads what another thread of the same launch writes, so the result does not depend on their
// order, and tests run the same source on host threads. nvcc compiles this file as C++20.
#pragma once

#include <cmath>
#include <cstdint>
#include <variant>

#ifdef __CUDACC__
#define SPARSEWIRE_KERNEL __host__ __device__
#else
#define SPARSEWIRE_KERNEL
#endif

namespace sparsewire::cuda {

// A panel is kPanelRows consecutive rows. It stores one step for each column in which any of them
// has an entry: kPanelRows values, and a mask with a bit for each row that has the entry.
inline constexpr int kPanelRows = 4;

// The number of vectors that one thread of `gustavson` or `outer` accumulates in registers.
inline constexpr int kStripWidth = 4;

// A matrix in CSR format, or in panels. `offsets` has an element for each row or panel, plus one.
struct SparseView {
  int64_t rows;
  const int64_t* offsets;
  const int32_t* columns;
  const void* values;
  const uint8_t* masks;  // Only of panels.
};

SPARSEWIRE_KERNEL constexpr int64_t CountTiles(int64_t size, int64_t tile_size) {
  return (size + tile_size - 1) / tile_size;
}

// Returns the last index in [0, count) whose offset is at most `value`. offsets[0] must be.
SPARSEWIRE_KERNEL inline int64_t FindSegment(const int64_t* offsets, int64_t count, int64_t value) {
  int64_t first = 0;
  while (count > 1) {
    const int64_t half = count / 2;
    if (offsets[first + half] <= value) first += half;
    count -= half;
  }
  return first;
}

// SpMM with one thread for each kRows × kWidth tile of Y. A 1×1 tile is an inner product, one row
// is Gustavson's dataflow, and a panel accumulates outer products. All three give the same bits.
template <typename T, int kRows, int kWidth>
struct MultiplyTiles {
  int64_t GetThreadCount() const { return CountTiles(a.rows, kRows) * CountTiles(vectors, kWidth); }

  SPARSEWIRE_KERNEL void operator()(int64_t index) const {
    // A tile's vectors are `stride` apart, so that adjacent threads access adjacent addresses.
    const int64_t stride = CountTiles(vectors, kWidth);
    const int64_t segment = index / stride;
    const int64_t first_vector = index % stride;
    T sums[kRows][kWidth] = {};
    const int64_t end = a.offsets[segment + 1];
    for (int64_t step = a.offsets[segment]; step < end; ++step) {
      const T* x_row = x + a.columns[step] * vectors;
      T strip[kWidth];
      for (int j = 0; j < kWidth; ++j) {
        const int64_t vector = first_vector + j * stride;
        strip[j] = vector < vectors ? x_row[vector] : T{0};
      }
      // Absent entries are skipped, because a padding zero would turn an Inf of X into NaN.
      const unsigned mask = kRows == 1 ? 1 : a.masks[step];
      for (int i = 0; i < kRows; ++i) {
        if ((mask >> i & 1) == 0) continue;
        const T value = static_cast<const T*>(a.values)[step * kRows + i];
        for (int j = 0; j < kWidth; ++j) sums[i][j] = std::fma(value, strip[j], sums[i][j]);
      }
    }
    for (int i = 0; i < kRows; ++i) {
      const int64_t row = segment * kRows + i;
      for (int j = 0; j < kWidth; ++j) {
        const int64_t vector = first_vector + j * stride;
        if (row < a.rows && vector < vectors) y[row * vectors + vector] = sums[i][j];
      }
    }
  }

  SparseView a;
  int64_t vectors;
  const T* x;
  T* y;
};

// Merges the rows of a panel of the CSR matrix `a`, and returns the number of steps. Calls
// `visit(step, column, mask, entries)` for each; entries[i] is the index in `a` if bit i is set.
template <typename Visitor>
SPARSEWIRE_KERNEL int64_t MergePanel(const SparseView& a, int64_t panel, const Visitor& visit) {
  int64_t entries[kPanelRows];
  int64_t ends[kPanelRows];
  for (int i = 0; i < kPanelRows; ++i) {
    const int64_t row = panel * kPanelRows + i;
    entries[i] = row < a.rows ? a.offsets[row] : 0;
    ends[i] = row < a.rows ? a.offsets[row + 1] : 0;
  }
  for (int64_t step = 0;; ++step) {
    int32_t column = INT32_MAX;
    unsigned mask = 0;
    for (int i = 0; i < kPanelRows; ++i) {
      if (entries[i] == ends[i] || a.columns[entries[i]] > column) continue;
      mask = (a.columns[entries[i]] == column ? mask : 0) | 1U << i;
      column = a.columns[entries[i]];
    }
    if (mask == 0) return step;
    visit(step, column, mask, entries);
    for (int i = 0; i < kPanelRows; ++i) entries[i] += mask >> i & 1;
  }
}

SPARSEWIRE_KERNEL inline int64_t CountSteps(const SparseView& a, int64_t panel) {
  return MergePanel(a, panel, [](int64_t, int32_t, unsigned, const int64_t*) {});
}

// One thread for each panel, and one for the last offset, whose panel is empty.
struct CountPanelSteps {
  SPARSEWIRE_KERNEL void operator()(int64_t panel) const { counts[panel] = CountSteps(a, panel); }

  SparseView a;
  int64_t* counts;
};

// One thread for each panel.
template <typename T>
struct FillPanels {
  SPARSEWIRE_KERNEL void operator()(int64_t panel) const {
    MergePanel(a, panel, [&](int64_t step, int32_t column, unsigned mask, const int64_t* entries) {
      const int64_t index = offsets[panel] + step;
      columns[index] = column;
      masks[index] = static_cast<uint8_t>(mask);
      for (int i = 0; i < kPanelRows; ++i) {
        values[index * kPanelRows + i] =
            (mask >> i & 1) != 0 ? static_cast<const T*>(a.values)[entries[i]] : T{0};
      }
    });
  }

  SparseView a;
  const int64_t* offsets;
  int32_t* columns;
  uint8_t* masks;
  T* values;
};

// Consecutive rows of A, which SpGEMM expands, sorts and compresses together.
struct DeviceBlock {
  int64_t first_row = 0;
  int64_t row_count = 0;
  int64_t first_entry = 0;
  int64_t entry_count = 0;
  int64_t product_count = 0;
};

// Scalar products. A key is the row within the block and then `column_bits` bits of column. Values
// are doubles for both operand types, so that one sort serves both.
struct ProductArrays {
  uint64_t* keys;
  double* values;
};

// The arguments of the SpGEMM kernels, which run in the order of their definitions.
struct BlockArguments {
  SparseView a;
  SparseView b;
  DeviceBlock block;
  int column_bits;
  int64_t* product_offsets;  // Of each entry of A in the block, plus one.
  ProductArrays products;
  int64_t* result_offsets;  // Of each sorted product in the block's result, plus one.
};

// One thread for each element of product_offsets, which a scan then completes.
struct CountProducts : BlockArguments {
  SPARSEWIRE_KERNEL void operator()(int64_t entry) const {
    product_offsets[entry] = 0;
    if (entry == block.entry_count) return;
    const int64_t b_row = a.columns[block.first_entry + entry];
    product_offsets[entry] = b.offsets[b_row + 1] - b.offsets[b_row];
  }
};

// One thread for each product, so that long rows do not unbalance the threads.
template <typename T>
struct ExpandProducts : BlockArguments {
  SPARSEWIRE_KERNEL void operator()(int64_t product) const {
    const int64_t entry = FindSegment(product_offsets, block.entry_count, product);
    const int64_t a_entry = block.first_entry + entry;
    const int64_t b_entry = b.offsets[a.columns[a_entry]] + product - product_offsets[entry];
    const int64_t row = FindSegment(a.offsets + block.first_row, block.row_count, a_entry);
    products.keys[product] = row << column_bits | b.columns[b_entry];
    products.values[product] = static_cast<double>(static_cast<const T*>(a.values)[a_entry]) *
                               static_cast<const T*>(b.values)[b_entry];
  }
};

// Marks the first of each run of equal keys. One thread for each element of result_offsets, which a
// scan then completes.
struct MarkRuns : BlockArguments {
  SPARSEWIRE_KERNEL void operator()(int64_t product) const {
    result_offsets[product] =
        product < block.product_count &&
        (product == 0 || products.keys[product] != products.keys[product - 1]);
  }
};

// One thread for each product. The first of a run adds the run in the order of A's columns, which
// the stable sort has kept, so every call gives the same bits.
template <typename T>
struct SumRuns : BlockArguments {
  SPARSEWIRE_KERNEL void operator()(int64_t product) const {
    const int64_t entry = result_offsets[product];
    if (result_offsets[product + 1] == entry) return;
    const uint64_t key = products.keys[product];
    double sum = products.values[product];
    for (int64_t i = product + 1; i < block.product_count && products.keys[i] == key; ++i) {
      sum += products.values[i];
    }
    columns[entry] = static_cast<int32_t>(key & ((uint64_t{1} << column_bits) - 1));
    values[entry] = static_cast<T>(sum);
  }

  int32_t* columns;
  T* values;
};

// One thread for each row. Sorting has not moved any product to the range of another row.
struct FindRowEnds : BlockArguments {
  SPARSEWIRE_KERNEL void operator()(int64_t row) const {
    const int64_t end_entry = a.offsets[block.first_row + row + 1] - block.first_entry;
    row_ends[row] = result_offsets[product_offsets[end_entry]];
  }

  int64_t* row_ends;
};

template <typename T>
using InnerKernel = MultiplyTiles<T, 1, 1>;
template <typename T>
using GustavsonKernel = MultiplyTiles<T, 1, kStripWidth>;
template <typename T>
using OuterKernel = MultiplyTiles<T, kPanelRows, kStripWidth>;

using Kernel =
    std::variant<InnerKernel<float>, InnerKernel<double>, GustavsonKernel<float>,
                 GustavsonKernel<double>, OuterKernel<float>, OuterKernel<double>, CountPanelSteps,
                 FillPanels<float>, FillPanels<double>, CountProducts, ExpandProducts<float>,
                 ExpandProducts<double>, MarkRuns, SumRuns<float>, SumRuns<double>, FindRowEnds>;

}  // namespace sparsewire::cuda
