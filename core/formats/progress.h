// Progress reporting and cancellation while a file is read or written.
#pragma once

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "sparsewire/matrix_file.h"

namespace sparsewire::formats {

// Calls FileOptions::on_progress until it returns an error, and from then on returns that error.
class FileProgress {
 public:
  // `options` must outlive this object.
  explicit FileProgress(const FileOptions& options) : options_(options) {}

  absl::Status Report(int64_t completed_count, int64_t total_count) {
    const double fraction = static_cast<double>(completed_count) /
                            static_cast<double>(std::max<int64_t>(total_count, 1));
    fraction_ = std::max(fraction_, fraction);
    return CheckCancelled();
  }

  // Repeats the last report, for work whose total is unknown.
  absl::Status CheckCancelled() {
    if (status_.ok() && options_.on_progress) status_ = options_.on_progress(fraction_);
    return status_;
  }

  // The callback's error, without the file name and line that the readers add to it.
  const absl::Status& status() const { return status_; }

 private:
  const FileOptions& options_;
  double fraction_ = 0;
  absl::Status status_;
};

}  // namespace sparsewire::formats
