// The public SpGEMM entry points, which delegate to SpGEMMOperation or to the GPU.
#include "sparsewire/spgemm.h"

#include <utility>

#include "core/base/status.h"
#include "core/cuda/device_spgemm.h"
#include "core/cuda/requests.h"
#include "core/runtime/memory.h"
#include "core/spgemm/operation.h"

namespace sparsewire {
namespace {

// Returns null if the CPU must compute the result.
absl::StatusOr<std::unique_ptr<cuda::DeviceSpGEMM>> TryStartOnDevice(const Operands& operands,
                                                                     const SpGEMMOptions& options,
                                                                     const Context& context) {
  if (!cuda::MayUseDevice(options.backend)) return nullptr;
  RETURN_IF_ERROR(InferResultSpec(GetShapes(operands), options).status());
  return cuda::DeviceSpGEMM::TryStart(operands, options, context);
}

absl::StatusOr<UnsortedProduct> ComputeProduct(const Operands& operands,
                                               const SpGEMMOptions& options, const Context& context,
                                               IndexOrder index_order) {
  ASSIGN_OR_RETURN(const auto on_device, TryStartOnDevice(operands, options, context));
  if (on_device) return on_device->Collect();
  ASSIGN_OR_RETURN(const auto operation,
                   SpGEMMOperation::Start(operands, options, context, index_order));
  return std::move(*operation).Collect();
}

}  // namespace

OperandShapes GetShapes(const Operands& operands) {
  const auto get_shape = [](const std::optional<CsrMatrix>& matrix) {
    return matrix ? std::optional(matrix->shape()) : std::nullopt;
  };
  return {operands.a.shape(), operands.b.shape(), get_shape(operands.third),
          get_shape(operands.mask), get_shape(operands.addend)};
}

absl::StatusOr<Product> SpGEMM(const CsrMatrix& a, const CsrMatrix& b, const SpGEMMOptions& options,
                               const Context& context) {
  return SpGEMM(Operands{a, b}, options, context);
}

absl::StatusOr<Product> SpGEMM(const Operands& operands, const SpGEMMOptions& options,
                               const Context& context) {
  return CatchBadAlloc([&]() -> absl::StatusOr<Product> {
    ASSIGN_OR_RETURN(UnsortedProduct sorted,
                     ComputeProduct(operands, options, context, IndexOrder::kSorted));
    return Product{CsrMatrix::AdoptCanonical(std::move(sorted.arrays)), std::move(sorted.report)};
  });
}

absl::StatusOr<UnsortedProduct> SpGEMMUnsorted(const Operands& operands,
                                               const SpGEMMOptions& options,
                                               const Context& context) {
  return CatchBadAlloc(
      [&] { return ComputeProduct(operands, options, context, IndexOrder::kUnsorted); });
}

absl::StatusOr<ProductSize> Estimate(const Operands& operands, const SpGEMMOptions& options,
                                     const Context& context) {
  return CatchBadAlloc([&]() -> absl::StatusOr<ProductSize> {
    const IndexOrder order = options.sort_by_value ? IndexOrder::kUnsorted : IndexOrder::kSorted;
    RETURN_IF_ERROR(InferResultSpec(GetShapes(operands), options).status());
    ASSIGN_OR_RETURN(
        const auto operation,
        SpGEMMOperation::Start(operands, cuda::ToHostOptions(options), context, order));
    ProductSize size{operation->report().products, operation->shape()};
    ASSIGN_OR_RETURN(size.result.nnz, operation->CountResultEntries(context));
    return size;
  });
}

absl::StatusOr<std::unique_ptr<ProductStream>> ProductStream::Open(const Operands& operands,
                                                                   const SpGEMMOptions& options,
                                                                   const Context& context,
                                                                   IndexOrder index_order) {
  return CatchBadAlloc([&]() -> absl::StatusOr<std::unique_ptr<ProductStream>> {
    ASSIGN_OR_RETURN(auto on_device, TryStartOnDevice(operands, options, context));
    if (on_device) return on_device;
    return SpGEMMOperation::Start(operands, options, context, index_order);
  });
}

}  // namespace sparsewire
