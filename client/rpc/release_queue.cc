// Implements ReleaseQueue.
#include "client/rpc/release_queue.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::internal {
namespace {

// Longer than the pauses between the requests of a loop. The flusher also polls at this interval,
// because waking it for each handle would add a context switch to each request.
constexpr std::chrono::milliseconds kFlushDelay{100};

// How long the release of a handle is retried while the server is overloaded.
constexpr std::chrono::minutes kRetryPeriod{1};

// This many handles take a third of the 8 KiB that gRPC allows for all headers.
constexpr size_t kMaxHandlesPerHeader = 64;

}  // namespace

void ReleaseQueue::Add(std::string handle) {
  const std::scoped_lock lock(mutex_);
  entries_.push_back({std::move(handle), Clock::now() + kFlushDelay});
  if (!std::exchange(is_flusher_polling_, true)) polling_requested_.notify_one();
  if (!flusher_.joinable()) {
    flusher_ = std::jthread([this](const std::stop_token& stop) { RunFlusher(stop); });
  }
}

bool ReleaseQueue::IsFull() const {
  const std::scoped_lock lock(mutex_);
  return entries_.size() >= kMaxHandlesPerHeader;
}

void ReleaseQueue::Flush(const Releaser& release) {
  std::unique_lock lock(mutex_);
  while (!entries_.empty()) {
    const Entry last = entries_.back();
    lock.unlock();
    const absl::Status status = release(last.handle);
    lock.lock();
    const std::string reason = GetErrorReason(status);
    if (reason == error_reason::kClientClosed) return;  // Close() flushes again.
    const bool is_overloaded =
        absl::IsDeadlineExceeded(status) || reason == error_reason::kTooManyCalls;
    if (is_overloaded && Clock::now() < last.flush_time + kRetryPeriod) return;
    std::erase_if(entries_, [&](const Entry& entry) { return entry.handle == last.handle; });
    if (!status.ok() && !absl::IsNotFound(status)) return;
  }
}

std::string ReleaseQueue::BeginRequest(std::string_view excluded_handle) {
  std::string header;
  const std::scoped_lock lock(mutex_);
  for (Entry& entry : entries_ | std::views::take(kMaxHandlesPerHeader)) {
    if (entry.handle == excluded_handle) continue;
    absl::StrAppend(&header, header.empty() ? "" : ",", entry.handle);
    entry.is_in_request = true;
  }
  return header;
}

void ReleaseQueue::EndRequest(const std::string& header,
                              const std::optional<std::string>& confirmed_prefix) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) {
    return confirmed_prefix && entry.handle.starts_with(*confirmed_prefix) &&
           header.contains(entry.handle);
  });
  for (Entry& entry : entries_) entry.is_in_request &= !header.contains(entry.handle);
}

void ReleaseQueue::RunFlusher(const std::stop_token& stop) {
  const auto is_due = [](const Entry& entry) {
    return !entry.is_in_request && entry.flush_time <= Clock::now();
  };
  std::unique_lock lock(mutex_);
  while (polling_requested_.wait(lock, stop, [this] { return is_flusher_polling_; })) {
    polling_requested_.wait_for(lock, stop, kFlushDelay, [] { return false; });
    if (stop.stop_requested()) return;
    if (std::ranges::any_of(entries_, is_due)) {
      lock.unlock();
      Flush(release_when_idle_);
      lock.lock();
    }
    is_flusher_polling_ = !entries_.empty();
  }
}

}  // namespace sparsewire::internal
