// Selects the value type in which the kernels of an SpGEMM multiply.
#pragma once

#include "absl/status/statusor.h"
#include "core/matrix/value_map.h"
#include "core/spgemm/result_spec.h"
#include "kernels/spgemm/kernel.h"

namespace sparsewire {

struct OperandMaps {
  OperandMaps(const SpGEMMOptions& options, bool has_third);

  ValueMap a;
  ValueMap b;
  ValueMap third;
  ValueMap addend;
};

// Whether the type must also suit any other values of the operands' types, as that of a plan must.
enum class ValueRange : bool { kActual, kAny };

// Returns the operand type, or f64 if i8 sums or f32 counts could become inexact in it. Other
// integers get i8 or f64, which have specialized kernels, if their magnitudes prove that every
// partial sum is exact there, and otherwise i64.
absl::StatusOr<ValueType> SelectComputeType(const Operands& transposed,
                                            const ResultSpec& result_spec,
                                            const SpGEMMOptions& options, ValueRange range,
                                            CancellationPoller& poller);

// Sets args.may_overflow from the values in `args`. If `b` is not null, it has the values of
// args.b, which are then scanned only once if it is a prepared matrix.
absl::Status DetectPossibleOverflow(kernels::SpGEMMArguments& args, CancellationPoller& poller,
                                    const CsrMatrix* b = nullptr);

}  // namespace sparsewire
