// Conversion between enumerators and their user-visible names.
#pragma once

#include <cstddef>
#include <span>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sparsewire/types.h"

namespace sparsewire {

namespace internal {
// Returns the index of `name` in `names`, or INVALID_ARGUMENT with the list of valid names.
absl::StatusOr<size_t> FindName(absl::string_view name, const char* type_name,
                                std::span<const char* const> names);
}  // namespace internal

// Returns the enumerator called `name`, or INVALID_ARGUMENT with the list of valid names.
template <typename Enum>
absl::StatusOr<Enum> ParseEnum(absl::string_view name) {
  const auto index = internal::FindName(name, Names<Enum>::kTypeName, Names<Enum>::kNames);
  if (!index.ok()) return index.status();
  return static_cast<Enum>(*index);
}

}  // namespace sparsewire
