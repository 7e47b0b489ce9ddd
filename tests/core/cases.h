// Randomized SpGEMM test cases, in which all operands and options vary together.
#pragma once

#include <cstdint>
#include <random>
#include <string>

#include "sparsewire/spgemm.h"

namespace sparsewire::testing {

struct Case {
  // Whether the result's pattern is independent of the values, as a plan requires.
  bool IsPlannable() const;

  // Returns the shapes and options, for a failure message.
  std::string Describe() const;

  Operands operands;
  SpGEMMOptions options;
};

// Returns a valid SpGEMM with dimensions up to `size`, except for occasional very wide operands.
// Values are small integers, so sums are exact.
Case DrawCase(std::mt19937& random, int32_t size);

// Returns `matrix` with new values of `type`: small integers if `exact` is true or the type is an
// integer, and otherwise fractions whose sum depends on the order.
CsrMatrix WithRandomValues(std::mt19937& random, const CsrMatrix& matrix, ValueType type,
                           bool exact = true);

// Returns operands with the same patterns and types, and values from WithRandomValues().
Operands WithNewValues(std::mt19937& random, const Operands& operands, bool exact);

// Sorts the rows of `product`. Fails the test if a row repeats a column, or if the rows are
// labelled as sorted and are not.
CsrMatrix SortRows(const UnsortedProduct& product);

// Returns whether each row has the order that SpGEMMOptions::sort_by_value defines.
bool IsSortedByValue(const CsrView& view, bool smallest);

// Concatenates all blocks of `stream`.
absl::StatusOr<CsrMatrix> CollectStream(ProductStream& stream);

}  // namespace sparsewire::testing
