// The CPU and memory limits of this process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>

namespace sparsewire {

struct CgroupLimits {
  double cpus = std::numeric_limits<double>::infinity();
  int64_t memory_bytes = std::numeric_limits<int64_t>::max();
};

// Returns the lowest limits among the process's control groups and their ancestors, for cgroup v1
// or v2.
CgroupLimits ReadCgroupLimits(const std::filesystem::path& membership_file = "/proc/self/cgroup",
                              const std::filesystem::path& mount_directory = "/sys/fs/cgroup");

// Returns `cpu_count`, limited by the value of OMP_NUM_THREADS, which may be null. OpenMP defines
// it as a list of positive integers, of which the first applies to the outermost parallel region.
// Like OpenMP runtimes, this ignores an invalid value.
int GetDefaultThreadCount(int cpu_count, const char* omp_num_threads);

struct SystemLimits {
  int cpu_count = 1;             // From the affinity mask and the cgroup's CPU quota.
  int default_thread_count = 1;  // cpu_count, or OMP_NUM_THREADS if that is lower.
  int64_t memory_bytes = 0;      // The physical memory, or the cgroup's limit if that is lower.
};

// Returns the limits, which are read once, on the first call.
const SystemLimits& GetSystemLimits();

}  // namespace sparsewire
