// Defines the Prometheus metrics, and updates them for each call.
#include "server/telemetry/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <array>
#include <exception>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/cuda/runtime.h"
#include "server/admission/heap_trimmer.h"

namespace sparsewire::server {
namespace {

using prometheus::Counter;
using prometheus::Family;
using prometheus::Gauge;
using prometheus::Histogram;
using prometheus::Labels;
using Buckets = Histogram::BucketBoundaries;

// Covers a small SpGEMM on a workstation up to a large one on a RISC-V board.
Buckets GetSecondsBuckets() {
  return {1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300};
}
Buckets GetFlopsBuckets() { return {1e6, 1e7, 2e7, 5e7, 1e8, 2e8, 5e8, 1e9, 2e9, 5e9, 1e10, 1e11}; }

// Narrow buckets around 1, where a vector kernel is as fast as the scalar baseline.
Buckets GetSpeedupBuckets() { return {0.5, 0.8, 0.9, 0.97, 1, 1.1, 1.25, 1.5, 2, 3, 4, 6, 8, 16}; }

Labels AddLabel(Labels labels, const char* name, const char* value) {
  labels.emplace(name, value);
  return labels;
}

}  // namespace

// Owns the metric families. Looking up a series by its labels takes longer than a small SpGEMM, so
// pointers to the series are cached.
class Metrics::Collector : public prometheus::Collectable {
 public:
  Collector(const Config& config, const MachineInfo& machine,
            std::function<GaugeSnapshot()> get_snapshot)
      : common_labels_{{"emulated", config.emulated ? "true" : "false"}},
        get_snapshot_(std::move(get_snapshot)) {
    AddGauge(
        "server_info", "Server version and processor. Always 1.",
        {{"version", machine.version}, {"isa", machine.isa}, {"vlen", absl::StrCat(machine.vlen)}})
        .Set(1);
    AddGauge("open_calls_limit", "Maximum number of concurrent calls.").Set(config.max_calls);
    AddGauge("queued_calls_limit", "Maximum number of calls that wait for memory.")
        .Set(config.max_queue);
    AddGauge("memory_limit_bytes", "The memory budget.")
        .Set(static_cast<double>(config.memory_limit));
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    const GaugeSnapshot snapshot = get_snapshot_();
    open_calls_.Set(snapshot.open_calls);
    queued_calls_.Set(snapshot.memory.queued_calls);
    reserved_bytes_.Set(static_cast<double>(snapshot.memory.reserved_bytes));
    stored_bytes_.Set(static_cast<double>(snapshot.memory.stored_bytes));
    resident_bytes_.Set(static_cast<double>(ReadResidentBytes()));
    stored_objects_.Set(snapshot.stored_objects);
    if (const cuda::Runtime* runtime = cuda::GetRuntime()) {
      device_cache_bytes_.Add({{"device", runtime->device->GetName()}})
          .Set(static_cast<double>(runtime->cached_bytes));
    }
    return registry_.Collect();
  }

  void AddMethod(const std::string& method) {
    using enum absl::StatusCode;
    const std::scoped_lock lock(mutex_);
    for (const auto code : {kOk, kUnavailable, kResourceExhausted, kInternal}) {
      GetOutcomeSeries(method, code);
    }
  }

  void RecordCall(const CallRecord& record) {
    received_bytes_.Increment(static_cast<double>(record.received_bytes));
    sent_bytes_.Increment(static_cast<double>(record.sent_bytes));
    const std::scoped_lock lock(mutex_);
    const OutcomeSeries& outcome = GetOutcomeSeries(record.method, record.status.code());
    outcome.calls->Increment();
    if (record.status.ok()) outcome.duration->Observe(record.seconds);
    if (record.operation) RecordOperation(*record.operation);
    if (record.array_operation) RecordArrayOperation(*record.array_operation);
  }

 private:
  struct OutcomeSeries {
    Counter* calls = nullptr;
    Histogram* duration = nullptr;
  };

  struct KernelSeries {
    Labels labels;
    Labels selection_labels;  // Those in `labels`, and whether the kernel was forced.
    Counter* kernel_products = nullptr;
    // Null until the kernel is the dominant one of a call.
    Counter* selections = nullptr;
    Counter* products = nullptr;
    Counter* compute_seconds = nullptr;
    Histogram* throughput = nullptr;
    std::array<Histogram*, Names<Phase>::kNames.size()> phases{};
    // Null until a report has the value.
    Histogram* prepare_seconds = nullptr;
    Histogram* estimated_speedup = nullptr;
    Counter* cycles = nullptr;
    Counter* instructions = nullptr;
    Counter* cache_misses = nullptr;
  };

  template <typename Builder>
  auto& AddFamily(Builder builder, const char* name, const char* help) {
    return builder.Name(absl::StrCat("sparsewire_", name))
        .Help(help)
        .Labels(common_labels_)
        .Register(registry_);
  }
  Family<Counter>& AddCounterFamily(const char* name, const char* help) {
    return AddFamily(prometheus::BuildCounter(), name, help);
  }
  Family<Histogram>& AddHistogramFamily(const char* name, const char* help) {
    return AddFamily(prometheus::BuildHistogram(), name, help);
  }
  Family<Gauge>& AddGaugeFamily(const char* name, const char* help) {
    return AddFamily(prometheus::BuildGauge(), name, help);
  }
  Gauge& AddGauge(const char* name, const char* help, const Labels& labels = {}) {
    return AddGaugeFamily(name, help).Add(labels);
  }

  OutcomeSeries& GetOutcomeSeries(const std::string& method, absl::StatusCode code) {
    OutcomeSeries& series = outcomes_[{method, code}];
    if (series.calls == nullptr) {
      series.calls = &calls_.Add({{"method", method}, {"status", absl::StatusCodeToString(code)}});
      series.duration = &duration_.Add({{"method", method}}, GetSecondsBuckets());
    }
    return series;
  }

  KernelSeries& GetKernelSeries(const OperationRecord& operation, Backend backend,
                                const std::string& policy) {
    const ValueType type = operation.report.type;
    KernelSeries& series = kernels_[{operation.name, backend, policy, type, operation.is_forced}];
    if (series.kernel_products == nullptr) {
      series.labels = {{"operation", operation.name},
                       {"backend", Name(backend)},
                       {"policy", policy},
                       {"type", Name(type)}};
      series.selection_labels =
          AddLabel(series.labels, "selection", operation.is_forced ? "forced" : "auto");
      series.kernel_products = &kernel_products_.Add(series.selection_labels);
    }
    return series;
  }

  // The dominant kernel of a call is the one that computed the most scalar multiplications.
  KernelSeries& GetDominantKernelSeries(const OperationRecord& operation) {
    KernelSeries& series =
        GetKernelSeries(operation, operation.report.backend, operation.report.policy);
    if (series.selections == nullptr) {
      series.selections = &selections_.Add(series.selection_labels);
      series.products = &products_.Add(series.labels);
      series.compute_seconds = &compute_seconds_.Add(series.labels);
      series.throughput = &throughput_.Add(series.labels, GetFlopsBuckets());
      for (size_t phase = 0; phase < series.phases.size(); ++phase) {
        series.phases[phase] = &phase_seconds_.Add(
            AddLabel(series.labels, "phase", Names<Phase>::kNames[phase]), GetSecondsBuckets());
      }
    }
    return series;
  }

  void RecordOperation(const OperationRecord& operation) {
    const Report& report = operation.report;
    for (const KernelShare& share : report.kernels) {
      GetKernelSeries(operation, share.backend, share.policy)
          .kernel_products->Increment(static_cast<double>(share.products));
    }
    KernelSeries& series = GetDominantKernelSeries(operation);
    series.selections->Increment();
    series.products->Increment(static_cast<double>(report.products));
    series.compute_seconds->Increment(report.compute_seconds());
    series.throughput->Observe(report.gflops() * 1e9);
    for (size_t phase = 0; phase < series.phases.size(); ++phase) {
      if (report.phase_seconds[phase] > 0) {
        series.phases[phase]->Observe(report.phase_seconds[phase]);
      }
    }
    if (operation.prepare_seconds) {
      if (series.prepare_seconds == nullptr) {
        series.prepare_seconds = &prepare_seconds_.Add(series.labels, GetSecondsBuckets());
      }
      series.prepare_seconds->Observe(*operation.prepare_seconds);
    }
    if (report.device && report.transfer_seconds) {
      transfer_seconds_.Add(AddLabel(series.labels, "device", report.device->c_str()))
          .Increment(*report.transfer_seconds);
    }
    if (report.speedup) {
      speedup_
          .Add(AddLabel(series.selection_labels, "baseline", Name(report.speedup->baseline)),
               GetSpeedupBuckets())
          .Observe(report.speedup->ratio);
    }
    if (report.estimated_speedup) {
      if (series.estimated_speedup == nullptr) {
        series.estimated_speedup = &estimated_speedup_.Add(series.labels, GetSpeedupBuckets());
      }
      series.estimated_speedup->Observe(*report.estimated_speedup);
    }
    const auto add_count = [&](std::optional<int64_t> count, Family<Counter>& family,
                               Counter*& counter) {
      if (!count) return;
      if (counter == nullptr) counter = &family.Add(series.labels);
      counter->Increment(static_cast<double>(*count));
    };
    add_count(report.cycles, cycles_, series.cycles);
    add_count(report.instructions, instructions_, series.instructions);
    add_count(report.cache_misses, cache_misses_, series.cache_misses);
  }

  void RecordArrayOperation(const ArrayOperationRecord& record) {
    Histogram*& series = array_operations_[record.operation];
    if (series == nullptr) {
      series = &array_operation_seconds_.Add({{"operation", Name(record.operation)}},
                                             GetSecondsBuckets());
    }
    series->Observe(record.compute_seconds);
  }

  const Labels common_labels_;
  const std::function<GaugeSnapshot()> get_snapshot_;
  prometheus::Registry registry_;

  Family<Counter>& calls_ = AddCounterFamily("calls_total", "Finished calls.");
  Family<Histogram>& duration_ =
      AddHistogramFamily("call_duration_seconds", "Server-side duration of successful calls.");
  Family<Counter>& wire_bytes_ =
      AddCounterFamily("wire_bytes_total", "Message bytes received and sent.");
  Counter& received_bytes_ = wire_bytes_.Add({{"direction", "received"}});
  Counter& sent_bytes_ = wire_bytes_.Add({{"direction", "sent"}});

  Family<Counter>& selections_ =
      AddCounterFamily("selections_total", "Calls in which this kernel was dominant.");
  Family<Counter>& products_ = AddCounterFamily(
      "products_total", "Scalar multiplications of calls in which this kernel was dominant.");
  Family<Counter>& compute_seconds_ =
      AddCounterFamily("compute_seconds_total",
                       "Analyze and multiply time of calls in which this kernel was dominant.");
  Family<Counter>& kernel_products_ = AddCounterFamily(
      "kernel_products_total", "Scalar multiplications that this kernel computed, in any call.");
  Family<Histogram>& throughput_ =
      AddHistogramFamily("throughput_flops", "Arithmetic operations per second of each call.");
  Family<Histogram>& phase_seconds_ = AddHistogramFamily("phase_seconds", "Time in each phase.");
  Family<Histogram>& prepare_seconds_ =
      AddHistogramFamily("prepare_seconds", "Time to prepare a matrix for dense operands.");
  Family<Histogram>& speedup_ =
      AddHistogramFamily("speedup_ratio", "Measured speedup over the best scalar code.");
  Family<Histogram>& estimated_speedup_ = AddHistogramFamily(
      "estimated_speedup_ratio", "Estimated speedup of the calls in which none was measured.");
  Family<Counter>& cycles_ = AddCounterFamily("cycles_total", "Processor cycles in the kernels.");
  Family<Counter>& instructions_ =
      AddCounterFamily("instructions_total", "Instructions retired in the kernels.");
  Family<Counter>& cache_misses_ =
      AddCounterFamily("cache_misses_total", "Cache misses in the kernels.");
  Family<Counter>& transfer_seconds_ =
      AddCounterFamily("transfer_seconds_total", "Time of the copies to and from the GPU.");
  Family<Gauge>& device_cache_bytes_ =
      AddGaugeFamily("device_cache_bytes", "Bytes of stored matrices on the GPU.");
  Family<Histogram>& array_operation_seconds_ =
      AddHistogramFamily("array_operation_seconds", "Compute time of each array operation.");

  Gauge& open_calls_ = AddGauge("open_calls", "Active calls, including queued ones.");
  Gauge& queued_calls_ = AddGauge("queued_calls", "Calls that wait for memory.");
  Gauge& reserved_bytes_ =
      AddGauge("memory_reserved_bytes", "Reserved bytes of the memory budget.");
  Gauge& stored_bytes_ = AddGauge("memory_stored_bytes", "Bytes reserved for stored objects.");
  Gauge& resident_bytes_ = AddGauge("memory_resident_bytes", "The process's resident size.");
  Gauge& stored_objects_ = AddGauge("stored_objects", "Stored matrices, arrays and plans.");

  std::mutex mutex_;
  std::map<std::pair<std::string, absl::StatusCode>, OutcomeSeries> outcomes_;
  std::map<std::tuple<std::string, Backend, std::string, ValueType, bool>, KernelSeries> kernels_;
  std::map<ArrayOperation, Histogram*> array_operations_;
};

struct Metrics::Endpoint : prometheus::Exposer {
  using Exposer::Exposer;
};

Metrics::Metrics(const Config& config, const MachineInfo& machine,
                 std::function<GaugeSnapshot()> get_snapshot)
    : collector_(std::make_shared<Collector>(config, machine, std::move(get_snapshot))) {}

Metrics::~Metrics() = default;

void Metrics::AddMethod(const std::string& method) { collector_->AddMethod(method); }

void Metrics::RecordCall(const CallRecord& record) { collector_->RecordCall(record); }

absl::StatusOr<int> Metrics::Listen(const std::string& address) {
  try {
    // An idle connection occupies one of the threads until the request timeout, which is 30 s by
    // default.
    endpoint_ = std::make_unique<Endpoint>(std::vector<std::string>{
        "listening_ports", address, "num_threads", "4", "request_timeout_ms", "2000"});
  } catch (const std::exception&) {
    return absl::UnavailableError(absl::StrCat(
        "cannot serve metrics on ", address,
        ": the port is in use, or the host is not an IPv4 address of this machine; set "
        "--metrics-listen to another address, or to off"));
  }
  endpoint_->RegisterCollectable(collector_);
  return endpoint_->GetListeningPorts().front();
}

std::string Metrics::Serialize() const {
  return prometheus::TextSerializer().Serialize(collector_->Collect());
}

}  // namespace sparsewire::server
