// The interface between the layers that read a file: descriptor, decompression, archive, parser.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "absl/status/statusor.h"

namespace sparsewire::formats {

// Reads the next bytes of a stream into `buffer`. Returns their count, or 0 at the end.
using ByteSource = std::function<absl::StatusOr<int64_t>(std::span<char> buffer)>;

}  // namespace sparsewire::formats
