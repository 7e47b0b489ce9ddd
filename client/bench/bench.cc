// Implements Bench: runs each operation on each matrix, in each value type.
#include "sparsewire/bench.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_split.h"
#include "client/bench/baseline.h"
#include "client/bench/bench_case.h"
#include "client/bench/fingerprint.h"
#include "client/bench/kernel_timing.h"
#include "client/bench/memory_results.h"
#include "client/bench/saved_run.h"
#include "client/bench/suite.h"
#include "client/rpc/call_monitor.h"
#include "core/base/status.h"

namespace sparsewire {
namespace internal {
namespace {

using enum BenchOperation;

constexpr double kMaxBenchScale = 1000;

constexpr int kDefaultRoundCount = 5;
constexpr double kSuiteSeconds = 120;

// The type that runs at every thread count if BenchOptions::dtypes is empty.
constexpr ValueType kMainType = ValueType::kF64;

// Parses the comma-separated value of the option `name`. An empty `text` selects every enumerator.
template <typename Enum>
absl::StatusOr<std::vector<Enum>> ParseEnumList(const char* name, const std::string& text) {
  std::vector<Enum> values;
  if (text.empty()) {
    for (size_t i = 0; i < Names<Enum>::kNames.size(); ++i) values.push_back(static_cast<Enum>(i));
    return values;
  }
  for (const absl::string_view element : absl::StrSplit(text, ',')) {
    const absl::StatusOr<Enum> value = ParseEnum<Enum>(element);
    if (!value.ok()) return InvalidArgument(name, ": ", value.status().message());
    if (!std::ranges::contains(values, *value)) values.push_back(*value);
  }
  return values;
}

absl::StatusOr<std::vector<ValueType>> SelectOperandTypes(const std::string& dtypes) {
  ASSIGN_OR_RETURN(const std::vector<ValueType> types, ParseEnumList<ValueType>("dtypes", dtypes));
  std::vector<ValueType> operand_types;
  for (const ValueType type : types) {
    const Shape shape{1, 1, 1, type};
    const absl::Status status = WorkingBytes({shape, shape}, {.threads = 1}).status();
    if (status.ok()) {
      operand_types.push_back(type);
    } else if (!dtypes.empty()) {
      return InvalidArgument("dtypes: ", status.message());
    }
  }
  return operand_types;
}

absl::Status ValidateBenchOptions(const BenchOptions& options,
                                  const std::vector<BenchOperation>& operations,
                                  const std::vector<BenchMatrix>& matrices) {
  if (options.repeat < 0) {
    return InvalidArgument("repeat (", options.repeat, ") must not be negative");
  }
  if (options.threads < 0) {
    return InvalidArgument("threads (", options.threads, ") must not be negative");
  }
  if (options.vectors < 1 || options.vectors > kMaxVectors) {
    return InvalidArgument("vectors (", options.vectors, ") must be from 1 to ", kMaxVectors);
  }
  if (!(options.scale > 0 && options.scale <= kMaxBenchScale)) {
    return InvalidArgument("scale (", options.scale, ") must be above 0 and at most ",
                           kMaxBenchScale);
  }
  const BenchOptions defaults;
  if (options.vectors != defaults.vectors && !std::ranges::contains(operations, kSpMM)) {
    return InvalidArgument("vectors has no effect without the operation spmm");
  }
  if (options.scale != 1 && !matrices.empty() &&
      !std::ranges::contains(operations, kMicrobenchmarks)) {
    return InvalidArgument("scale has no effect on the given matrices");
  }
  if (operations == std::vector{kMicrobenchmarks} &&
      (!matrices.empty() || !options.dtypes.empty() || options.repeat != defaults.repeat)) {
    return InvalidArgument("matrices, dtypes and repeat have no effect on the microbenchmarks");
  }
  std::set<std::string> names;
  for (const BenchMatrix& matrix : matrices) {
    if (names.insert(DumpJson(matrix.name)).second) continue;
    return InvalidArgument("two matrices have the name ", DumpJson(matrix.name));
  }
  return absl::OkStatus();
}

class BenchRunner {
 public:
  BenchRunner(const Engine& engine, const BenchOptions& options, ServerInfo info,
              std::vector<ValueType> types, double time_limit_seconds)
      : engine_(engine),
        options_(options),
        info_(std::move(info)),
        types_(std::move(types)),
        time_limit_seconds_(time_limit_seconds),
        round_count_(options.repeat > 0 ? options.repeat : kDefaultRoundCount) {
    int max_threads = info_.machine.threads;
    if (options.threads > 0) max_threads = std::min(max_threads, options.threads);
    for (int threads = 1; threads < max_threads; threads *= 2) thread_counts_.push_back(threads);
    thread_counts_.push_back(max_threads);

    run_ = {{"format", kBenchFormat}, {"format_version", kBenchFormatVersion}};
    if (!options.label.empty()) run_["label"] = options.label;
    run_.update(DescribeMachine(engine, info_));
    run_.update({{"repeat", round_count_}, {"scale", options.scale}});
    for (const char* key : {"matrices", "cases", "skipped", "microbenchmarks"}) {
      run_[key] = Json::array();
    }
  }

  // Times the entries in batches. Each round covers a whole batch, so that the spread of a time
  // includes slow changes of the machine's speed, such as throttling.
  absl::Status TimeMatrices(const std::vector<SuiteEntry>& entries, const CallOptions& call) {
    const int64_t step_count = std::ssize(entries) * std::ssize(types_);
    ProgressRange batch_range;
    for (int64_t step = 0; const SuiteEntry& entry : entries) {
      ASSIGN_OR_RETURN(const std::optional<CsrMatrix> matrix, LoadMatrix(entry.matrix));
      for (const ValueType type : types_) {
        batch_range.to = ProgressRange{0, 1}.Interpolate(step++, step_count);
        if (!matrix) continue;
        const int64_t bytes = Shape{matrix->rows(), matrix->cols(), matrix->nnz(), type}.bytes();
        if (batch_.size() >= kMaxBatchSize || batch_bytes_ + bytes > GetMemoryBytes() / 16) {
          RETURN_IF_ERROR(TimeBatch(call, batch_range));
          batch_range.from = batch_range.to;
        }
        batch_bytes_ += bytes;
        RETURN_IF_ERROR(AddToBatch(entry, *matrix, type,
                                   MapProgress(call, {batch_range.from, batch_range.from})));
      }
    }
    return TimeBatch(call, {batch_range.from, 1});
  }

  absl::Status RunMicrobenchmarks(const CallOptions& call) {
    MicrobenchmarkOptions options{.threads = thread_counts_.back()};
    int64_t bytes = static_cast<int64_t>(options_.scale * static_cast<double>(options.table_bytes));
    bytes = std::min({bytes, GetMemoryBytes() / 2, kMaxMicrobenchmarkTableBytes});
    options.table_bytes = std::max(bytes, kMinMicrobenchmarkTableBytes);
    const absl::StatusOr<MicrobenchmarkReport> report = engine_.RunMicrobenchmarks(options, call);
    if (IsRejection(report.status())) {
      RecordSkipped({{"operation", Name(kMicrobenchmarks)}}, report.status());
      return absl::OkStatus();
    }
    if (report.ok()) AddMemoryResults(*report, run_);
    return report.status();
  }

  // Fails if everything was skipped.
  absl::StatusOr<Json> TakeRun() && {
    if (!run_["cases"].empty()) return std::move(run_);
    RETURN_IF_ERROR(first_skip_status_);
    if (!run_["microbenchmarks"].empty()) return std::move(run_);
    return InvalidArgument("the operation masked requires a square matrix");
  }

 private:
  // The operands of a batch are stored together, and a server limits the number of its objects.
  static constexpr size_t kMaxBatchSize = 1024;

  struct BatchItem {
    Json description;  // The keys "operation", "matrix" and "dtype".
    BenchCase bench_case;
    absl::Status status;
  };

  double GetElapsedSeconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_time_).count();
  }

  int64_t GetMemoryBytes() const {
    return engine_.client() != nullptr ? info_.limits.call_memory_bytes
                                       : info_.machine.memory_bytes;
  }

  // Returns nullopt if the matrix is skipped.
  absl::StatusOr<std::optional<CsrMatrix>> LoadMatrix(const BenchMatrix& source) {
    absl::StatusOr<CsrMatrix> matrix = source.load();
    if (absl::IsCancelled(matrix.status())) return matrix.status();
    if (!matrix.ok()) {
      RecordSkipped({{"matrix", source.name}}, matrix.status());
      return std::nullopt;
    }
    // The fingerprint of real values then does not depend on the type that they were loaded in.
    if (auto converted = matrix->As(kMainType); converted.ok()) matrix = std::move(converted);
    run_["matrices"].push_back({{"name", source.name},
                                {"rows", matrix->rows()},
                                {"cols", matrix->cols()},
                                {"nnz", matrix->nnz()},
                                {"fingerprint", ComputeFingerprint(*matrix)}});
    return *matrix;
  }

  void RecordSkipped(Json description, const absl::Status& status) {
    first_skip_status_.Update(status);
    description["reason"] = std::string(status.message());
    run_["skipped"].push_back(std::move(description));
  }

  absl::StatusOr<Operand> StoreIfRemote(const CsrMatrix& matrix, const CallOptions& call) const {
    if (engine_.client() == nullptr) return matrix;
    return engine_.client()->Store(matrix, call);
  }

  // B is A itself, or its transpose if A is not square and `needs_b`.
  absl::StatusOr<RemoteOperands> MakeOperands(const CsrMatrix& source, ValueType type, bool needs_b,
                                              const CallOptions& call) const {
    ASSIGN_OR_RETURN(const CsrMatrix matrix, ConvertForTiming(source, type));
    ASSIGN_OR_RETURN(const Operand a, StoreIfRemote(matrix, call));
    if (matrix.rows() == matrix.cols() || !needs_b) return RemoteOperands{a, a};
    ASSIGN_OR_RETURN(const CsrMatrix transpose, matrix.Transposed());
    ASSIGN_OR_RETURN(const Operand b, StoreIfRemote(transpose, call));
    return RemoteOperands{a, b};
  }

  absl::Status AddToBatch(const SuiteEntry& entry, const CsrMatrix& matrix, ValueType type,
                          const CallOptions& call) {
    const absl::StatusOr<RemoteOperands> operands =
        MakeOperands(matrix, type, std::ranges::contains(entry.operations, kSpGEMM), call);
    if (!IsRejection(operands.status())) RETURN_IF_ERROR(operands.status());
    std::span<const int> thread_counts = thread_counts_;
    if (options_.dtypes.empty() && type != kMainType) thread_counts = thread_counts.first(1);
    for (const BenchOperation operation : entry.operations) {
      if (operation == kMasked && matrix.rows() != matrix.cols()) continue;
      const Json description = {
          {"operation", Name(operation)}, {"matrix", entry.matrix.name}, {"dtype", Name(type)}};
      if (!operands.ok()) {
        RecordSkipped(description, operands.status());
        continue;
      }
      batch_.push_back(
          {description, BenchCase(operation, *operands, options_.vectors, info_, thread_counts)});
    }
    return absl::OkStatus();
  }

  // Appends the results of the batch to the run, and releases its operands. `range` is the batch's
  // part of the progress and of the time limit.
  absl::Status TimeBatch(const CallOptions& call, ProgressRange range) {
    if (batch_.empty()) return absl::OkStatus();
    const CallOptions batch_call = MapProgress(call, range);
    const int64_t step_count = round_count_ * std::ssize(batch_);
    int64_t step = 0;
    for (int round = 1; round <= round_count_; ++round) {
      const double start_seconds = GetElapsedSeconds();
      for (auto& [description, bench_case, status] : batch_) {
        const CallOptions step_call = MakeStepOptions(batch_call, step++, step_count);
        if (status.ok()) status = bench_case.TimeRound(engine_, step_call);
        if (!IsRejection(status) && !absl::IsOutOfRange(status)) RETURN_IF_ERROR(status);
      }
      const double next_end_seconds = 2 * GetElapsedSeconds() - start_seconds;
      if (round >= kMinBaselineRepeatCount && next_end_seconds > range.to * time_limit_seconds_) {
        run_["repeat"] = round_count_ = round;
      }
    }
    for (const auto& [description, bench_case, status] : batch_) {
      if (status.ok()) {
        bench_case.AppendResults(description, run_["cases"]);
      } else {
        RecordSkipped(description, status);
      }
    }
    batch_.clear();
    batch_bytes_ = 0;
    return absl::OkStatus();
  }

  const Engine& engine_;
  const BenchOptions& options_;
  const ServerInfo info_;
  const std::vector<ValueType> types_;
  const std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  const double time_limit_seconds_;  // Applies only to the rounds after kMinBaselineRepeatCount.
  int round_count_;
  std::vector<int> thread_counts_;
  std::vector<BatchItem> batch_;
  int64_t batch_bytes_ = 0;  // The size of the batch's matrices, without transposes.
  Json run_;
  absl::Status first_skip_status_;
};

// Returns the entries that have any of `operations`, limited to those.
std::vector<SuiteEntry> SelectEntries(const std::vector<BenchMatrix>& matrices, double scale,
                                      const std::vector<BenchOperation>& operations) {
  std::vector<SuiteEntry> entries;
  if (matrices.empty()) entries = MakeBuiltInSuite(scale);
  for (const BenchMatrix& matrix : matrices) {
    entries.push_back({matrix, {kSpGEMM, kMasked, kSpMV, kSpMM}});
  }
  for (SuiteEntry& entry : entries) {
    std::erase_if(entry.operations,
                  [&](BenchOperation value) { return !std::ranges::contains(operations, value); });
  }
  std::erase_if(entries, [](const SuiteEntry& entry) { return entry.operations.empty(); });
  return entries;
}

}  // namespace
}  // namespace internal

absl::StatusOr<Json> Bench(const Engine& engine, const std::vector<BenchMatrix>& matrices,
                           const BenchOptions& options, const CallOptions& call) {
  using internal::MapProgress;
  ASSIGN_OR_RETURN(const auto operations,
                   internal::ParseEnumList<BenchOperation>("operations", options.operations));
  ASSIGN_OR_RETURN(auto types, internal::SelectOperandTypes(options.dtypes));
  RETURN_IF_ERROR(internal::ValidateBenchOptions(options, operations, matrices));
  RETURN_IF_ERROR(internal::ValidateCallOptions(call));
  const auto entries = internal::SelectEntries(matrices, options.scale, operations);
  const bool has_microbenchmarks =
      std::ranges::contains(operations, BenchOperation::kMicrobenchmarks);
  const double matrix_fraction = entries.empty() ? 0 : 0.98;  // Of the progress.

  ASSIGN_OR_RETURN(ServerInfo info, engine.GetInfo(MapProgress(call, {0, 0})));
  const double time_limit_seconds = matrices.empty() && options.repeat == 0
                                        ? internal::kSuiteSeconds
                                        : std::numeric_limits<double>::infinity();
  internal::BenchRunner runner(engine, options, std::move(info), std::move(types),
                               time_limit_seconds);
  RETURN_IF_ERROR(runner.TimeMatrices(entries, MapProgress(call, {0, matrix_fraction})));
  if (has_microbenchmarks) {
    RETURN_IF_ERROR(runner.RunMicrobenchmarks(MapProgress(call, {matrix_fraction, 1})));
  }
  return std::move(runner).TakeRun();
}

}  // namespace sparsewire
