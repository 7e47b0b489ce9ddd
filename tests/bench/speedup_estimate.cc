// Prints the error of `estimated_speedup` for the matrix files in its arguments. Each matrix is
// estimated from the measurements of all the others.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sparsewire/matrix_file.h"
#include "sparsewire/plan.h"
#include "sparsewire/speedup_sampler.h"
#include "sparsewire/spgemm.h"
#include "sparsewire/spmm.h"
#include "tests/support/matrices.h"

namespace sparsewire {
namespace {

struct Observation {
  SpeedupSampler::Prediction prediction;
  double measured_speedup = 0;
};

// `run(baseline, context)` returns a report.
Observation ObserveSpeedup(const auto& run) {
  SpeedupSampler sampler;  // Without measurements, its estimate is the cost model's.
  const auto report = run(Baseline::kNone, Context{.sampler = &sampler});
  return {{absl::StrCat(Name(report.backend), "/", report.policy), report.type, report.products,
           report.estimated_speedup.value()},
          run(Baseline::kFull, Context()).speedup.value().ratio};
}

// `ratios` are estimates divided by measurements.
void PrintErrors(const std::string& label, std::vector<double> ratios) {
  for (double& ratio : ratios) ratio = std::max(ratio, 1 / ratio);
  std::ranges::sort(ratios);
  const auto get_percent = [&](size_t index) { return 100 * (ratios[index] - 1); };
  std::printf("%s: median %.0f%%, 90th percentile %.0f%%, maximum %.0f%%\n", label.c_str(),
              get_percent(ratios.size() / 2), get_percent(ratios.size() * 9 / 10),
              get_percent(ratios.size() - 1));
}

void EvaluateEstimates(const std::string& operation, const std::vector<Observation>& observations) {
  std::vector<double> modelled_ratios;
  std::vector<double> corrected_ratios;
  for (const Observation& excluded : observations) {
    SpeedupSampler sampler;
    for (const Observation& other : observations) {
      if (&other != &excluded) sampler.RecordMeasurement(other.prediction, other.measured_speedup);
    }
    const auto& [prediction, measured] = excluded;
    const double estimate = sampler.EstimateSpeedup(prediction).speedup;
    std::printf("%s, %s: modelled %.2f, corrected %.2f, measured %.2f\n", operation.c_str(),
                prediction.kernel.c_str(), prediction.modelled_speedup, estimate, measured);
    modelled_ratios.push_back(prediction.modelled_speedup / measured);
    corrected_ratios.push_back(estimate / measured);
  }
  PrintErrors(operation + ", error of the cost model", modelled_ratios);
  PrintErrors(operation + ", error after correction", corrected_ratios);
}

void EvaluateFiles(const std::vector<std::string>& paths) {
  std::map<std::string, std::vector<Observation>> observations;
  for (const std::string& path : paths) {
    const CsrMatrix a = GetValueOrThrow(ReadMatrixFile(path));
    const auto make_options = [&](Baseline baseline) {
      return SpGEMMOptions{.transpose_b = a.rows() != a.cols(), .threads = 1, .baseline = baseline};
    };
    observations["SpGEMM"].push_back(ObserveSpeedup([&](Baseline baseline, const Context& context) {
      return GetValueOrThrow(SpGEMM(a, a, make_options(baseline), context)).report;
    }));
    observations["Plan"].push_back(ObserveSpeedup([&](Baseline baseline, const Context& context) {
      const Plan plan = GetValueOrThrow(Plan::Analyze({a, a}, make_options(baseline), context));
      return GetValueOrThrow(plan.Multiply(Operands{a, a}, context)).report;
    }));
    for (const int64_t vectors : {1, 8}) {
      const DenseMatrix x = MakeRandomVectors(a.cols(), vectors);
      observations[absl::StrCat("SpMM with ", vectors, " vectors")].push_back(
          ObserveSpeedup([&](Baseline baseline, const Context& context) {
            const SpMMPlan plan =
                GetValueOrThrow(SpMMPlan::Prepare(a, x.view().shape(), {}, context));
            DenseMatrix y(plan.result_shape());
            return GetValueOrThrow(plan.Multiply(x.view(), y.mutable_view(),
                                                 {.threads = 1, .baseline = baseline}, context));
          }));
    }
  }
  for (const auto& [operation, list] : observations) EvaluateEstimates(operation, list);
}

}  // namespace
}  // namespace sparsewire

int main(int argc, char** argv) { sparsewire::EvaluateFiles({argv + 1, argv + argc}); }
