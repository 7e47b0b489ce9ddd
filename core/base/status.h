// Helpers that create and propagate absl::Status and absl::StatusOr errors.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace sparsewire {

// Returns an INVALID_ARGUMENT status whose message is the concatenation of `parts`.
template <typename... Parts>
absl::Status InvalidArgument(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Returns INVALID_ARGUMENT if `value`, the number given for the option `name`, is negative or NaN.
absl::Status CheckNonNegative(const char* name, auto value) {
  if (value >= 0) return absl::OkStatus();
  return InvalidArgument(name, " is ", value, ", but it must be non-negative");
}

}  // namespace sparsewire

#define RETURN_IF_ERROR(expression)                                         \
  do {                                                                      \
    if (absl::Status failure = (expression); !failure.ok()) return failure; \
  } while (false)

// ASSIGN_OR_RETURN(target, expression) evaluates an absl::StatusOr. On error it returns the status;
// otherwise it assigns the value to `target`, which may be a declaration.
#define ASSIGN_OR_RETURN(target, ...) \
  SPARSEWIRE_ASSIGN_OR_RETURN(SPARSEWIRE_JOIN(result_on_line_, __LINE__), target, __VA_ARGS__)

#define SPARSEWIRE_ASSIGN_OR_RETURN(result, target, ...) \
  auto result = (__VA_ARGS__);                           \
  if (!result.ok()) return std::move(result).status();   \
  target = *std::move(result)

#define SPARSEWIRE_JOIN(a, b) SPARSEWIRE_JOIN_EXPANDED(a, b)
#define SPARSEWIRE_JOIN_EXPANDED(a, b) a##b
