// Selects the calls whose speedup is measured, and estimates the speedup of the others.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sparsewire/values.h"

namespace sparsewire {

// A token bucket: each call earns credit in proportion to its compute time, and each sample spends
// its own duration. The calls under one profile share it through Context::sampler. Thread-safe.
class SpeedupSampler {
 public:
  // The maximum fraction that sampling adds to the compute time of a long sequence of calls.
  static constexpr double kMaxOverheadFraction = 0.03;

  // What is known about a call's speedup without a measurement.
  struct Prediction {
    std::string kernel;  // Identifies the operation, backend and policy.
    ValueType type = ValueType::kF64;
    int64_t products = 1;
    double modelled_speedup = 1;  // The cost model's value, which must be positive.
  };

  struct Estimate {
    double speedup = 1;
    // The mean relative error with which the kernel's recent measurements were estimated before
    // they were taken. Empty until it has two.
    std::optional<double> error;
  };

  // Credits `compute_seconds` of a finished call, and returns whether to sample it: always for the
  // first call with this `policy` and `type`, and otherwise only if the credit is not negative.
  bool ShouldSample(const std::string& policy, ValueType type, double compute_seconds);

  // Debits the duration of a sample.
  void RecordSampleTime(double seconds);

  void RecordMeasurement(const Prediction& prediction, double measured_speedup);

  // Returns the modelled speedup, corrected by the recent measurements of the same kernel and type.
  // Those of calls with a similar size and modelled speedup have the most weight.
  Estimate EstimateSpeedup(const Prediction& prediction) const;

 private:
  // All members are natural logarithms.
  struct Measurement {
    double products = 0;
    double modelled_speedup = 0;
    double correction = 0;        // Of the measured speedup divided by the modelled one.
    std::optional<double> error;  // Of the factor between it and the preceding estimate.
  };
  using KernelKey = std::pair<std::string, ValueType>;

  static double InterpolateCorrection(const std::vector<Measurement>& history,
                                      const Prediction& prediction);

  mutable std::mutex mutex_;
  std::set<KernelKey> sampled_kernels_;
  double credit_seconds_ = 0;
  std::map<KernelKey, std::vector<Measurement>> histories_;  // Each is oldest first.
};

}  // namespace sparsewire
