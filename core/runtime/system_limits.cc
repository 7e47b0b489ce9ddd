// Reads the process's limits from the affinity mask, sysconf and the cgroup file system.
#include "core/runtime/system_limits.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"

namespace sparsewire {
namespace {

// Returns the integers at the start of a file. Returns none for "max" or a missing file.
std::vector<int64_t> ReadIntegers(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; file >> number;) numbers.push_back(number);
  return numbers;
}

// Lowers `limits` to those set in the cgroup directory `group`.
void ApplyGroupLimits(const std::filesystem::path& group, CgroupLimits& limits) {
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    for (const int64_t bytes : ReadIntegers(group / file)) {
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);
    }
  }
  std::vector<int64_t> quota_and_period;
  for (const char* file : {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
    std::ranges::copy(ReadIntegers(group / file), std::back_inserter(quota_and_period));
  }
  if (quota_and_period.size() == 2 && quota_and_period[0] > 0) {
    limits.cpus = std::min(limits.cpus, static_cast<double>(quota_and_period[0]) /
                                            static_cast<double>(quota_and_period[1]));
  }
}

}  // namespace

CgroupLimits ReadCgroupLimits(const std::filesystem::path& membership_file,
                              const std::filesystem::path& mount_directory) {
  CgroupLimits limits;
  std::ifstream file(membership_file);
  // Each line is "id:controllers:path". In cgroup v2 the controller list is empty; in v1 it is the
  // name of the mount point. A container may have its own group mounted as the root, so every level
  // of the path is read.
  for (std::string line; std::getline(file, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    std::filesystem::path group = mount_directory / fields[1];
    ApplyGroupLimits(group, limits);
    for (const auto& level : std::filesystem::path(fields[2]).relative_path()) {
      ApplyGroupLimits(group /= level, limits);
    }
  }
  return limits;
}

int GetDefaultThreadCount(int cpu_count, const char* omp_num_threads) {
  const absl::string_view list = absl::NullSafeStringView(omp_num_threads);
  int limit = 0;
  const bool is_valid = absl::SimpleAtoi(list.substr(0, list.find(',')), &limit) && limit > 0;
  return is_valid ? std::min(limit, cpu_count) : cpu_count;
}

const SystemLimits& GetSystemLimits() {
  static const SystemLimits limits = [] {
    const CgroupLimits cgroup = ReadCgroupLimits();
    cpu_set_t affinity;
    const int affinity_count =
        sched_getaffinity(0, sizeof(affinity), &affinity) == 0 ? CPU_COUNT(&affinity) : 1;
    const auto cpu_count =
        static_cast<int>(std::min<double>(affinity_count, std::ceil(cgroup.cpus)));
    return SystemLimits{
        .cpu_count = cpu_count,
        .default_thread_count = GetDefaultThreadCount(cpu_count, std::getenv("OMP_NUM_THREADS")),
        .memory_bytes =
            std::min(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), cgroup.memory_bytes),
    };
  }();
  return limits;
}

}  // namespace sparsewire
