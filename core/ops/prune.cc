// Implements pruning as an in-place filter.
#include "core/ops/prune.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <type_traits>

#include "core/base/status.h"
#include "core/matrix/type_rules.h"
#include "kernels/array/loops.h"

namespace sparsewire {
namespace {

// Unlike FilterEntries(), has no loop over each row, whose exit is mispredicted if rows are short.
template <typename T, typename Predicate>
void FilterValues(MutableRowBlock& block, Predicate keep) {
  constexpr int64_t kChunkSize = 512;
  int64_t new_offsets[kChunkSize];  // For each entry of a chunk, the kept entries up to it.
  uint32_t* const columns = block.columns().data();
  T* const values = block.values<T>().data();
  const std::span<int64_t> row_ends = block.row_ends();
  auto row_end = std::ranges::upper_bound(row_ends, 0);
  int64_t kept_count = 0;
  for (int64_t first = 0; first < block.nnz(); first += kChunkSize) {
    const int64_t end = std::min(first + kChunkSize, block.nnz());
    for (int64_t i = first; i < end; ++i) {
      columns[kept_count] = columns[i];
      const T value = values[kept_count] = values[i];
      new_offsets[i - first] = kept_count += keep(value) ? 1 : 0;
    }
    for (; row_end != row_ends.end() && *row_end <= end; ++row_end) {
      *row_end = new_offsets[*row_end - 1 - first];
    }
  }
  block.entries.size = kept_count;
}

}  // namespace

double PruneOperator::GetMinMagnitude() const {
  // The entries of a pattern are the integer 1.
  if (IsIntegerType(result_type) || result_type == ValueType::kPattern) return std::ceil(threshold);
  if (GetRealType(result_type) == ValueType::kF64) return threshold;
  return std::max(static_cast<float>(threshold), std::numeric_limits<float>::denorm_min());
}

void PruneOperator::Apply(MutableRowBlock& block) const {
  const kernels::ArrayLoop has_no_zeros =
      kernels::GetArrayLoops(block.backend)
          .get_loop(kernels::ArrayFunction::kHasNoZeros, block.type);
  if (threshold == 0 && has_no_zeros(block.entries.values, nullptr, block.nnz(), nullptr)) return;
  WithType(block.type, [&]<typename T>(T) {
    if (threshold == 0) return FilterValues<T>(block, [](T value) { return value != T{0}; });
    const double minimum = GetMinMagnitude();
    if constexpr (std::is_integral_v<T>) {
      // Compared as integers, because double cannot represent every i64.
      const uint64_t limit = minimum < 0x1p64 ? static_cast<uint64_t>(minimum) : ~0ULL;
      FilterValues<T>(block, [limit](int64_t value) {
        return (value < 0 ? -static_cast<uint64_t>(value) : value) >= limit;
      });
    } else {
      FilterValues<T>(block, [minimum](T value) { return std::abs(value) >= minimum; });
    }
  });
}

absl::Status CheckPruning(double threshold, int64_t top_k, bool smallest, ValueType type) {
  RETURN_IF_ERROR(CheckNonNegative("top_k", top_k));
  RETURN_IF_ERROR(CheckNonNegative("threshold", threshold));
  if (smallest && top_k == 0) {
    return InvalidArgument("smallest (in Python, largest=False) requires top_k");
  }
  if (top_k > 0 && IsComplexType(type)) {
    return InvalidArgument("top_k requires ordered values, but the type is ", Name(type));
  }
  return absl::OkStatus();
}

}  // namespace sparsewire
