// The `adaptive`, `indexed`, `contiguous` and `tiled` policies: Gustavson's row-wise algorithm with
// the sparse accumulator of sparse_accumulator.h.
//
// Workspace: one sum and about 4 bits for each column of C, or of a tile.
// Preconditions: b.cols ≤ kMaxNarrowColumns. `tiled` also requires tile_width > 0.
#include <algorithm>
#include <cassert>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "kernels/spgemm/accumulator_costs.h"
#include "kernels/spgemm/algorithm.h"
#include "kernels/spgemm/scaled_rows.h"
#include "kernels/spgemm/sparse_accumulator.h"

namespace sparsewire::kernels::SPARSEWIRE_ISA {

namespace {

// Gustavson's algorithm with an accumulator as wide as C.
template <typename Policy>
struct FullWidth {
  template <typename S>
  class Algorithm : public SparseAccumulator<S> {
   public:
    Algorithm(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
        : SparseAccumulator<S>(args.b.cols, args, allocator), args_(args) {}

    [[gnu::noinline]] void Multiply(RowRange rows, Output& output) const {
      const bool has_threshold = S::kIsArithmetic && args_.threshold > 0;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        const int64_t* const offsets = args_.a.offsets + row;
        if (offsets[0] < offsets[1]) PrefetchLaterRows<S>(args_.a, offsets);
        const auto for_each_row = [&](const auto& accumulate) __attribute__((always_inline)) {
          ForEachScaledRow<S>(args_, offsets[0], offsets[1], accumulate);
        };
        if (!has_threshold || !TryScannedRow(row, output)) [[likely]] {
          this->template ComputeRow<Policy>(0, for_each_row, output);
        }
        output.row_ends[row - rows.begin] = output.size;
      }
    }

    // The numeric phase: the pattern `c` replaces the column list.
    [[gnu::noinline]] void Multiply(RowRange rows, const Csr& c, void* values) const {
      typename S::Sum* const sums = this->sums_;
      for (int64_t row = rows.begin; row < rows.end; ++row) {
        ForEachScaledRow<S>(
            args_, args_.a.offsets[row], args_.a.offsets[row + 1],
            [=](ScaledRow<S> b_row) { AccumulateSegment<Policy, false>(b_row, sums, nullptr); });
        const int64_t begin = c.offsets[row];
        GatherAndReset(sums, c.columns + begin, c.offsets[row + 1] - begin, S::kIdentity,
                       static_cast<typename S::Sum*>(values) + begin);
      }
    }

   private:
    // Scanning this many sums for a threshold costs about as much as listing one product.
    static constexpr int64_t kMaxScannedSumsPerProduct = 16;

    // Selects the threshold of `row`, and computes the row if scanning is faster than listing.
    [[gnu::noinline]] bool TryScannedRow(int64_t row, Output& output) const {
      this->SelectThreshold(args_, row);
      if (this->IsThresholdWeak() ||
          args_.strip_products[row / kStripRows] * kMaxScannedSumsPerProduct <
              kStripRows * args_.b.cols) {
        return false;
      }
      const auto for_each_row = [&](const auto& accumulate) __attribute__((always_inline)) {
        ForEachScaledRow<S>(args_, args_.a.offsets[row], args_.a.offsets[row + 1], accumulate);
      };
      if constexpr (S::kIsArithmetic) {
        this->template ComputeScannedRow<Policy>(for_each_row, output);
      }
      return true;
    }

    const SpGEMMArguments& args_;
  };
};

// Gustavson's algorithm on one column tile at a time. It keeps the unprocessed suffix of each row
// of B, and starts each tile at the smallest remaining column, so it never visits an empty tile.
template <typename S>
class Tiled : public SparseAccumulator<S> {
 public:
  Tiled(const SpGEMMArguments& args, WorkspaceAllocator& allocator)
      : SparseAccumulator<S>(std::min(args.tile_width, args.b.cols), args, allocator),
        args_(args),
        suffixes_(allocator.AllocateArray<ScaledRow<S>>(args.max_strip_entries)) {}

  void Multiply(RowRange rows, Output& output) const {
    assert(args_.tile_width > 0);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      ScaledRow<S>* suffixes_end = suffixes_;
      uint32_t next_base = ~0U;
      const auto append_suffix = [&](const ScaledRow<S>& suffix) {
        next_base = std::min(next_base, suffix.columns[0]);
        *suffixes_end++ = suffix;
      };
      ForEachScaledRow<S>(args_, args_.a.offsets[row], args_.a.offsets[row + 1], append_suffix);
      this->SelectThreshold(args_, row);
      while (suffixes_end != suffixes_) {
        const uint32_t base = std::exchange(next_base, ~0U);
        const auto for_each_row = [&](const auto& accumulate) __attribute__((always_inline)) {
          // Rewrites the array in place with the suffixes that remain after this tile.
          const ScaledRow<S>* next = suffixes_;
          for (const ScaledRow<S>* end = std::exchange(suffixes_end, suffixes_); next != end;
               ++next) {
            ScaledRow<S> suffix = *next;
            suffix.base = base;
            const int64_t count = CountEntriesInTile(suffix);
            if (count > 0) accumulate(suffix.TakeFirst(count));
            if (count < suffix.count) append_suffix(suffix.DropFirst(count));
          }
        };
        this->template ComputeRow<AdaptivePolicy>(base, for_each_row, output);
      }
      output.row_ends[row - rows.begin] = output.size;
    }
  }

 private:
  int64_t CountEntriesInTile(const ScaledRow<S>& row) const {
    const auto is_in_tile = [&](int64_t i) { return row.columns[i] - row.base < this->width_; };
    if (is_in_tile(row.count - 1)) return row.count;
    // A strided search first, so that not every column is read twice.
    constexpr int64_t kStride = 8;
    int64_t count = 0;
    while (count + kStride < row.count && is_in_tile(count + kStride)) count += kStride;
    while (is_in_tile(count)) ++count;
    return count;
  }

  const SpGEMMArguments& args_;
  ScaledRow<S>* suffixes_;
};

CostFeatures EstimateFullWidthFeatures(const Statistics& statistics, const SpGEMMArguments& args) {
  return EstimateAccumulatorFeatures(statistics, args, args.b.cols, 1);
}

CostFeatures EstimateTiledFeatures(const Statistics& statistics, const SpGEMMArguments& args) {
  const double tiles_in_span = 1 + statistics.span / static_cast<double>(args.tile_width);
  const double max_nonempty_tiles = statistics.strip_words / statistics.rows + 1;
  return EstimateAccumulatorFeatures(statistics, args, std::min(args.tile_width, args.b.cols),
                                     std::min(tiles_in_span, max_nonempty_tiles));
}

template <typename Policy>
constexpr SpGEMMKernel MakeFullWidthKernel(const char* policy, const char* summary) {
  // Without SIMD accumulation the policies are equivalent, so they share one instantiation.
  using Instance = FullWidth<std::conditional_t<kHasSimdAccumulate, Policy, AdaptivePolicy>>;
  return {.policy = policy,
          .summary = summary,
          .requirements = kNarrowB,
          .workspace = &kWorkspaceOf<FullWidth<AdaptivePolicy>::Algorithm>,
          .estimate_cost_features = EstimateFullWidthFeatures,
          .cost_terms = kAccumulatorCostTerms,
          .multiply = RunAlgorithm<Instance::template Algorithm>,
          .multiply_numeric = RunAlgorithm<Instance::template Algorithm>,
          .should_clip = AlwaysClip};
}

}  // namespace

extern constinit const SpGEMMKernel kIndexed = MakeFullWidthKernel<IndexedPolicy>(
    "indexed", "dense accumulator; unit stride on column runs, gather and scatter elsewhere");

extern constinit const SpGEMMKernel kContiguous = MakeFullWidthKernel<ContiguousPolicy>(
    "contiguous", "dense accumulator; unit stride on column runs, scalar code elsewhere");

extern constinit const SpGEMMKernel kAdaptive = MakeFullWidthKernel<AdaptivePolicy>(
    "adaptive", "dense accumulator; gather and scatter only for 5 or more irregular columns");

extern constinit const SpGEMMKernel kTiled = {
    .policy = "tiled",
    .summary = "dense accumulator for one cache-sized column tile at a time",
    .requirements = kNarrowB,
    .workspace = &kWorkspaceOf<Tiled>,
    .estimate_cost_features = EstimateTiledFeatures,
    .cost_terms = kAccumulatorCostTerms,
    .multiply = RunAlgorithm<Tiled>,
    .should_clip = AlwaysClip,
};

}  // namespace sparsewire::kernels::SPARSEWIRE_ISA
