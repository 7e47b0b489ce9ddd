// The table of all kernels that were compiled for one instruction set (ISA).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/csr.h"            // IWYU pragma: export
#include "kernels/spgemm/kernel.h"  // IWYU pragma: export
#include "kernels/spmm/format.h"    // IWYU pragma: export
#include "sparsewire/types.h"

namespace sparsewire::kernels {

struct IsaKernelTable {
  const char* isa;  // As passed to -march.
  Backend backend;

  // The first kernel without requirements is the fallback for all others.
  std::span<const SpGEMMKernel* const> spgemm_kernels;
  const spmm::KernelTable* spmm;

  // For the types and semirings that the kernels above do not support. They have no cost model.
  const SpGEMMKernel* general_spgemm;
  const spmm::TypedKernel* general_spmm;  // Takes the tasks of LaneMapping::kCsr.

  // Writes to `products` the product count of each `step` consecutive rows of A in `rows`.
  void (*count_products)(const SpGEMMArguments& args, RowRange rows, int64_t step,
                         int64_t* products);

  // Writes lengths[rows]: the entry count of each row of `b`, saturated at 255. If
  // args.b_lengths is set, count_products reads it instead of b.offsets, which is 8 times as large.
  void (*measure_rows)(const Csr& b, RowRange rows, uint8_t* lengths);

  // The products in `rows` that the `expand` kernel need not sort, because their row of C is the
  // previous one shifted by a column. Requires args.strip_products.
  int64_t (*count_shifted_products)(const SpGEMMArguments& args, RowRange rows);

  // A lower bound on the work, in products, that the `masked` kernel saves in `rows` by searching
  // long rows of B instead of scanning them. Requires args.mask and args.strip_products.
  int64_t (*count_skipped_products)(const SpGEMMArguments& args, RowRange rows);

  // Fills packed[rows]. Their words are stored from words[b.offsets[rows.begin]] on, so disjoint
  // row ranges can be packed in parallel.
  void (*pack_rows)(const Csr& b, RowRange rows, PackedRow* packed, BitmapWord* words);

  // Writes the records of `rows` of B to args.b_records.data.
  void (*write_row_records)(const SpGEMMArguments& args, RowRange rows);

  // Whether none of `values` is Inf or NaN. `type` must not be complex.
  bool (*all_finite)(ValueType type, const void* values, int64_t count);

  // The symbolic phase: returns the number of entries in `rows` of A·B. Requires args.b_packed.
  const Workspace* symbolic_workspace;
  int64_t (*count_entries)(const SpGEMMArguments& args, RowRange rows, std::byte* workspace);

  // The numeric phase of a plan: computes the `values` of the entries that `map` lists.
  void (*apply_index_map)(const SpGEMMArguments& args, const ProductIndexMap& map, void* values);

  // Appends to `to` the k largest values of each row of `from`; ties go to the lower column. The
  // values must be finite f32, f64 or i32. Overwrites `from`; `to` needs the same capacity.
  void (*keep_top_k)(ValueType type, int64_t k, int64_t row_count, const Output& from, Output& to);

  // Runs kernel.multiply on only the products in args.diagonals. Requires kernel.should_clip, and
  // rows of A with at most kMaxClippedRowLength entries.
  const Workspace* clip_workspace;
  void (*multiply_clipped)(const SpGEMMKernel& kernel, const SpGEMMArguments& args, RowRange rows,
                           std::byte* kernel_workspace, std::byte* clip_workspace, Output& output);
};

}  // namespace sparsewire::kernels
