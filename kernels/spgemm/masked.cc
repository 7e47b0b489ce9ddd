// The `masked` and `inner` policies: masked SpGEMM, C⟨M⟩ = A·B, for a structural mask M that is not
// complemented. The rows of M give the columns of C in order, so nothing is sorted.
//
// `masked` is Gustavson's algorithm with a masked sparse accumulator (MSA): it marks the columns of
// a row of M in a dense array, and scans rows of B for marked columns. If all values are 1, it
// counts every product instead, which is faster than testing the mark.
// `inner` is the inner-product algorithm: it scatters a row of A into a dense array, and scans
// column j of B for each entry M(i,j).
// Both search a much longer row or column of B instead of scanning it; see indexed_rows.h.
//
// Workspace: 6 bytes and a sum for each column of B (`masked`); 1 byte and a value for each row of
// B (`inner`).
// Preconditions: args.mask is set, and has the shape of C. `inner` also requires args.b_transposed.
#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>
#include <utility>

#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/entry_points.h"
#include "kernels/spgemm/indexed_rows.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

ColumnSpan GetRowColumns(const Csr& matrix, int64_t row) {
  return {matrix.columns + matrix.offsets[row], matrix.columns + matrix.offsets[row + 1]};
}

template <typename S>
class MaskedGustavson {
 public:
  using Sum = typename S::Sum;

  MaskedGustavson(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : args_(args),
        marks_(allocator.AllocateArray<uint8_t>(args.b.cols)),
        has_product_(allocator.AllocateArray<uint8_t>(args.b.cols)),
        sums_(allocator.AllocateArray<Sum>(args.b.cols)),
        counts_(allocator.AllocateArray<uint32_t>(args.b.cols)) {}

  void Initialize() {
    if (args_.only_ones) return;
    FillArray(marks_, args_.b.cols, uint8_t{0});
    FillArray(has_product_, args_.b.cols, uint8_t{0});
    FillArray(sums_, args_.b.cols, S::kIdentity);
  }

  void Multiply(RowRange rows, Output& output) const {
    assert(args_.mask.rows == args_.a.rows && args_.mask.cols == args_.b.cols);
    assert(S::kIsArithmetic || !args_.only_ones);
    if constexpr (S::kIsArithmetic) {
      if (args_.only_ones) return CountRows(rows, output);
    }
    AccumulateRows(rows, output);
  }

 private:
  // Calls `append_row(mask_columns, a_begin, a_end, output)` for each row with a nonempty mask row,
  // where [a_begin, a_end) are its entries of A. Writes the end offsets of all rows.
  template <typename AppendRow>
  [[gnu::always_inline]] void ForEachRow(RowRange rows, Output& output,
                                         const AppendRow& append_row) const {
    const Csr mask = args_.mask;
    const int64_t* const a_offsets = args_.a.offsets;
    Output to = output;  // A local copy stays in registers.
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const ColumnSpan mask_columns = GetRowColumns(mask, row);
      if (!mask_columns.empty()) append_row(mask_columns, a_offsets[row], a_offsets[row + 1], to);
      to.row_ends[row - rows.begin] = to.size;
    }
    output.size = to.size;
  }

  [[gnu::noinline, gnu::flatten]] void AccumulateRows(RowRange rows, Output& output) const {
    const IndexedRows b_rows(args_.a, args_.b, rows, sizeof(typename S::Operand));
    uint8_t* const marks = marks_;
    uint8_t* const has_product = has_product_;
    Sum* const sums = sums_;
    const auto add_product = [=, a = GetValues<S>(args_.a), b = GetValues<S>(args_.b),
                              b_columns = args_.b.columns](int64_t a_entry, int64_t b_entry) {
      const uint32_t column = b_columns[b_entry];
      sums[column] = S::Add(sums[column], S::Multiply(a[a_entry], b[b_entry]));
      has_product[column] = 1;
    };
    const auto append_row = [&](ColumnSpan mask_columns, int64_t begin, int64_t end, Output& to) {
#pragma GCC unroll 1
      for (const uint32_t column : mask_columns) {
        marks[column] = 1;
        if (!kInOrder) PrefetchLine(sums + column);
      }
      if (!b_rows.ForEachMatch(mask_columns, marks, begin, end, add_product)) {
#pragma GCC unroll 1
        for (const uint32_t column : mask_columns) marks[column] = 0;
        return;
      }
#pragma GCC unroll 1
      for (const uint32_t column : mask_columns) {
        to.columns[to.size] = column;
        GetValues<S>(to)[to.size] = std::exchange(sums[column], S::kIdentity);
        to.size += std::exchange(has_product[column], 0);
        marks[column] = 0;
      }
    };
    ForEachRow(rows, output, append_row);
  }

  [[gnu::noinline, gnu::flatten]] void CountRows(RowRange rows, Output& output) const {
    const IndexedRows b_rows(args_.a, args_.b, rows, /*value_bytes=*/0);
    const uint32_t* const b_columns = args_.b.columns;
    const auto append_row = [&, byte_counts = marks_, word_counts = counts_](
                                ColumnSpan mask_columns, int64_t begin, int64_t end, Output& to) {
      // Only the counts of mask_columns are cleared and read. The others hold arbitrary values.
      const auto count_into = [&](auto* counts) {
#pragma GCC unroll 1
        for (const uint32_t column : mask_columns) counts[column] = 0;
        b_rows.ForEachSegment(mask_columns, begin, end,
                              [=](int64_t, int64_t first, int64_t count, auto may_overread) {
                                CountColumns<may_overread>(b_columns + first, count, counts);
                              });
#pragma GCC unroll 1
        for (const uint32_t column : mask_columns) {
          const uint32_t count = counts[column];
          to.columns[to.size] = column;
          GetValues<S>(to)[to.size] = static_cast<Sum>(count);
          to.size += count != 0 ? 1 : 0;
        }
      };
      // No count exceeds the length of A's row, and 8-bit counts cause fewer cache misses.
      end - begin <= UINT8_MAX ? count_into(byte_counts) : count_into(word_counts);
    };
    ForEachRow(rows, output, append_row);
  }

  // The arrays are indexed by column of C.
  const SpGEMMArguments& args_;
  uint8_t* marks_;  // 1 for the columns of the mask's row. CountRows stores 8-bit counts here.
  uint8_t* has_product_;
  Sum* sums_;
  uint32_t* counts_;
};

template <typename S>
class InnerProducts {
 public:
  InnerProducts(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : args_(args),
        marks_(allocator.AllocateArray<uint8_t>(args.a.cols)),
        a_values_(allocator.AllocateArray<typename S::Operand>(args.a.cols)) {}

  void Initialize() { FillArray(marks_, args_.a.cols, uint8_t{0}); }

  [[gnu::noinline, gnu::flatten]] void Multiply(RowRange rows, Output& output) const {
    const Csr a = args_.a;
    const Csr b_transposed = args_.b_transposed;
    const Csr mask = args_.mask;
    assert(mask.rows == a.rows && mask.cols == b_transposed.rows && b_transposed.cols == a.cols);
    const IndexedRows b_columns(mask, b_transposed, rows, sizeof(typename S::Operand));
    uint8_t* const marks = marks_;
    typename S::Operand* const a_values = a_values_;
    Output to = output;  // A local copy stays in registers.
    int64_t current_mask_entry = -1;
    typename S::Sum sum{};
    const auto add_product = [&](int64_t mask_entry, int64_t b_entry) {
      if (mask_entry != current_mask_entry) {
        current_mask_entry = mask_entry;
        to.columns[to.size++] = mask.columns[mask_entry];
        sum = S::kIdentity;
      }
      sum = S::Add(sum, S::Multiply(a_values[b_transposed.columns[b_entry]],
                                    GetValues<S>(b_transposed)[b_entry]));
      GetValues<S>(to)[to.size - 1] = sum;
    };
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t begin = a.offsets[row];
      const int64_t end = a.offsets[row + 1];
      if (begin < end && mask.offsets[row] < mask.offsets[row + 1]) {
#pragma GCC unroll 1
        for (int64_t i = begin; i < end; ++i) {
          a_values[a.columns[i]] = GetValues<S>(a)[i];
          marks[a.columns[i]] = 1;
        }
        b_columns.ForEachMatch({a.columns + begin, a.columns + end}, marks, mask.offsets[row],
                               mask.offsets[row + 1], add_product);
#pragma GCC unroll 1
        for (int64_t i = begin; i < end; ++i) marks[a.columns[i]] = 0;
      }
      to.row_ends[row - rows.begin] = to.size;
    }
    output.size = to.size;
  }

 private:
  // The arrays hold the current row of A in dense form.
  const SpGEMMArguments& args_;
  uint8_t* marks_;
  typename S::Operand* a_values_;
};

// The products whose entry of C is in the mask. The factor 2 reflects that masks tend to select the
// entries with the most products.
double EstimateMaskedProductCount(const Statistics& statistics) {
  return (statistics.products - statistics.skipped_products) *
         std::min(1.0, 2 * statistics.mask_entries / statistics.outputs);
}

constexpr std::array kMaskedCostTerms = {"scanned_products", "entries", "mask_entries", "rows",
                                         "matches"};

CostFeatures EstimateMaskedFeatures(const Statistics& statistics, const SpGEMMArguments& args) {
  // The cost of counting relative to scanning. Counting also has no matches to accumulate.
  constexpr double kRelativeCountCost = 0.7;
  const double scanned = statistics.products - statistics.skipped_products;
  if (args.only_ones) {
    return {kRelativeCountCost * scanned, kRelativeCountCost * statistics.entries,
            statistics.mask_entries, statistics.rows};
  }
  return {scanned, statistics.entries, statistics.mask_entries, statistics.rows,
          EstimateMaskedProductCount(statistics)};
}

constexpr std::array kInnerCostTerms = {"scanned_products", "mask_entries", "entries", "rows",
                                        "matches"};

CostFeatures EstimateInnerFeatures(const Statistics& statistics, const SpGEMMArguments& /*args*/) {
  return {statistics.inner_products, statistics.mask_entries, statistics.entries, statistics.rows,
          EstimateMaskedProductCount(statistics)};
}

}  // namespace

int64_t CountSkippedProducts(const SpGEMMArguments& args, RowRange rows) {
  assert(args.mask.offsets != nullptr);
  // Ignores strips with at most this many products for each entry of A. Their time is linear in
  // nnz(A) with any kernel, and in the other strips this pass adds little to the multiplication.
  constexpr int64_t kMaxIgnoredProductsPerEntry = 128;
  const int64_t* const a_offsets = args.a.offsets;
  int64_t skipped = 0;
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t strip = row / kStripRows;
    const int64_t end = std::min((strip + 1) * kStripRows, rows.end);
    const int64_t entries = a_offsets[end] - a_offsets[row];
    if (args.strip_products[strip] <= kMaxIgnoredProductsPerEntry * entries) row = end;
    for (; row < end; ++row) {
      const int64_t mask_length = args.mask.offsets[row + 1] - args.mask.offsets[row];
      for (const size_t k : GetRowColumns(args.a, row)) {
        const int64_t length = args.b.offsets[k + 1] - args.b.offsets[k];
        if (IndexedRows::ShouldSearch(length, mask_length)) {
          skipped += length - IndexedRows::kSearchCost * mask_length;
        }
      }
    }
  }
  return skipped;
}

extern constinit const SpGEMMKernel kMasked = {
    .policy = "masked",
    .summary = "masked accumulator: scans rows of B for the columns in the mask",
    .requirements = kMask,
    .workspace = &kWorkspaceOf<MaskedGustavson>,
    .estimate_cost_features = EstimateMaskedFeatures,
    .cost_terms = kMaskedCostTerms,
    .multiply = RunAlgorithm<MaskedGustavson>,
};

extern constinit const SpGEMMKernel kInner = {
    .policy = "inner",
    .summary = "an inner product for each entry of a sparse mask",
    .requirements = kMask | kTransposedB,
    .workspace = &kWorkspaceOf<InnerProducts>,
    .estimate_cost_features = EstimateInnerFeatures,
    .cost_terms = kInnerCostTerms,
    .multiply = RunAlgorithm<InnerProducts>,
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
