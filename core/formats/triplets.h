// Converts the entries that a reader has collected to a CSR matrix.
#pragma once

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sparsewire/csr_matrix.h"

namespace sparsewire::formats {

// The kind of values that a file declares, independent of the ValueType that they are read as.
enum class ValueField : uint8_t { kReal, kInteger, kPattern, kComplex };

// Like CsrMatrix::FromTriplets(), but if `field` is kInteger, a sum of duplicate entries that would
// be rounded is an error. `name` identifies the file in error messages.
absl::StatusOr<CsrMatrix> ConvertTriplets(const Triplets& triplets, ValueField field,
                                          absl::string_view name);

// Returns `requested`, or if that is empty the default type for `field`. Returns INVALID_ARGUMENT
// if a real type is requested for complex values.
absl::StatusOr<ValueType> SelectValueType(std::optional<ValueType> requested, ValueField field);

}  // namespace sparsewire::formats
