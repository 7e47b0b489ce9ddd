// Unwraps absl::StatusOr in tests and benchmarks.
#pragma once

#include <stdexcept>
#include <utility>

#include "absl/status/statusor.h"

namespace sparsewire {

// Returns the value, or throws an exception that fails the test with the status text.
template <typename T>
T GetValueOrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

}  // namespace sparsewire
