// The type in which an SpMM multiplies, and the checks that keep its integers exact.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "core/runtime/cancellation.h"
#include "core/spgemm/result_spec.h"
#include "core/spmm/epilogue.h"

namespace sparsewire::spmm {

// Returns the type to which A and X are converted.
ValueType SelectKernelType(const CsrMatrix& a, const ResultSpec& result_spec,
                           const SpMMLayoutOptions& options);

// Bounds the sums of an A with an i64 result, which must be exact for every X.
class SumBound {
 public:
  // `a` has the type of SelectKernelType().
  static absl::StatusOr<SumBound> Create(const CsrMatrix& a, Semiring semiring,
                                         CancellationPoller& poller);

  // Returns whether sums with this `x` may overflow i64, so that the kernel must check each one.
  // Returns OUT_OF_RANGE if `x` is f64 and a result may be inexact. `epilogue` may be null.
  absl::StatusOr<bool> NeedsCheckedSums(Values x, const DenseEpilogue* epilogue,
                                        const Context& context) const;

 private:
  Semiring semiring_ = Semiring::kPlusTimes;
  double a_magnitude_ = 0;
  int64_t max_row_length_ = 0;
};

// Returns OUT_OF_RANGE for the overflow at `index` of the kernel's sums. Row i of `y` is row
// y_order[i] of those sums, unless `y_order` is empty.
absl::Status MakeSumOverflowError(int64_t index, const DenseShape& y,
                                  std::span<const uint32_t> y_order);

// Converts the kernel's `sums` to the result `y`. Returns OUT_OF_RANGE if its type cannot represent
// one exactly, except that an f32 count is rounded if an epilogue has scaled it or added to it.
absl::Status ConvertResult(Values sums, Semiring semiring, bool has_epilogue,
                           const MutableDenseView& y, const Context& context);

// Fills `y` with the identity of the semiring's add operator.
void FillWithIdentity(Semiring semiring, MutableValues y);

}  // namespace sparsewire::spmm
