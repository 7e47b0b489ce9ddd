// Speedup measurement, the sampler that bounds its overhead, and estimates from its samples.
#include "core/dispatch/speedup.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/runtime/cancellation.h"
#include "core/runtime/memory.h"
#include "core/runtime/phase_timer.h"
#include "sparsewire/speedup_sampler.h"

namespace sparsewire {

bool SpeedupSampler::ShouldSample(const std::string& policy, ValueType type,
                                  double compute_seconds) {
  // A sample is debited only after it has run, so 20% of the budget is a margin for samples that
  // are in flight.
  constexpr double kCreditRate = 0.8 * kMaxOverheadFraction;
  const std::scoped_lock lock(mutex_);
  const bool has_credit = credit_seconds_ >= 0;
  credit_seconds_ += kCreditRate * compute_seconds;
  const bool is_first_call = sampled_kernels_.emplace(policy, type).second;
  return is_first_call || has_credit;
}

void SpeedupSampler::RecordSampleTime(double seconds) {
  const std::scoped_lock lock(mutex_);
  credit_seconds_ -= seconds;
}

// Inverse distance weighting.
double SpeedupSampler::InterpolateCorrection(const std::vector<Measurement>& history,
                                             const Prediction& prediction) {
  // A factor of 16 in size counts as much as a factor of 2 in modelled speedup.
  constexpr double kSizeWeight = 0.25;
  // Measurements that are closer than this count about equally, which averages their noise.
  constexpr double kMinDistance = 0.02;
  const double products = std::log(prediction.products);
  const double modelled_speedup = std::log(prediction.modelled_speedup);
  double weighted_sum = 0;
  double total_weight = 0;
  for (const Measurement& measurement : history) {
    const double distance = kMinDistance + kSizeWeight * std::abs(measurement.products - products) +
                            std::abs(measurement.modelled_speedup - modelled_speedup);
    weighted_sum += measurement.correction / (distance * distance);
    total_weight += 1 / (distance * distance);
  }
  return history.empty() ? 0 : weighted_sum / total_weight;
}

void SpeedupSampler::RecordMeasurement(const Prediction& prediction, double measured_speedup) {
  constexpr size_t kMaxHistoryLength = 32;
  Measurement measurement{.products = std::log(prediction.products),
                          .modelled_speedup = std::log(prediction.modelled_speedup),
                          .correction = std::log(measured_speedup / prediction.modelled_speedup)};
  const std::scoped_lock lock(mutex_);
  std::vector<Measurement>& history = histories_[{prediction.kernel, prediction.type}];
  if (!history.empty()) {
    measurement.error =
        std::abs(measurement.correction - InterpolateCorrection(history, prediction));
  }
  if (history.size() == kMaxHistoryLength) history.erase(history.begin());
  history.push_back(measurement);
}

SpeedupSampler::Estimate SpeedupSampler::EstimateSpeedup(const Prediction& prediction) const {
  const std::scoped_lock lock(mutex_);
  const auto entry = histories_.find({prediction.kernel, prediction.type});
  if (entry == histories_.end()) return {prediction.modelled_speedup};
  const std::vector<Measurement>& history = entry->second;
  Estimate estimate{prediction.modelled_speedup *
                    std::exp(InterpolateCorrection(history, prediction))};
  double error_sum = 0;
  int error_count = 0;
  for (const Measurement& measurement : history) {
    error_sum += measurement.error.value_or(0);
    error_count += measurement.error ? 1 : 0;
  }
  if (error_count > 0) estimate.error = std::expm1(error_sum / error_count);
  return estimate;
}

void RecordSpeedupEstimate(absl::string_view operation, double modelled_speedup,
                           const Context& context, Report& report) {
  if (context.sampler == nullptr || report.products == 0) return;
  const SpeedupSampler::Prediction prediction{
      absl::StrCat(operation, "/", Name(report.backend), "/", report.policy), report.type,
      report.products, std::isnormal(modelled_speedup) ? modelled_speedup : 1};
  if (report.speedup) return context.sampler->RecordMeasurement(prediction, report.speedup->ratio);
  const SpeedupSampler::Estimate estimate = context.sampler->EstimateSpeedup(prediction);
  report.estimated_speedup = estimate.speedup;
  report.estimated_speedup_error = estimate.error;
}

absl::Status RecordSpeedup(
    absl::string_view operation, Baseline baseline, const Context& context,
    absl::FunctionRef<absl::StatusOr<double>(const Context&)> measure_speedup, Report& report) {
  if (baseline == Baseline::kNone || report.products == 0) return absl::OkStatus();
  const bool is_sampled = baseline == Baseline::kSampled;
  if (is_sampled && (context.sampler == nullptr || !IsSpeedupSampled(report.backend) ||
                     !context.sampler->ShouldSample(absl::StrCat(operation, "/", report.policy),
                                                    report.type, report.compute_seconds()))) {
    return absl::OkStatus();
  }
  absl::StatusOr<double> ratio;
  {
    const PhaseTimer timer(report.seconds(Phase::kBaseline));
    Context completed = WithFixedProgress(context, 1);
    completed.counters = nullptr;
    ratio = measure_speedup(is_sampled ? WithNonBlockingReservation(completed) : completed);
  }
  if (is_sampled) context.sampler->RecordSampleTime(report.seconds(Phase::kBaseline));
  if (ratio.ok() && std::isnormal(*ratio)) report.speedup = Speedup{*ratio, baseline};
  // The caller did not request a sample, so a lack of memory for it must not fail the operation.
  if (is_sampled && absl::IsResourceExhausted(ratio.status())) return absl::OkStatus();
  return ratio.status();
}

}  // namespace sparsewire
