// The `general` policy: Gustavson's algorithm for every value type and semiring. A symbolic pass,
// which is compiled once, lists a row's columns and maps each to its position in the row. A numeric
// pass, which is the only code that depends on the type and the semiring, then adds each product
// directly to the result. With AVX2, one_pass.h replaces both passes where it is applicable.
//
// Workspace: about 4 bytes for each column of C, and 4 for each entry of its longest row, or 36 if
// the type is i64. That of one_pass.h is additional.
// Preconditions: the type is f32, f64, i64, c64 or c128. Complex types require plus-times.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <type_traits>
#include <utility>

#include "kernels/common/general_semiring.h"
#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/bitmap_rank.h"
#include "kernels/spgemm/one_pass.h"
#include "kernels/spgemm/scaled_rows.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

// A shorter row of B is faster with scalar instructions.
constexpr int64_t kMinSimdRowLength = 6;

// The 32-bit byte offsets of a gather reach this many 16-byte sums.
constexpr int64_t kMaxGatheredSums = int64_t{1} << 28;

// Comparing the patterns of shorter rows costs more than it can save.
constexpr int64_t kMinComparedRowLength = 12;

// Clearing this many consecutive positions costs about as much as clearing a scattered one.
constexpr int64_t kMaxClearedColumnsPerProduct = 16;

// One row of C. Its entry in column j has the index positions[j] - base.
struct MappedRow {
  int64_t index;
  const uint32_t* positions;
  uint32_t base;
  int64_t count;
  uint32_t* columns;
  void* values;  // Of all rows, of which this one starts at `offset`.
  int64_t offset;
  void* exact_sums;
};

using NumericPass = void (*)(const SpGEMMArguments& args, const MappedRow& row);

template <typename S>
void SumProducts(const SpGEMMArguments& args, const MappedRow& row) {
  using Sum = typename S::Sum;
  Sum* const sums = static_cast<Sum*>(row.values) + row.offset;
  const uint32_t* const positions = row.positions;
  const size_t base = row.base;
  const bool can_gather = args.sort_rows && args.b.cols <= kMaxGatheredSums;
  for (int64_t i = 0, count = row.count; i < count; ++i) sums[i] = S::kIdentity;
  const auto accumulate = [=](ScaledRow<S> b) __attribute__((always_inline)) {
    if constexpr (kHasSimdAccumulate) {
      b.base = static_cast<uint32_t>(base);
      if (can_gather && b.count >= kMinSimdRowLength) {
        return AccumulateByPosition(b, positions, sums);
      }
    }
    ForEachUnrolled<kInOrder ? 4 : 2>(
        b.count, [&]<size_t... kIndex>(int64_t i, Indices<kIndex...>) {
          Sum* const targets[] = {sums + (positions[b.columns[i + kIndex]] - base)...};
          const Sum updated[] = {
              S::Add(*targets[kIndex], S::Multiply(b.factor, b.values[i + kIndex]))...};
          ((*targets[kIndex] = updated[kIndex]), ...);
        });
  };
  ForEachScaledRow<S>(args, args.a.offsets[row.index], args.a.offsets[row.index + 1], accumulate);
}

template <typename S>
void SumProductsExactly(const SpGEMMArguments& args, const MappedRow& row) {
  auto* const sums = static_cast<ExactSum<S>*>(row.exact_sums);
  for (int64_t i = 0; i < row.count; ++i) new (sums + i) ExactSum<S>();
  const int64_t* const b_values = GetValues<S>(args.b);
  for (int64_t i = args.a.offsets[row.index]; i < args.a.offsets[row.index + 1]; ++i) {
    const int64_t factor = GetValues<S>(args.a)[i];
    const int64_t* const offsets = args.b.offsets + args.a.columns[i];
    for (int64_t j = offsets[0], end = offsets[1]; j < end; ++j) {
      sums[row.positions[args.b.columns[j]] - row.base].AddProduct(factor, b_values[j]);
    }
  }
  for (int64_t i = 0; i < row.count; ++i) {
    static_cast<int64_t*>(row.values)[row.offset + i] = sums[i].ToInt64();
    if (!sums[i].fits_int64()) row.columns[i] |= kOverflowFlag;
  }
}

NumericPass SelectNumericPass(const SpGEMMArguments& args) {
  return DispatchGeneralSemiring(args.semiring, args.type, [&]<typename S>(S) -> NumericPass {
    if constexpr (std::is_integral_v<typename S::Sum>) {
      if (args.may_overflow) return SumProductsExactly<S>;
    }
    return SumProducts<S>;
  });
}

class GeneralAlgorithm {
 public:
  GeneralAlgorithm(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : args_(args),
        max_row_length_(std::min(args.b.cols, args.max_strip_products)),
        next_base_(allocator.AllocateArray<uint32_t>(1)),
        positions_(allocator.AllocateArray<uint32_t>(args.b.cols)),
        // TrySortColumns may read up to twice a short list.
        list_(allocator.AllocateArray<uint32_t>(max_row_length_ + 256)),
        exact_sums_(allocator.AllocateArray<ExactSum<PlusTimes<int64_t>>>(
            args.type == ValueType::kI64 ? max_row_length_ : 0)),
        ranker_(args.b.cols, allocator),
        one_pass_(args, allocator) {}

  void Initialize() const {
    *next_base_ = 1;
    one_pass_.Initialize();
    if (args_.b.cols <= kMaxClearedColumnsPerProduct * (args_.products + args_.a.nnz)) {
      return FillArray(positions_, args_.b.cols, 0U);
    }
    // Only the columns that have a product are ever read.
    for (int64_t i = 0; i < args_.a.nnz; ++i) {
      const int64_t* const offsets = args_.b.offsets + args_.a.columns[i];
      for (int64_t j = offsets[0]; j < offsets[1]; ++j) positions_[args_.b.columns[j]] = 0;
    }
  }

  void Multiply(RowRange rows, Output& output) const {
    if (one_pass_.IsApplicable()) return one_pass_.Multiply(rows, output);
    const NumericPass sum_products = SelectNumericPass(args_);
    MappedRow row{.positions = positions_, .values = output.values, .exact_sums = exact_sums_};
    for (row.index = rows.begin; row.index < rows.end; ++row.index) {
      const uint32_t* const previous_columns =
          std::exchange(row.columns, output.columns + output.size);
      if (row.index > rows.begin && !args_.may_overflow && RepeatsPreviousRow(row.index)) {
        __builtin_memcpy(row.columns, previous_columns, row.count * sizeof(uint32_t));
      } else {
        row.base = GetNextBase();
        row.count = ListColumns(row.index, row.base, row.columns);
        MapColumns(row.columns, row.count, row.base);
      }
      row.offset = output.size;
      if (row.count > 0) sum_products(args_, row);
      output.row_ends[row.index - rows.begin] = output.size += row.count;
    }
  }

  void Multiply(RowRange rows, const Csr& c, void* values) const {
    const NumericPass sum_products = SelectNumericPass(args_);
    MappedRow row{.positions = positions_, .values = values};
    for (row.index = rows.begin; row.index < rows.end; ++row.index) {
      row.offset = c.offsets[row.index];
      row.count = c.offsets[row.index + 1] - row.offset;
      row.base = GetNextBase();
      MapColumns(c.columns + row.offset, row.count, row.base);
      sum_products(args_, row);
    }
  }

 private:
  static bool HaveSameColumns(const uint32_t* x, int64_t x_count, const uint32_t* y,
                              int64_t y_count) {
    return x_count >= kMinComparedRowLength && x_count == y_count && AreColumnsEqual(x, y, x_count);
  }

  // Whether `row` of A has the pattern of the row before it, and therefore so has that row of C.
  bool RepeatsPreviousRow(int64_t row) const {
    const int64_t* const offsets = args_.a.offsets + row;
    return HaveSameColumns(args_.a.columns + offsets[0], offsets[1] - offsets[0],
                           args_.a.columns + offsets[-1], offsets[0] - offsets[-1]);
  }

  // Positions increase from row to row, so they need a reset only before they overflow 32 bits.
  uint32_t GetNextBase() const {
    if (*next_base_ + max_row_length_ > UINT32_MAX) [[unlikely]] {
      FillArray(positions_, args_.b.cols, 0U);
      *next_base_ = 1;
    }
    return *next_base_;
  }

  void MapColumns(const uint32_t* columns, int64_t count, uint32_t base) const {
    uint32_t* const positions = positions_;
    for (int64_t i = 0; i < count; ++i) positions[columns[i]] = base + static_cast<uint32_t>(i);
    *next_base_ = base + static_cast<uint32_t>(count);
  }

  // Writes the distinct columns of `row` of C, and returns their number. `base` must exceed every
  // position.
  int64_t ListColumns(int64_t row, uint32_t base, uint32_t* to) const {
    uint32_t* const positions = positions_;
    uint32_t* const list = args_.sort_rows ? list_ : to;
    uint32_t* list_end = list;
    ColumnList listed{list};
    const uint32_t* previous_columns = nullptr;
    int64_t previous_count = 0;
    for (int64_t i = args_.a.offsets[row], end = args_.a.offsets[row + 1]; i < end; ++i) {
      const int64_t* const offsets = args_.b.offsets + args_.a.columns[i];
      const uint32_t* const columns = args_.b.columns + offsets[0];
      const int64_t count = offsets[1] - offsets[0];
      if (count == 0 || HaveSameColumns(columns, count, std::exchange(previous_columns, columns),
                                        std::exchange(previous_count, count))) {
        continue;
      }
      listed.ExtendBounds(columns, count);
      ForEachUnrolled<4>(count, [&]<size_t... kIndex>(int64_t j, Indices<kIndex...>) {
        const uint32_t batch[] = {columns[j + kIndex]...};
        const uint32_t old_positions[] = {std::exchange(positions[batch[kIndex]], base)...};
        // Branchless append: always stores, and advances only for a new column.
        ((*list_end = batch[kIndex], list_end += old_positions[kIndex] != base ? 1 : 0), ...);
      });
    }
    listed.count = list_end - list;
    if (args_.sort_rows && listed.count > 0 && TrySortColumns(listed, to) == 0) {
      ranker_.SortColumns(listed, to);
    }
    return listed.count;
  }

  const SpGEMMArguments& args_;
  int64_t max_row_length_;
  uint32_t* next_base_;  // Exceeds every position.
  uint32_t* positions_;  // Indexed by column.
  uint32_t* list_;
  void* exact_sums_;
  ColumnRanker ranker_;
  OnePassAlgorithm one_pass_;
};

template <typename... Results>
void RunGeneralAlgorithm(const SpGEMMArguments& args, RowRange rows, std::byte* workspace,
                         Results... results) {
  AssertValidCall(args, rows, workspace);
  WorkspaceAllocator allocator(workspace);
  GeneralAlgorithm(args, allocator).Multiply(rows, results...);
}

}  // namespace

extern constinit const SpGEMMKernel kGeneral = {
    .policy = kGeneralPolicy,
    .summary = "a symbolic and a numeric pass over each row, for any value type and semiring",
    .requirements = 0,
    .workspace = &kUntypedWorkspaceOf<GeneralAlgorithm>,
    .multiply = RunGeneralAlgorithm,
    .multiply_numeric = RunGeneralAlgorithm,
    .should_clip = AlwaysClip,
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
