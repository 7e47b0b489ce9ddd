// Implements GenerateVectors and TimeSpMM.
#include <cstdint>
#include <type_traits>

#include "core/base/status.h"
#include "core/runtime/cancellation.h"
#include "core/runtime/memory.h"
#include "sparsewire/measurement.h"

namespace sparsewire {

absl::StatusOr<DenseMatrix> GenerateVectors(const DenseShape& shape, const Context& context) {
  RETURN_IF_ERROR(CheckShape(shape, "X"));
  ASSIGN_OR_RETURN(DenseMatrix x,
                   CatchBadAlloc([&] { return absl::StatusOr<DenseMatrix>(DenseMatrix(shape)); }));
  CancellationPoller poller(context);
  RETURN_IF_ERROR(WithType(shape.type, [&]<typename T>(T) {
    T* value = x.values.mutable_view().as<T>().data();
    for (int64_t row = 0; row < shape.rows; ++row) {
      for (int64_t col = 0; col < shape.cols; ++col) {
        *value++ = static_cast<RealOf<T>>(std::is_same_v<T, Boolean> ? 1 : 1 + (row + col) % 4);
      }
      RETURN_IF_ERROR(poller.AddWork(shape.cols + 1));
    }
    return absl::OkStatus();
  }));
  return x;
}

absl::StatusOr<SpMMReport> TimeSpMM(const SpMMPlan& plan, const SpMMRunOptions& options,
                                    const Context& context) {
  ASSIGN_OR_RETURN(const DenseShape y_shape, plan.GetResultShape(options));
  RETURN_IF_ERROR(ReserveMemory(context, plan.operand_shape().bytes() + y_shape.bytes()));
  return CatchBadAlloc([&]() -> absl::StatusOr<SpMMReport> {
    ASSIGN_OR_RETURN(const DenseMatrix x, GenerateVectors(plan.operand_shape(), context));
    DenseMatrix y(y_shape);
    Context warm_up_context = WithFixedProgress(context, 0);
    warm_up_context.counters = nullptr;
    warm_up_context.sampler = nullptr;
    RETURN_IF_ERROR(plan.Multiply(x.view(), y.mutable_view(), options, warm_up_context).status());
    return plan.Multiply(x.view(), y.mutable_view(), options, context);
  });
}

}  // namespace sparsewire
