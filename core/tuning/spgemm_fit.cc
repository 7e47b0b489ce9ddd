// Fits the cost coefficients of all SpGEMM kernels together, by iteratively reweighted least
// squares. Selection needs only the ratios between the fastest kernels of a case, so the fit
// tolerates an error that all kernels of a case share, and one in a kernel that is clearly slower.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/tuning/nnls.h"
#include "core/tuning/spgemm.h"

namespace sparsewire {
namespace {

constexpr int kReweightingCount = 6;

// The fraction of a case's common log error that is tolerated. The rest keeps the predictions
// comparable to the cost of preparing B.
constexpr double kCommonErrorFraction = 0.95;

// Log errors above this count linearly (Huber loss), which limits the effect of a disturbed timing.
constexpr double kMaxQuadraticError = 0.15;

class JointFit {
 public:
  void AddCase(const CaseTiming& timing, const kernels::CacheSizes& cache_sizes) {
    Case& fit_case = cases_.emplace_back();
    for (size_t i = 0; i < timing.nanoseconds.size(); ++i) {
      if (timing.nanoseconds[i] == 0) continue;
      const kernels::SpGEMMKernel& kernel = *GetSpGEMMKernels()[i].kernel;
      fit_case.samples.push_back(
          {i, SumCostFeatures(kernel, timing, cache_sizes), timing.nanoseconds[i]});
      fit_case.min_nanoseconds = std::min(fit_case.min_nanoseconds, timing.nanoseconds[i]);
    }
  }

  // Returns the coefficients, indexed like GetSpGEMMKernels(). They are 0 for an untimed kernel.
  std::vector<kernels::CostFeatures> Solve() {
    std::vector<kernels::CostFeatures> coefficients(GetSpGEMMKernels().size());
    for (int iteration = 0; iteration < kReweightingCount; ++iteration) {
      std::vector<std::vector<Timing>> timings(coefficients.size());
      for (const Case& fit_case : cases_) {
        for (const Sample& sample : fit_case.samples) {
          const double error = std::abs(sample.log_error - fit_case.log_scale);
          timings[sample.kernel_index].push_back(
              {sample.features, sample.nanoseconds * std::exp(fit_case.log_scale),
               GetRelevance(fit_case, sample) / std::max(1.0, error / kMaxQuadraticError)});
        }
      }
      std::ranges::transform(timings, coefficients.begin(), FitCostCoefficients);
      UpdateErrors(coefficients);
    }
    return coefficients;
  }

 private:
  struct Sample {
    size_t kernel_index;
    kernels::CostFeatures features;
    double nanoseconds;
    double log_error = 0;  // log(predicted time / measured time).
  };

  struct Case {
    std::vector<Sample> samples;
    double min_nanoseconds = std::numeric_limits<double>::infinity();
    double log_scale = 0;  // The tolerated part of the samples' common log error.
  };

  // Returns 1 for a kernel that is, or is predicted to be, the fastest, and less for slower ones.
  // It never reaches 0, because the slow cases determine the cost of a kernel's cache misses.
  static double GetRelevance(const Case& fit_case, const Sample& sample) {
    const double underestimate = std::exp(std::max(0.0, fit_case.log_scale - sample.log_error));
    return std::min(1.0, fit_case.min_nanoseconds / sample.nanoseconds * underestimate);
  }

  void UpdateErrors(std::span<const kernels::CostFeatures> coefficients) {
    double mean_log_scale = 0;
    for (Case& fit_case : cases_) {
      double weighted_error = 0;
      double total_weight = 0;
      for (Sample& sample : fit_case.samples) {
        const double weight = GetRelevance(fit_case, sample);
        const double predicted = std::inner_product(sample.features.begin(), sample.features.end(),
                                                    coefficients[sample.kernel_index].begin(), 1.0);
        sample.log_error = std::log(predicted / sample.nanoseconds);
        weighted_error += weight * sample.log_error;
        total_weight += weight;
      }
      fit_case.log_scale = kCommonErrorFraction * weighted_error / total_weight;
      mean_log_scale += fit_case.log_scale / static_cast<double>(cases_.size());
    }
    for (Case& fit_case : cases_) fit_case.log_scale -= mean_log_scale;
  }

  std::vector<Case> cases_;
};

// Returns the mean coefficients over the conditions, indexed like GetSpGEMMKernels().
std::vector<kernels::CostFeatures> FitMeanCoefficients(const SpGEMMMeasurements& measurements,
                                                       ValueType type) {
  std::vector<kernels::CostFeatures> means(GetSpGEMMKernels().size());
  const auto condition_count = static_cast<double>(measurements.conditions.size());
  for (const std::vector<CaseTiming>& timings : measurements.conditions) {
    // Cases with and without a mask have no kernel in common.
    for (const bool has_mask : {false, true}) {
      JointFit fit;
      for (const CaseTiming& timing : timings) {
        if (timing.args.type != type || (timing.args.mask.nnz > 0) != has_mask) continue;
        fit.AddCase(timing, measurements.profile.cache_sizes);
      }
      const std::vector<kernels::CostFeatures> coefficients = fit.Solve();
      for (size_t i = 0; i < means.size(); ++i) {
        std::ranges::transform(means[i], coefficients[i], means[i].begin(),
                               [&](double mean, double x) { return mean + x / condition_count; });
      }
    }
  }
  return means;
}

}  // namespace

kernels::CostFeatures SumCostFeatures(const kernels::SpGEMMKernel& kernel, const CaseTiming& timing,
                                      const kernels::CacheSizes& cache_sizes) {
  kernels::SpGEMMArguments args = timing.args;
  args.cache_sizes = cache_sizes;
  kernels::CostFeatures total{};
  for (const kernels::Statistics& statistics : timing.statistics) {
    std::ranges::transform(total, kernel.estimate_cost_features(statistics, args), total.begin(),
                           std::plus());
  }
  return total;
}

MachineProfile FitSpGEMMProfile(const SpGEMMMeasurements& measurements) {
  MachineProfile profile = measurements.profile;
  profile.name = absl::StrCat("tuned on ", GetKernelTable(Backend::kAuto).isa);
  for (const ValueType type : {ValueType::kF32, ValueType::kF64}) {
    const std::vector<kernels::CostFeatures> coefficients = FitMeanCoefficients(measurements, type);
    for (size_t i = 0; i < coefficients.size(); ++i) {
      if (coefficients[i] == kernels::CostFeatures{}) continue;
      const auto [backend, kernel] = GetSpGEMMKernels()[i];
      profile.kernels.push_back({backend, kernel->policy, coefficients[i], type});
    }
  }
  return profile;
}

}  // namespace sparsewire
