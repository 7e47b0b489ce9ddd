// Implements RunMicrobenchmarks: prepares the tables, and times the loops of kernels/memory_loops.
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/base/random.h"
#include "core/base/status.h"
#include "core/measurement/time_summary.h"
#include "core/runtime/memory.h"
#include "core/runtime/phase_timer.h"
#include "core/runtime/thread_group.h"
#include "kernels/csr.h"
#include "kernels/memory_loops/loops.h"
#include "sparsewire/measurement.h"

namespace sparsewire {
namespace {

class MicrobenchmarkRunner {
 public:
  MicrobenchmarkRunner(int64_t table_bytes, const Context& context)
      : context_(context),
        table_bytes_(table_bytes),
        buffer_(table_bytes + kLineBytes),
        table_(buffer_.data() + GetAlignmentPadding(buffer_.data(), kLineBytes)) {}

  absl::StatusOr<MicrobenchmarkReport> RunAll(int thread_count) && {
    RETURN_IF_ERROR(CancellationPoller(context_).ForEachStep(
        table_bytes_,
        [&](int64_t begin, int64_t end) { std::memset(table_ + begin, 1, end - begin); }));
    for (const auto& [backend, gather, scatter] : kernels::GetBackendLoops()) {
      RETURN_IF_ERROR(MeasureIndexedLoop("gather_l1", gather, kL1TableBytes, backend));
      RETURN_IF_ERROR(MeasureIndexedLoop("gather_memory", gather, table_bytes_, backend));
      RETURN_IF_ERROR(MeasureIndexedLoop("scatter_l1", scatter, kL1TableBytes, backend));
      RETURN_IF_ERROR(MeasureIndexedLoop("scatter_memory", scatter, table_bytes_, backend));
    }
    RETURN_IF_ERROR(MeasureLatency("latency_l1", kL1TableBytes));
    RETURN_IF_ERROR(MeasureLatency("latency_l2", kL2TableBytes));
    RETURN_IF_ERROR(MeasureLatency("latency_memory", table_bytes_));
    for (const auto& [name, loop] :
         {std::pair("prefetch_none", &kernels::HashWithoutPrefetch),
          std::pair("prefetch_early_load", &kernels::HashWithEarlyLoads),
          std::pair("prefetch_instruction", &kernels::HashWithPrefetchInstruction)}) {
      RETURN_IF_ERROR(MeasureIndexedLoop(name, loop, table_bytes_, Backend::kScalar));
    }
    RETURN_IF_ERROR(MeasureBandwidths("", ThreadGroup(context_, 1)));
    RETURN_IF_ERROR(MeasureBandwidths("_parallel", ThreadGroup(context_, thread_count)));
    return std::move(report_);
  }

 private:
  static constexpr int64_t kLineBytes = kernels::kCacheLineBytes;
  static constexpr int64_t kL1TableBytes = int64_t{16} << 10;
  static constexpr int64_t kL2TableBytes = int64_t{256} << 10;
  static constexpr int64_t kChunkBytes = int64_t{256} << 10;  // One thread's unit of streaming.
  static constexpr int kAccessSampleCount = 17;
  static constexpr int kBandwidthSampleCount = 5;
  static constexpr int kL1PassCount = 16;  // Makes a sample long relative to a read of the clock.

  double GetProgressFraction() const {
    const size_t total_count = 4 * kernels::GetBackendLoops().size() + 10;
    return static_cast<double>(report_.results.size()) / static_cast<double>(total_count);
  }

  // Times `run_pass`, which makes kIndexedAccessCount accesses. `prepare` precedes each sample.
  absl::Status MeasureAccesses(const char* name, Backend backend, int64_t bytes,
                               absl::FunctionRef<void()> prepare,
                               absl::FunctionRef<void()> run_pass) {
    const int pass_count = bytes == kL1TableBytes ? kL1PassCount : 1;
    std::vector<double> samples(kAccessSampleCount);
    for (double& seconds : samples) {
      RETURN_IF_ERROR(CancellationPoller(context_, GetProgressFraction()).CheckCancelled());
      prepare();
      const PhaseTimer timer(seconds);
      for (int pass = 0; pass < pass_count; ++pass) run_pass();
    }
    const auto [seconds, spread_percent] = SummarizeTimes(std::move(samples));
    const double nanoseconds = 1e9 * seconds / (pass_count * double{kernels::kIndexedAccessCount});
    report_.results.push_back({name, backend, 1, bytes, nanoseconds, "ns", spread_percent});
    return absl::OkStatus();
  }

  // Each sample has new offsets, so that it cannot find the previous one's lines in a cache.
  absl::Status MeasureIndexedLoop(const char* name, kernels::IndexedLoop loop, int64_t bytes,
                                  Backend backend) {
    std::array<uint32_t, kernels::kIndexedAccessCount + kernels::kPrefetchDistance> offsets;
    const auto generate_offsets = [&] {
      for (uint32_t& offset : offsets) offset = 4 * random_.NextBelow(bytes / 4);
    };
    return MeasureAccesses(name, backend, bytes, generate_offsets,
                           [&] { loop(table_, offsets.data()); });
  }

  absl::Status MeasureLatency(const char* name, int64_t bytes) {
    // Modulo a power of two, a linear congruential generator with an odd increment and a multiplier
    // of the form 4k + 1 has a single cycle, so the list visits every line.
    const int64_t line_count = bytes / kLineBytes;
    CancellationPoller poller(context_, GetProgressFraction());
    RETURN_IF_ERROR(poller.ForEach(line_count, [&](int64_t line) {
      const void* next = table_ + ((line * 2'654'435'761 + 40'503) & (line_count - 1)) * kLineBytes;
      std::memcpy(table_ + line * kLineBytes, &next, sizeof(next));
    }));
    const void* node = table_;
    return MeasureAccesses(
        name, Backend::kScalar, bytes, [] {}, [&] { node = kernels::FollowPointers(node); });
  }

  // Both loops transfer table_bytes_: the copy reads one half of the table and writes the other.
  absl::Status MeasureBandwidths(const std::string& suffix, const ThreadGroup& threads) {
    RETURN_IF_ERROR(
        MeasureBandwidth("bandwidth_read" + suffix, threads, table_bytes_,
                         [&](std::byte* chunk) { kernels::ReadLines(chunk, kChunkBytes); }));
    return MeasureBandwidth("bandwidth_copy" + suffix, threads, table_bytes_ / 2,
                            [&](std::byte* chunk) {
                              kernels::CopyLines(chunk, kChunkBytes, chunk + table_bytes_ / 2);
                            });
  }

  absl::Status MeasureBandwidth(const std::string& name, const ThreadGroup& threads,
                                int64_t source_bytes,
                                absl::FunctionRef<void(std::byte*)> process_chunk) {
    const double progress_fraction = GetProgressFraction();
    std::vector<double> samples(kBandwidthSampleCount);
    for (double& seconds : samples) {
      const PhaseTimer timer(seconds);
      RETURN_IF_ERROR(threads.ForEach(
          source_bytes / kChunkBytes,
          [&](int64_t index, int /*thread_index*/) { process_chunk(table_ + index * kChunkBytes); },
          {progress_fraction, progress_fraction}));
    }
    const auto [seconds, spread_percent] = SummarizeTimes(std::move(samples));
    report_.results.push_back({name, Backend::kScalar, threads.threads(), table_bytes_,
                               1e-9 * static_cast<double>(table_bytes_) / seconds, "GB/s",
                               spread_percent});
    return absl::OkStatus();
  }

  const Context& context_;
  const int64_t table_bytes_;
  Buffer<std::byte> buffer_;
  std::byte* const table_;  // The first cache line of buffer_.
  Random random_{/*seed=*/1, /*stream=*/0};
  MicrobenchmarkReport report_;
};

}  // namespace

absl::StatusOr<MicrobenchmarkReport> RunMicrobenchmarks(const MicrobenchmarkOptions& options,
                                                        const Context& context) {
  if (options.table_bytes < kMinMicrobenchmarkTableBytes ||
      options.table_bytes > kMaxMicrobenchmarkTableBytes) {
    return InvalidArgument("table_bytes (", options.table_bytes, ") must be from ",
                           kMinMicrobenchmarkTableBytes, " to ", kMaxMicrobenchmarkTableBytes);
  }
  if (options.threads < 0) {
    return InvalidArgument("threads (", options.threads, ") must not be negative");
  }
  const int64_t table_bytes = std::bit_floor(static_cast<uint32_t>(options.table_bytes));
  RETURN_IF_ERROR(ReserveMemory(context, table_bytes));
  return CatchBadAlloc(
      [&] { return MicrobenchmarkRunner(table_bytes, context).RunAll(options.threads); });
}

}  // namespace sparsewire
