// The interface between core and the SpGEMM kernels, which compute rows of C = A·B. Kernels do not
// allocate, start threads or fail: operands are canonical, and the caller allocates all memory.
//
// Terms used in this directory:
//   product  one scalar multiplication A(i,k) ⊗ B(k,j)
//   sum      the ⊕ of the products of one entry C(i,j); int8 products are summed in int32
//   strip    kStripRows consecutive rows of A, starting at a multiple of kStripRows
//   group    up to kGroupRows consecutive rows of B that have the same pattern
//   panel    the values of one column in the rows of a strip, one row in each SIMD lane
//   run      entries of a row whose column indices are consecutive
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/csr.h"
#include "kernels/spgemm/row_records.h"
#include "sparsewire/types.h"

namespace sparsewire::kernels {

// Products are counted, and rows are partitioned, by strip. This is the maximum height of a panel.
inline constexpr int64_t kStripRows = 8;

inline constexpr int kGroupRows = 6;

// The length from which a run is processed with unit-stride accesses instead of indexed ones.
inline constexpr int64_t kRunLength = 16;

// Kernels may write this many entries past the end of their result.
inline constexpr int64_t kOutputPadding = 16;

// Byte offsets into an array of this many sums fit the 32-bit indices of a gather.
inline constexpr int64_t kMaxNarrowColumns = int64_t{1} << 29;

// The maximum k of IsaKernelTable::keep_top_k, whose time for each row grows with k².
inline constexpr int64_t kMaxKernelTopK = 64;

// The maximum SpGEMMArguments::threshold. Every type of sum represents it.
inline constexpr double kMaxKernelThreshold = 0x1p30;

// The maximum number of entries in a row of A for IsaKernelTable::multiply_clipped.
inline constexpr int64_t kMaxClippedRowLength = int64_t{1} << 16;

// The entries C(i,j) with min ≤ j − i ≤ max.
struct DiagonalRange {
  static constexpr int64_t kUnbounded = int64_t{1} << 40;

  constexpr bool is_bounded() const { return min > -kUnbounded || max < kUnbounded; }

  int64_t min = -kUnbounded;
  int64_t max = kUnbounded;
};

// Whether IsaKernelTable::spgemm_kernels support operands of `type` and this kernel semiring. The
// general kernel supports all others.
constexpr bool HasSpecializedKernels(ValueType type, Semiring semiring) {
  return (semiring == Semiring::kPlusTimes || semiring == Semiring::kMinPlus) &&
         (type == ValueType::kF32 || type == ValueType::kF64 || type == ValueType::kI8);
}

inline constexpr const char* kGeneralPolicy = "general";

// With SpGEMMArguments::may_overflow, this bit is set in the column of each sum that overflows.
inline constexpr uint32_t kOverflowFlag = 1U << 31;

// A nonzero word of a row's bitmap: bit i is set if the row has column 32·index + i.
struct BitmapWord {
  uint32_t index;
  uint32_t bits;
};

// The pattern of one row of B as a compressed bitmap, and the row's position in its group.
struct PackedRow {
  const BitmapWord* words;
  uint32_t word_count;
  uint16_t group_position;
  uint16_t group_size;  // Set only in the group's first row.
};

// The data cache capacity that one core has while all cores are busy.
struct CacheSizes {
  int64_t l1_bytes = 0;
  int64_t l2_bytes = 0;
};

// The operands and parameters of one SpGEMM. `mask`, `b_transposed`, `b_packed` and `b_records`
// need to be set only for kernels with the corresponding KernelRequirement.
struct SpGEMMArguments {
  ValueType type = ValueType::kF64;          // Of A and B. Sums of i8 must fit int32.
  Semiring semiring = Semiring::kPlusTimes;  // A SemiringTraits::kernel_semiring.
  bool may_overflow = false;        // Sums of i64 may exceed it. Excludes multiply_numeric.
  bool only_ones = false;           // The semiring is plus-times, and every value of A and B is 1.
  bool has_equal_b_values = false;  // If true, all values of B have the same bits.
  int64_t top_k = 0;  // If positive, a plus-times kernel may omit entries outside a row's top k.
  // If positive, a plus-times kernel may omit NaN and sums of a smaller magnitude, and top_k counts
  // only the others. The type of the sums represents it exactly.
  double threshold = 0;
  DiagonalRange diagonals;  // Only for multiply_clipped, and for cost features.
  bool sort_rows = true;    // If false, a kernel may write the entries of a row in any order.
  Csr a;
  Csr b;
  Csr mask;
  Csr b_transposed;
  const PackedRow* b_packed = nullptr;
  RowRecords b_records;
  const uint8_t* b_lengths = nullptr;       // Optional: see IsaKernelTable::measure_rows.
  CacheSizes cache_sizes;                   // Only for cost features.
  int64_t tile_width = 0;                   // Columns in a tile of the `tiled` policy.
  int64_t products = 0;                     // Of the whole SpGEMM.
  const int64_t* strip_products = nullptr;  // Indexed by strip.
  int64_t max_strip_entries = 0;            // The maximum number of entries of A in a strip.
  int64_t max_strip_products = 0;
  // Optional, and only with a positive `threshold` and no top_k: replaces it for each row of A.
  const double* row_thresholds = nullptr;
};

// The arrays to which a kernel appends rows. The entries of its first row start at index `size`,
// and their end offset is written to row_ends[0].
struct Output {
  int64_t* row_ends;
  uint32_t* columns;
  void* values;
  int64_t size;
};

// The input of the cost model for a range of rows. The first four fields are exact, and the others
// are extrapolated from a sample.
struct Statistics {
  double rows = 0;
  double entries = 0;  // Of A.
  double products = 0;
  double mask_entries = 0;
  double row_products = 0;      // Products in a typical row, with rows weighted by their products.
  double span = 0;              // Columns from that row's first entry of C to its last.
  double outputs = 0;           // Entries of C.
  double run_products = 0;      // Products whose entry of B is in a run of kRunLength.
  double panel_products = 0;    // Multiplications of a panel of A by an entry of B.
  double panel_updates = 0;     // Updates of a panel of C; the rows of a group share each update.
  double panel_groups = 0;      // Groups that a strip indexes, summed over strips.
  double panel_words = 0;       // BitmapWords of those groups.
  double strip_outputs = 0;     // Distinct columns of C in a strip, summed over strips.
  double strip_words = 0;       // BitmapWords of those columns.
  double inner_products = 0;    // Entries in the columns of B that the mask's entries index.
  double shifted_products = 0;  // See IsaKernelTable::count_shifted_products.
  double skipped_products = 0;  // See IsaKernelTable::count_skipped_products.
};

// Operation counts, whose meaning each kernel defines. The predicted time is their dot product with
// the kernel's cost coefficients in the machine profile.
using CostFeatures = std::array<double, 16>;

// Describes the scratch memory that one thread needs for a kernel.
struct Workspace {
  // Reads only the sizes in `args`, and is nondecreasing in each of them.
  int64_t (*get_bytes)(const SpGEMMArguments& args);

  // Called once before the first use. Every kernel call restores the initialized state.
  void (*initialize)(const SpGEMMArguments& args, std::byte* memory);
};

// Preconditions of a kernel on its SpGEMMArguments, as bit flags.
enum KernelRequirement : uint8_t {
  kPackedB = 1,          // `b_packed` is set.
  kFinitePlusTimes = 2,  // Plus-times, and B is finite: the kernel multiplies it by padding zeros.
  kMask = 4,             // `mask` is set. The kernel computes only the entries in its pattern.
  kTransposedB = 8,      // `b_transposed` is set.
  kNarrowB = 16,         // b.cols ≤ kMaxNarrowColumns.
  kRowRecords = 32,      // `b_records` is set.
};

struct SpGEMMKernel {
  const char* policy;
  const char* summary;
  unsigned requirements;  // KernelRequirement flags.
  const Workspace* workspace;
  CostFeatures (*estimate_cost_features)(const Statistics& statistics, const SpGEMMArguments& args);
  // The name of each cost feature in profile files. Version 1 files identify the first eight by
  // their index, so add new ones at the end.
  std::span<const char* const> cost_terms;

  // Appends `rows` of A·B, each sorted by column if args.sort_rows. The order of an unsorted row
  // depends only on `args` and `rows`. `output` needs capacity for kOutputPadding more entries.
  // B must have an entry. `rows` may begin and end inside a strip.
  void (*multiply)(const SpGEMMArguments& args, RowRange rows, std::byte* workspace,
                   Output& output);

  // The numeric phase: computes the `values` of `rows`, given the pattern `c` of A·B. Null if the
  // kernel has no separate numeric phase.
  void (*multiply_numeric)(const SpGEMMArguments& args, RowRange rows, std::byte* workspace,
                           const Csr& c, void* values);

  // Whether IsaKernelTable::multiply_clipped is faster on `rows` than filtering whole rows. Null if
  // `multiply` reads more of B than the two offsets and the entries of each indexed row.
  bool (*should_clip)(const SpGEMMArguments& args, RowRange rows);
};

// For each entry of C in a block of rows, the indices of the entries of A and B whose products
// (terms) it sums. Plans precompute it. The runs are stored consecutively in `terms` and `targets`.
struct ProductIndexMap {
  // The limit on nnz(A) and nnz(B), so that byte offsets fit 32 bits.
  static constexpr int64_t kMaxEntries = int64_t{1} << 29;
  static constexpr int kSlice = 16;
  static constexpr int kThinSlice = 4;

  // Entries of C that have the same number of terms, in sliced ELLPACK order: slices of kSlice
  // entries, then of kThinSlice, then of one. A slice stores the first term of each of its entries,
  // then the second, and so on.
  //
  // If a_bits > 0, a term is the word (B index << a_bits | A index). Otherwise it is two words: the
  // A indices of all entries of the slice are followed by their B indices.
  struct Run {
    uint32_t a_base;  // Added to each A index.
    uint32_t b_base;  // Added to each B index.
    uint32_t c_base;  // Added to each target.
    uint32_t terms;   // For each entry.
    uint16_t entries;
    uint16_t a_bits;
  };

  std::span<const Run> runs;
  const uint32_t* terms;
  const uint16_t* targets;  // For each entry, its index among the block's values.
};

}  // namespace sparsewire::kernels
