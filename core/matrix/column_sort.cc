// Implements ColumnSorter: a rank sort for short inputs, and a radix sort for long ones.
#include "core/matrix/column_sort.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "core/base/status.h"

namespace sparsewire {
namespace {

// With 256 buckets, the cursors and the cache lines that they point to fit in the L1 cache.
constexpr int kDigitBits = 8;

// Up to this many entries, a rank sort (counting the smaller keys) is fastest, because it has no
// data-dependent branches.
constexpr int64_t kMaxRankSortEntries = 32;

}  // namespace

absl::Status ColumnSorter::Sort(std::span<const int32_t> columns,
                                std::span<const int32_t> extra_columns,
                                CancellationPoller& poller) {
  const int64_t count = std::ssize(columns) + std::ssize(extra_columns);
  if (count > kMaxEntries) {
    return InvalidArgument("cannot sort ", count, " entries by column: the maximum is ",
                           kMaxEntries);
  }
  if (keys_.size() < count) {
    keys_.resize(count);
    scratch_.resize(count);
  }
  const auto column_at = [&](size_t i) {
    return i < columns.size() ? columns[i] : extra_columns[i - columns.size()];
  };
  uint64_t varying_bits = 0;  // The bits in which some column differs from the first.
  RETURN_IF_ERROR(poller.ForEach(count, [&, keys = keys_.data()](int64_t i) {
    keys[i] = static_cast<uint64_t>(column_at(i)) << kPositionBits | i;
    varying_bits |= keys[i] ^ keys[0];
  }));
  if (count <= kMaxRankSortEntries) {
    const std::span keys(keys_.data(), count);
    for (const uint64_t key : keys) {
      scratch_[std::ranges::count_if(keys, [=](uint64_t other) { return other < key; })] = key;
    }
    std::swap(keys_, scratch_);
    return absl::OkStatus();
  }
  for (int shift = kPositionBits; shift < 64 && varying_bits >> shift != 0; shift += kDigitBits) {
    RETURN_IF_ERROR(SortByDigit(count, shift, poller));
  }
  return absl::OkStatus();
}

absl::Status ColumnSorter::SortByDigit(int64_t count, int shift, CancellationPoller& poller) {
  std::array<int64_t, 1 << kDigitBits> cursors{};
  const uint64_t* const from = keys_.data();
  uint64_t* const to = scratch_.data();
  const auto get_cursor = [&](int64_t i) -> int64_t& {
    return cursors[(from[i] >> shift) % cursors.size()];
  };
  RETURN_IF_ERROR(poller.ForEach(count, [&](int64_t i) { ++get_cursor(i); }));
  std::exclusive_scan(cursors.begin(), cursors.end(), cursors.begin(), int64_t{0});
  RETURN_IF_ERROR(poller.ForEach(count, [&](int64_t i) { to[get_cursor(i)++] = from[i]; }));
  std::swap(keys_, scratch_);
  return absl::OkStatus();
}

}  // namespace sparsewire
