// Downloads the stored operands of an operation that runs in this process.
#include <type_traits>
#include <utility>

#include "core/base/status.h"
#include "sparsewire/engine.h"

namespace sparsewire {

absl::StatusOr<CsrMatrix> FetchOperand(const Operand& operand, const CallOptions& call) {
  if (const auto* matrix = std::get_if<CsrMatrix>(&operand)) return *matrix;
  return std::get<StoredMatrix>(operand).Fetch(call);
}

absl::StatusOr<Operands> FetchOperands(const RemoteOperands& operands, const CallOptions& call) {
  ASSIGN_OR_RETURN(CsrMatrix a, FetchOperand(operands.a, call));
  ASSIGN_OR_RETURN(CsrMatrix b, FetchOperand(operands.b, call));
  Operands matrices{std::move(a), std::move(b)};
  for (const auto& [operand, matrix] :
       {std::pair(&operands.third, &matrices.third), std::pair(&operands.mask, &matrices.mask),
        std::pair(&operands.addend, &matrices.addend)}) {
    if (!operand->has_value()) continue;
    ASSIGN_OR_RETURN(*matrix, FetchOperand(**operand, call));
  }
  return matrices;
}

absl::StatusOr<DenseArray> FetchDenseOperand(const DenseOperand& operand, const CallOptions& call) {
  if (const auto* view = std::get_if<DenseView>(&operand)) return DenseArray(*view);
  ASSIGN_OR_RETURN(DenseMatrix matrix, std::get<StoredArray>(operand).Fetch(call));
  return DenseArray(std::move(matrix));
}

absl::StatusOr<Array> FetchArrayOperand(const ArrayOperand& operand, const CallOptions& call) {
  const auto fetch = [&]<typename T>(const T& value) -> absl::StatusOr<Array> {
    if constexpr (std::is_same_v<T, StoredMatrix>) {
      return value.Fetch(call);
    } else if constexpr (std::is_same_v<T, StoredArray>) {
      return FetchDenseOperand(value, call);
    } else {
      return Array(value);
    }
  };
  return std::visit(fetch, operand);
}

}  // namespace sparsewire
