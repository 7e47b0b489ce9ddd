// Implements ProductIndexMapBuilder in two passes over the terms: one counts them, and one stores
// them.
#include "core/spgemm/product_index_map.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>
#include <span>
#include <utility>

#include "core/base/status.h"

namespace sparsewire {
namespace {

using kernels::ProductIndexMap;

// Entries are sorted by term count within chunks, so that the values of A and B stay in the cache
// across a chunk's runs. Entries with more than kMaxSortedTermCount terms are too rare to fill a
// slice, so they share one bucket.
constexpr int64_t kChunkEntries = 1024;
constexpr uint32_t kMaxSortedTermCount = 255;

// If a row of B is this many times as long as the masked row of C, a binary search for each column
// of C is faster than a scan. Without it, a hub row of B would take quadratic time.
constexpr int64_t kMinSearchLengthRatio = 32;

}  // namespace

int64_t OwnedProductIndexMap::bytes() const {
  return 4 * terms.size() + 2 * targets.size() +
         static_cast<int64_t>(sizeof(*this) + runs.size() * sizeof(ProductIndexMap::Run));
}

int64_t ProductIndexMapBuilder::GetWorkingBytes(int64_t cols, int64_t max_block_nnz) {
  // In the worst case each run has one entry, and a growing vector uses three times its size.
  return 4 * cols + (8 + 3 * int64_t{sizeof(ProductIndexMap::Run)}) * max_block_nnz;
}

ProductIndexMapBuilder::ProductIndexMapBuilder(const kernels::SpGEMMArguments& args,
                                               const kernels::Csr& c, int64_t max_block_nnz,
                                               const Context& context)
    : args_(args),
      c_(c),
      poller_(context),
      entry_by_column_(c.cols),
      targets_(max_block_nnz),
      positions_(max_block_nnz),
      slice_widths_(max_block_nnz) {
  std::ranges::fill(entry_by_column_, 0);
}

// Calls `visit(entry index in the block, index in A, index in B)` for each term, in the order of
// A's entries.
template <typename Visit>
absl::Status ProductIndexMapBuilder::ForEachTerm(const Visit& visit) {
  const kernels::Csr a = args_.a;
  const kernels::Csr b = args_.b;
  uint32_t* const entry_by_column = entry_by_column_.data();
  uint32_t entries = 0;
  for (int64_t row = rows_.begin; row < rows_.end; ++row) {
    const std::span columns(c_.columns + c_.offsets[row], c_.columns + c_.offsets[row + 1]);
    if (columns.empty()) continue;
    for (const uint32_t column : columns) entry_by_column[column] = ++entries;
    for (int64_t i = a.offsets[row]; i < a.offsets[row + 1]; ++i) {
      const int64_t begin = b.offsets[a.columns[i]];
      const int64_t end = b.offsets[a.columns[i] + 1];
      if (end - begin < kMinSearchLengthRatio * std::ssize(columns)) {
        for (int64_t j = begin; j < end; ++j) {
          const uint32_t entry = entry_by_column[b.columns[j]];
          if (entry != 0) visit(entry - 1, i, j);
        }
      } else {
        const uint32_t* match = b.columns + begin;
        for (const uint32_t column : columns) {
          match = std::lower_bound(match, b.columns + end, column);
          if (match == b.columns + end) break;
          if (*match == column) visit(entry_by_column[column] - 1, i, match - b.columns);
        }
      }
      RETURN_IF_ERROR(
          poller_.AddWork(1 + std::min(end - begin, kMinSearchLengthRatio * std::ssize(columns))));
    }
    for (const uint32_t column : columns) entry_by_column[column] = 0;
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> ProductIndexMapBuilder::ComputeLayout(kernels::RowRange rows) {
  rows_ = rows;
  block_nnz_ = c_.offsets[rows.end] - c_.offsets[rows.begin];
  word_count_ = 0;
  runs_.clear();
  chunks_.clear();
  const std::span counts(positions_.data(), block_nnz_);
  std::ranges::fill(counts, 0);
  RETURN_IF_ERROR(ForEachTerm([counts](uint32_t entry, int64_t, int64_t) { ++counts[entry]; }));
  for (int64_t begin = 0; begin < block_nnz_; begin += kChunkEntries) {
    ComputeChunkLayout(begin, std::min(begin + kChunkEntries, block_nnz_));
    RETURN_IF_ERROR(poller_.AddWork(kChunkEntries));
  }
  return 4 * int64_t{word_count_} + 2 * block_nnz_ +
         std::ssize(runs_) * int64_t{sizeof(ProductIndexMap::Run)};
}

absl::StatusOr<OwnedProductIndexMap> ProductIndexMapBuilder::BuildMap() {
  OwnedProductIndexMap map{runs_, Buffer<uint32_t>(word_count_), Buffer<uint16_t>(block_nnz_)};
  std::copy_n(targets_.data(), block_nnz_, map.targets.data());
  RETURN_IF_ERROR(ForEachTerm([&](uint32_t entry, int64_t a_entry, int64_t b_entry) {
    const ProductIndexMap::Run& chunk = chunks_[entry / kChunkEntries];
    const auto a = static_cast<uint32_t>(a_entry - chunk.a_base);
    const auto b = static_cast<uint32_t>(b_entry - chunk.b_base);
    const auto append = [&](uint32_t word) {
      map.terms[std::exchange(positions_[entry], positions_[entry] + slice_widths_[entry])] = word;
    };
    if (chunk.a_bits > 0) return append(b << chunk.a_bits | a);
    append(a);
    append(b);
  }));
  return map;
}

ProductIndexMap::Run ProductIndexMapBuilder::ComputeIndexRanges(int64_t begin, int64_t end) const {
  const auto find_row = [&](int64_t entry) {
    const int64_t* first = c_.offsets + rows_.begin;
    return std::upper_bound(first, c_.offsets + rows_.end, *first + entry) - c_.offsets - 1;
  };
  const kernels::Csr& a = args_.a;
  const int64_t first_row = find_row(begin);
  const int64_t last_row = find_row(end - 1);
  const int64_t a_begin = a.offsets[first_row];
  const int64_t a_end = a.offsets[last_row + 1];
  // Rows are sorted, so only their first and last columns are read. A long row spans many chunks,
  // and scanning it for each one would take quadratic time.
  uint32_t min_k = std::numeric_limits<uint32_t>::max();
  uint32_t max_k = 0;
  for (int64_t row = first_row; row <= last_row; ++row) {
    if (a.offsets[row] == a.offsets[row + 1]) continue;
    min_k = std::min(min_k, a.columns[a.offsets[row]]);
    max_k = std::max(max_k, a.columns[a.offsets[row + 1] - 1]);
  }
  const int64_t b_begin = args_.b.offsets[min_k];
  const auto get_bit_width = [](int64_t count) {
    return static_cast<uint16_t>(std::bit_width(static_cast<uint64_t>(count)));
  };
  const bool fits_one_word =
      get_bit_width(a_end - a_begin) + get_bit_width(args_.b.offsets[max_k + 1] - b_begin) <= 32;
  return {.a_base = static_cast<uint32_t>(a_begin),
          .b_base = static_cast<uint32_t>(b_begin),
          .c_base = static_cast<uint32_t>(begin),
          .a_bits = fits_one_word ? get_bit_width(a_end - a_begin) : uint16_t{0}};
}

// Counting-sorts the entries in [begin, end) by term count, and assigns them to runs and slices.
void ProductIndexMapBuilder::ComputeChunkLayout(int64_t begin, int64_t end) {
  const std::span counts(positions_.data() + begin, end - begin);
  const std::span targets(targets_.data() + begin, end - begin);
  std::array<uint32_t, kMaxSortedTermCount + 1> starts{};
  for (const uint32_t count : counts) ++starts[std::min(count, kMaxSortedTermCount)];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
  for (size_t i = 0; i < counts.size(); ++i) {
    targets[starts[std::min(counts[i], kMaxSortedTermCount)]++] = static_cast<uint16_t>(i);
  }
  ProductIndexMap::Run run = chunks_.emplace_back(ComputeIndexRanges(begin, end));
  for (auto next = targets.begin(); next != targets.end();) {
    run.terms = counts[*next];
    const auto last = std::find_if(next, targets.end(),
                                   [&](uint16_t target) { return counts[target] != run.terms; });
    run.entries = static_cast<uint16_t>(last - next);
    runs_.push_back(run);
    while (next != last) {
      const uint8_t width = last - next >= ProductIndexMap::kSlice ? ProductIndexMap::kSlice
                            : last - next >= ProductIndexMap::kThinSlice
                                ? ProductIndexMap::kThinSlice
                                : 1;
      for (uint32_t lane = 0; lane < width; ++lane, ++next) {
        positions_[begin + *next] = word_count_ + lane;
        slice_widths_[begin + *next] = width;
      }
      word_count_ += width * run.terms * (run.a_bits > 0 ? 1 : 2);
    }
  }
}

}  // namespace sparsewire
