// Lookup of enumerator names.
#include "sparsewire/names.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace sparsewire::internal {

absl::StatusOr<size_t> FindName(absl::string_view name, const char* type_name,
                                std::span<const char* const> names) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  return absl::InvalidArgumentError(absl::StrCat("unknown ", type_name, " \"",
                                                 absl::Utf8SafeCHexEscape(name), "\"; choose from ",
                                                 absl::StrJoin(names, ", ")));
}

}  // namespace sparsewire::internal
