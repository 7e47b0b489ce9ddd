// Receives the matrices of a request in two steps: their shapes are declared, and their arrays are
// read once the call has been admitted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "server/admission/memory_budget.h"
#include "server/rpc/call.h"
#include "server/store.h"
#include "sparsewire/array.h"

namespace sparsewire::server {

class Upload {
 public:
  // Compressed messages are decoded on up to `max_threads` threads.
  Upload(Store& store, int max_threads) : store_(store), max_threads_(max_threads) {}

  // Adds the sparse or dense matrix in the request's `field`, which errors call `name`, and returns
  // its index. Allocates no arrays. `plan_operand` supplies the pattern of a `values_only` message.
  // The arguments must outlive Receive().
  absl::StatusOr<size_t> DeclareArray(const char* field, const char* name,
                                      const v1::Matrix& message,
                                      const CsrMatrix* plan_operand = nullptr);

  // These also require a sparse and a dense matrix.
  absl::StatusOr<size_t> DeclareSparse(const char* field, const char* name,
                                       const v1::Matrix& message,
                                       const CsrMatrix* plan_operand = nullptr);
  absl::StatusOr<size_t> DeclareDense(const char* field, const char* name,
                                      const v1::Matrix& message);

  const Shape& shape(size_t index) const { return sources_[index].shape; }
  DenseShape dense_shape(size_t index) const {
    return {shape(index).rows, shape(index).cols, shape(index).type};
  }

  // The memory for the arrays that the client sends, and for the messages that carry them.
  int64_t peak_bytes() const;

  // Receives and validates every matrix, and adds the time to `report`. `memory` must cover
  // peak_bytes(); it grows temporarily if rows need sorting.
  absl::Status Receive(Call& call, Reservation& memory, Report& report);

  // Valid after Receive().
  const Array& array(size_t index) const { return sources_[index].array; }
  const CsrMatrix& matrix(size_t index) const { return std::get<CsrMatrix>(array(index)); }
  const DenseView& dense(size_t index) const { return std::get<DenseArray>(array(index)).view(); }

  // Keep the stored operands from expiring.
  const std::vector<Pin>& pins() const { return pins_; }

 private:
  struct Source {
    const char* name;
    Shape shape;
    const v1::Matrix* message = nullptr;  // Null for a stored matrix.
    // Before Receive(), an empty matrix of the declared kind, or the plan's pattern for new values.
    Array array;
  };

  absl::StatusOr<Source> MakeSource(const char* name, const v1::Matrix& message,
                                    const CsrMatrix* plan_operand);
  absl::StatusOr<Source> FindStoredSource(const char* name, const v1::Matrix& message);

  Store& store_;
  const int max_threads_;
  std::vector<Source> sources_;
  std::vector<std::pair<const char*, size_t>> fields_;  // Field name and index in `sources_`.
  std::vector<Pin> pins_;
  int64_t bytes_ = 0;
};

}  // namespace sparsewire::server
