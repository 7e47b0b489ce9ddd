// Binds an operation of operations.py to its operands, for the library and for the C++ client.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "sparsewire/client.h"

namespace sparsewire {

// Both functions return the number of entries in the result.
struct BoundOperation {
  std::function<int64_t()> library;
  std::function<int64_t()> rpc;
};

// `request` is a JSON object with "function", "is_stored", "type", "operands" (paths of Matrix
// Market files, by parameter) and "options" (text values, by field name).
BoundOperation BindOperation(const Client& client, const std::string& request);

}  // namespace sparsewire
