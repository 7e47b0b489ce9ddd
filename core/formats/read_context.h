// The parameters that the reader of every format receives.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/formats/progress.h"
#include "sparsewire/executor.h"
#include "sparsewire/values.h"

namespace sparsewire::formats {

struct ReadContext {
  std::string name;               // The prefix of error messages, already escaped.
  std::optional<ValueType> type;  // If empty, it follows the field of the file.
  int64_t max_rows;
  Executor* executor;  // May be null.
  FileProgress& progress;
};

}  // namespace sparsewire::formats
