// Parses the banner and the size line of a Matrix Market file.
#pragma once

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/formats/triplets.h"

namespace sparsewire::formats {

enum class Symmetry : uint8_t { kGeneral, kSymmetric, kSkewSymmetric, kHermitian };

struct Header {
  bool has_values() const { return field != ValueField::kPattern; }
  bool is_complex() const { return field == ValueField::kComplex; }

  bool is_vector = false;  // Lines have no column index. Read as a matrix with one column.
  bool is_array = false;   // Lines have only a value, in column-major order.
  ValueField field = ValueField::kReal;
  Symmetry symmetry = Symmetry::kGeneral;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t entry_count = 0;  // The declared number of entry lines.
};

// Parses a file's first non-blank line. The sizes of the returned header are 0.
absl::StatusOr<Header> ParseBanner(absl::string_view line);

// Sets the sizes of `header` from the tokens of the size line.
absl::Status ParseSizeLine(std::span<const absl::string_view> tokens, int64_t max_rows,
                           Header& header);

}  // namespace sparsewire::formats
