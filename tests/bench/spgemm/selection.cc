// The steps of selection.py. `measure` and `fit` are the two halves of tuning the SpGEMM kernels:
//
//   measure TIMINGS               saves raw timings, which only the same build can read
//   fit TIMINGS...                prints the profile for all of them, with the last one's caches
//   compare PROFILE VARIANT TYPE A B
//                                 prints the time of `auto`, of the scalar backend and of each
//                                 kernel. PROFILE may be "built-in". VARIANT is a list of the
//                                 settings "unsorted" and "rounds=N".
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/tuning/spgemm.h"
#include "sparsewire/profile_file.h"
#include "tests/bench/spgemm/operands.h"

namespace sparsewire::bench {
namespace {

// Reads or writes the bytes of a trivially copyable value, depending on the stream's type.
void TransferValue(std::ifstream& file, auto& value) {
  if (!file.read(reinterpret_cast<char*>(&value), sizeof(value))) {
    ExitWithError("cannot read the timings file");
  }
}

void TransferValue(std::ofstream& file, const auto& value) {
  if (!file.write(reinterpret_cast<const char*>(&value), sizeof(value))) {
    ExitWithError("cannot write the timings file");
  }
}

// Returns `elements`, resized if `file` is read.
auto& TransferSize(auto& file, auto& elements) {
  size_t size = elements.size();
  TransferValue(file, size);
  elements.resize(size);
  return elements;
}

void TransferMeasurements(auto file, SpGEMMMeasurements& measurements) {
  MachineProfile& profile = measurements.profile;
  TransferValue(file, profile.tile_bytes);
  TransferValue(file, profile.cache_sizes);
  TransferValue(file, profile.pack_nanoseconds);
  TransferValue(file, profile.record_nanoseconds);
  TransferValue(file, profile.transpose_nanoseconds);
  for (std::vector<CaseTiming>& timings : TransferSize(file, measurements.conditions)) {
    for (CaseTiming& timing : TransferSize(file, timings)) {
      TransferValue(file, timing.args);
      for (auto& block : TransferSize(file, timing.statistics)) TransferValue(file, block);
      for (double& time : TransferSize(file, timing.nanoseconds)) TransferValue(file, time);
    }
  }
}

void SaveMeasurements(const std::string& path) {
  SpGEMMMeasurements measurements = GetValueOrExit(MeasureSpGEMM({}, {}));
  TransferMeasurements(std::ofstream(path, std::ios::binary), measurements);
}

void PrintFittedProfile(std::span<const std::string> paths) {
  SpGEMMMeasurements all;
  std::vector<MachineProfile> profiles;
  for (const std::string& path : paths) {
    SpGEMMMeasurements measurements;
    TransferMeasurements(std::ifstream(path, std::ios::binary), measurements);
    profiles.push_back(all.profile = measurements.profile);
    for (auto& timings : measurements.conditions) all.conditions.push_back(std::move(timings));
  }
  for (const auto cost : {&MachineProfile::pack_nanoseconds, &MachineProfile::record_nanoseconds,
                          &MachineProfile::transpose_nanoseconds}) {
    all.profile.*cost = 0;
    for (const MachineProfile& profile : profiles) {
      all.profile.*cost += profile.*cost / static_cast<double>(profiles.size());
    }
  }
  std::fputs(FormatProfile(FitSpGEMMProfile(all)).c_str(), stdout);
}

// Prints a line for each candidate: its name, its best time in seconds, and the kernel that ran.
void CompareKernels(const std::string& profile_path, const Settings& settings,
                    const Operands& operands) {
  struct Candidate {
    std::string name;
    SpGEMMOptions options;
    double seconds = std::numeric_limits<double>::infinity();
    Report report;
  };
  std::vector<Candidate> candidates = {{"auto"}, {"scalar", {.backend = Backend::kScalar}}};
  for (const KernelDescriptor& descriptor : GetSpGEMMKernels()) {
    if (descriptor.Requires(kernels::kMask) || IsDuplicateKernel(descriptor)) continue;
    candidates.push_back({absl::StrCat(Name(descriptor.backend), "/", descriptor.kernel->policy),
                          {.backend = descriptor.backend, .policy = descriptor.kernel->policy}});
  }
  const auto profile =
      profile_path == "built-in" ? nullptr : GetValueOrExit(ReadProfile(profile_path));
  const auto multiply = [&](SpGEMMOptions options) {
    options.threads = 1;
    options.baseline = Baseline::kNone;
    const Context context{.profile = profile.get()};
    return settings.contains("unsorted")
               ? GetValueOrExit(SpGEMMUnsorted(operands, options, context)).report
               : GetValueOrExit(SpGEMM(operands, options, context)).report;
  };
  multiply({});  // Warms the caches.
  for (int round = std::stoi(settings.at("rounds")); round > 0; --round) {
    for (Candidate& candidate : candidates) {
      candidate.report = multiply(candidate.options);
      candidate.seconds = std::min(candidate.seconds, candidate.report.compute_seconds());
    }
  }
  for (const auto& [name, options, seconds, report] : candidates) {
    std::printf("%s %g %s/%s\n", name.c_str(), seconds, Name(report.backend),
                report.policy.c_str());
  }
}

void RunStep(std::span<const std::string> words) {
  DisableHeapTrimming();
  if (words.size() == 2 && words[0] == "measure") return SaveMeasurements(words[1]);
  if (words.size() >= 2 && words[0] == "fit") return PrintFittedProfile(words.subspan(1));
  if (words.size() != 6 || words[0] != "compare") ExitWithError("invalid arguments");
  CompareKernels(words[1], ParseVariant(words[2]),
                 BuildOperands({.type = words[3], .operand_paths = {words[4], words[5]}}));
}

}  // namespace
}  // namespace sparsewire::bench

int main(int argc, char** argv) {
  sparsewire::bench::RunStep(std::vector<std::string>(argv + 1, argv + argc));
}
