// Copying, range-checked conversion, permutation and formatting of value arrays.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "core/runtime/cancellation.h"
#include "sparsewire/values.h"

namespace sparsewire {

// Copies all values of `from` to the start of `to`, which must have the same type.
inline void CopyValues(Values from, MutableValues to) {
  std::copy_n(static_cast<const std::byte*>(from.data), from.bytes(),
              static_cast<std::byte*>(to.data));
}

// Converts to.size values from `from`; a pattern converts to ones. Floats round to nearest. Returns
// the index of the first value that to.type cannot represent, or to.size on success.
int64_t ConvertValues(Values from, MutableValues to);

// Like ConvertValues(), but also fails at an f64 value that would be rounded to f32.
int64_t ConvertValuesExactly(Values from, MutableValues to);

// Sets to[i] = from[indices[i]] for each i. `to` is an array of from.type.
absl::Status GatherValues(Values from, std::span<const int64_t> indices, void* to,
                          CancellationPoller& poller);

// Returns the shortest decimal string that round-trips values[index].
std::string FormatValue(Values values, int64_t index);

// Returns the coordinates of an entry, for an error message.
std::string DescribeEntry(int64_t row, int64_t column);

}  // namespace sparsewire
