// The progress bar of long operations.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"

namespace sparsewire::cli {

// The type of `on_progress` in Context, CallOptions and FileOptions.
using ProgressCallback = std::function<absl::Status(double progress_fraction)>;

// Erases the bar, if one is drawn. Async-signal-safe.
void EraseProgressBar();

// Draws a bar for one operation, if standard error is a terminal and the operation is slow.
class Progress {
 public:
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Returns the callback for one of `step_count` steps of equal length. The callback refers to this
  // object, and returns CANCELLED after an interrupt.
  ProgressCallback MakeCallback(int64_t step_index = 0, int64_t step_count = 1);

 private:
  using Clock = std::chrono::steady_clock;

  void DrawBar(double progress_fraction);

  std::string label_;
  bool is_terminal_;

  Clock::time_point next_draw_time_;
};

}  // namespace sparsewire::cli
