// Implements EventCounters and CountingScope with one perf event group for each thread.
#include "sparsewire/event_counters.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <tuple>

#include "core/runtime/counting_scope.h"

namespace sparsewire {
namespace {

constexpr size_t kEventCount = std::tuple_size_v<EventCounters::Events>;

// The layout that read() returns for the read_format in OpenEvent().
struct GroupValues {
  uint64_t event_count;
  uint64_t enabled_nanoseconds;
  uint64_t running_nanoseconds;
  std::array<uint64_t, kEventCount> values;
};

// Opens `event` for the calling thread. Returns its file descriptor, or -1. A group's leader starts
// disabled, because an event that joins a running group may not count until a context switch.
int OpenEvent(const EventCounters::Event& event, int group_descriptor) {
  perf_event_attr attributes{
      .type = event.type, .size = sizeof(attributes), .config = event.config};
  attributes.disabled = group_descriptor < 0;
  attributes.read_format =
      PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  // Counting only user mode needs no privilege, but RISC-V cores without Sscofpmf cannot do it.
  for (const bool is_user_only : {true, false}) {
    attributes.exclude_kernel = attributes.exclude_hv = is_user_only;
    const auto descriptor = syscall(SYS_perf_event_open, &attributes, /*pid=*/0, /*cpu=*/-1,
                                    group_descriptor, PERF_FLAG_FD_CLOEXEC);
    if (descriptor >= 0) return static_cast<int>(descriptor);
    if (errno != EINVAL && errno != EOPNOTSUPP) break;
  }
  return -1;
}

// Counters may use a quarter of the process's file descriptors, so that a server with many
// concurrent calls can still accept connections.
rlim_t GetMaxGroupCount() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur / 4 / kEventCount;
}

// The events that one thread could open. They keep counting until the thread ends.
class EventGroup {
 public:
  explicit EventGroup(const EventCounters::Events& events) : events_(events) {
    descriptors_.fill(-1);
    if (++group_count_ > GetMaxGroupCount()) return;
    for (size_t i = 0; i < kEventCount; ++i) {
      descriptors_[i] = OpenEvent(events[i], leader_);
      if (leader_ < 0) leader_ = descriptors_[i];
    }
    if (leader_ >= 0) ioctl(leader_, PERF_EVENT_IOC_ENABLE, 0);
  }
  EventGroup(const EventGroup&) = delete;
  EventGroup& operator=(const EventGroup&) = delete;
  ~EventGroup() {
    for (const int descriptor : descriptors_) {
      if (descriptor >= 0) close(descriptor);
    }
    --group_count_;
  }

  const EventCounters::Events& events() const { return events_; }

  CounterReading Read() const {
    GroupValues group{};
    if (leader_ < 0 || read(leader_, &group, sizeof(group)) <= 0) return {};
    CounterReading reading{.unscheduled_nanoseconds =
                               group.enabled_nanoseconds - group.running_nanoseconds};
    for (size_t i = 0, value_index = 0; i < kEventCount; ++i) {
      if (descriptors_[i] >= 0) reading.counts[i] = group.values[value_index++];
    }
    return reading;
  }

 private:
  static inline std::atomic<rlim_t> group_count_ = 0;

  const EventCounters::Events events_;
  std::array<int, kEventCount> descriptors_{};
  int leader_ = -1;
};

CounterReading ReadThreadCounters(const EventCounters::Events& events) {
  thread_local std::optional<EventGroup> group;
  if (!group || group->events() != events) group.emplace(events);
  return group->Read();
}

}  // namespace

EventCounters::EventCounters()
    : events_{{{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
               {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
               {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES}}} {}

void EventCounters::Add(const Counts& counts) {
  const std::scoped_lock lock(mutex_);
  if (!totals_) totals_ = Counts{0, 0, 0};
  for (size_t i = 0; i < kEventCount; ++i) {
    std::optional<int64_t>& total = (*totals_)[i];
    total = total && counts[i] ? std::optional(*total + *counts[i]) : std::nullopt;
  }
}

void EventCounters::AddToReport(Report& report) const {
  const std::scoped_lock lock(mutex_);
  const auto [cycles, instructions, cache_misses] = totals_.value_or(Counts());
  report.cycles = cycles;
  report.instructions = instructions;
  report.cache_misses = cache_misses;
}

void CountingScope::Start() { start_ = ReadThreadCounters(counters_->events()); }

void CountingScope::Stop() {
  const CounterReading end = ReadThreadCounters(counters_->events());
  // Counts of a group that was multiplexed with other events would be too low.
  const bool is_complete = end.unscheduled_nanoseconds == start_.unscheduled_nanoseconds;
  EventCounters::Counts counts;
  for (size_t i = 0; i < kEventCount; ++i) {
    const std::optional<int64_t>& first = start_.counts[i];
    const std::optional<int64_t>& last = end.counts[i];
    if (is_complete && first && last) counts[i] = *last - *first;
  }
  counters_->Add(counts);
}

}  // namespace sparsewire
