// Implements the progress bar.
#include "client/cli/output/progress.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/strings/str_format.h"
#include "client/cli/interrupts.h"
#include "core/base/status.h"

namespace sparsewire::cli {
namespace {

// Short operations draw no bar, and long ones redraw it at a rate that is still readable.
constexpr std::chrono::milliseconds kFirstDrawDelay(300);
constexpr std::chrono::milliseconds kRedrawInterval(100);

constexpr int kBarWidth = 30;

std::atomic<bool> is_bar_drawn = false;

}  // namespace

void EraseProgressBar() {
  constexpr std::string_view kEraseLine = "\r\x1b[K";
  if (!is_bar_drawn.exchange(false)) return;
  std::ignore = write(STDERR_FILENO, kEraseLine.data(), kEraseLine.size());
}

Progress::Progress(std::string label)
    : label_(std::move(label)),
      is_terminal_(isatty(STDERR_FILENO) == 1),
      next_draw_time_(Clock::now() + kFirstDrawDelay) {}

Progress::~Progress() { EraseProgressBar(); }

ProgressCallback Progress::MakeCallback(int64_t step_index, int64_t step_count) {
  return [this, step_index, step_count](double progress_fraction) {
    RETURN_IF_ERROR(CheckInterrupted());
    if (is_terminal_ && Clock::now() >= next_draw_time_) {
      DrawBar((static_cast<double>(step_index) + std::clamp(progress_fraction, 0.0, 1.0)) /
              static_cast<double>(step_count));
    }
    return absl::OkStatus();
  };
}

void Progress::DrawBar(double progress_fraction) {
  const std::string bar(static_cast<size_t>(progress_fraction * kBarWidth), '#');
  is_bar_drawn = true;
  absl::FPrintF(stderr, "\r%s [%-*s] %3.0f%%\x1b[K", label_, kBarWidth, bar,
                100 * progress_fraction);

  next_draw_time_ = Clock::now() + kRedrawInterval;
}

}  // namespace sparsewire::cli
