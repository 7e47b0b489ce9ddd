// The state of the CUDA backend in a process: its device, memory limits and measured costs.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

#include "core/cuda/device.h"
#include "sparsewire/types.h"

namespace sparsewire::cuda {

enum class SpMMPolicy : uint8_t { kInner, kGustavson, kOuter };
inline constexpr std::array kSpMMPolicyNames = {"inner", "gustavson", "outer"};

// A time that is proportional to an amount of work, but at least that of the smallest call.
struct LinearCost {
  double EstimateSeconds(double work) const {
    return std::max(min_seconds, seconds_per_unit * work);
  }

  double min_seconds = 0;
  double seconds_per_unit = 0;
};

// The cost of an SpMM without transfers. A step is an entry of A, or for `outer` a panel column.
struct SpMMCost {
  double EstimateSeconds(double steps, double vectors) const {
    return std::max(step.EstimateSeconds(steps), product.EstimateSeconds(steps * vectors));
  }

  LinearCost step;     // Measured with one vector.
  LinearCost product;  // Measured with many.
};

// The cost of each scalar product of an SpGEMM. `device` includes the transfer of the result.
struct SpGEMMCost {
  LinearCost host;
  LinearCost device;
};

// The costs in one value type. Those of the host are for all of its default threads.
struct TypeCosts {
  SpMMCost host_spmm;
  std::array<SpMMCost, kSpMMPolicyNames.size()> device_spmm;
  // For results with about one product in each entry, and with many.
  std::array<SpGEMMCost, 2> spgemm;
};

struct Costs {
  const TypeCosts& GetTypeCosts(ValueType type) const {
    return type == ValueType::kF32 ? f32 : f64;
  }

  LinearCost transfer;  // For each byte of one copy.
  LinearCost serial;    // For each entry of a row that one device thread processes.
  TypeCosts f32;
  TypeCosts f64;
};

struct Runtime {
  std::unique_ptr<Device> device;
  // The limit on the products plus the entries of A in an SpGEMM block of several rows.
  int64_t max_block_work = 0;
  int64_t cache_limit_bytes = 0;
  std::atomic<int64_t> cached_bytes = 0;  // Of the device copies of prepared matrices and plans.
  Costs costs;
};

// Checks `device` against the CPU, and measures the costs.
absl::StatusOr<std::unique_ptr<Runtime>> StartRuntime(std::unique_ptr<Device> device);

// Starts the runtime of OpenDevice() on the first call. Returns null if that failed.
Runtime* GetRuntime();

// Returns FAILED_PRECONDITION with the cause if GetRuntime() is null.
absl::Status CheckRuntime();

// Calls `function(T{})`, where T is the C++ type of `type`, which is f32 or f64.
template <typename Function>
auto WithFloatType(ValueType type, const Function& function) {
  return type == ValueType::kF32 ? function(float{}) : function(double{});
}

}  // namespace sparsewire::cuda
