// Implements the self-check and the cost measurement. Both force a backend on each operation,
// because `auto` would wait for the startup that they are part of.
#include "core/cuda/calibration.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/cuda/device_spgemm.h"
#include "core/cuda/device_spmm.h"
#include "core/cuda/requests.h"
#include "core/dispatch/timing.h"
#include "sparsewire/generate.h"
#include "sparsewire/measurement.h"

namespace sparsewire::cuda {
namespace {

// The measured matrices are square, with kRowLength entries in each row.
constexpr std::array<int64_t, 5> kMeasuredOrders = {16, 128, 1024, 8192, 32768};
constexpr int64_t kRowLength = 16;
constexpr int64_t kManyVectors = 64;

absl::StatusOr<DenseProduct> RunDeviceSpMM(Runtime& runtime, const CsrMatrix& a, int64_t vectors,
                                           const char* policy) {
  ASSIGN_OR_RETURN(const DenseMatrix x, GenerateVectors({a.cols(), vectors, a.type()}));
  DenseProduct y{DenseMatrix({a.rows(), vectors, a.type()})};
  const DeviceSpMMPlan plan(runtime, a, vectors, {.backend = Backend::kCuda, .policy = policy});
  RETURN_IF_ERROR(plan.TryMultiply(x.view(), y.matrix.mutable_view(), {}, {}, y.report).status());
  return y;
}

absl::Status CompareKernelsWithCpu(Runtime& runtime, ValueType type) {
  // Sums of these integers are exact. A has empty rows, and partial last panels and strips.
  constexpr int64_t kVectors = 5;
  ASSIGN_OR_RETURN(CsrMatrix a, Generate(Rmat{.scale = 7, .rows = 127}, {ValueType::kI8}));
  ASSIGN_OR_RETURN(CsrMatrix b, Generate(Rmat{.scale = 7}, {ValueType::kI8, 2}));
  ASSIGN_OR_RETURN(a, a.As(type));
  ASSIGN_OR_RETURN(b, b.As(type));
  const auto make_error = [&](const char* operation, const char* policy) {
    return absl::InternalError(absl::StrCat("the self-check failed: the ", Name(type), " ",
                                            operation, " policy ", policy, " on ",
                                            runtime.device->GetName(), " differs from the CPU"));
  };
  ASSIGN_OR_RETURN(const DenseMatrix x, GenerateVectors({a.cols(), kVectors, type}));
  ASSIGN_OR_RETURN(const DenseProduct expected_y,
                   SpMM(a, x.view(), {{.backend = Backend::kScalar}}));
  for (const char* policy : kSpMMPolicyNames) {
    ASSIGN_OR_RETURN(const DenseProduct y, RunDeviceSpMM(runtime, a, kVectors, policy));
    const Values values = y.matrix.values.view();
    if (std::memcmp(values.data, expected_y.matrix.values.view().data, values.bytes()) != 0) {
      return make_error("SpMM", policy);
    }
  }
  ASSIGN_OR_RETURN(const Product expected, SpGEMM(a, b, {.backend = Backend::kScalar}));
  DeviceSpGEMM operation(runtime, {a, b}, {.backend = Backend::kCuda}, {});
  RETURN_IF_ERROR(operation.Start().status());
  ASSIGN_OR_RETURN(UnsortedProduct actual, operation.Collect());
  return IsBitwiseEqual(CsrMatrix::AdoptCanonical(std::move(actual.arrays)), expected.matrix)
             ? absl::OkStatus()
             : make_error("SpGEMM", kSpGEMMPolicy);
}

struct TimedWork {
  double work;
  double seconds;
};

// Measures each of `matrices`, which increase in size, until a run is long enough to time.
absl::StatusOr<LinearCost> FitCost(
    std::span<const CsrMatrix> matrices,
    absl::FunctionRef<absl::StatusOr<TimedWork>(const CsrMatrix&)> measure) {
  constexpr int kRunCount = 2;  // The first run warms the caches and allocators.
  constexpr double kSufficientSeconds = 1e-3;
  LinearCost cost;
  for (const CsrMatrix& matrix : matrices) {
    TimedWork best{0, std::numeric_limits<double>::infinity()};
    for (int run = 0; run < kRunCount; ++run) {
      ASSIGN_OR_RETURN(const TimedWork timed, measure(matrix));
      if (timed.seconds < best.seconds) best = timed;
    }
    if (&matrix == matrices.data()) cost.min_seconds = best.seconds;
    cost.seconds_per_unit = best.seconds / best.work;
    // Until then the fixed time of a call dominates, which would inflate seconds_per_unit.
    if (best.seconds > kSufficientSeconds + 2 * cost.min_seconds) break;
  }
  return cost;
}

// Returns a prepared matrix for each of kMeasuredOrders, from `get_parameters(order)`.
absl::StatusOr<std::vector<CsrMatrix>> GenerateSeries(ValueType type, const auto& get_parameters) {
  std::vector<CsrMatrix> matrices;
  for (const int64_t order : kMeasuredOrders) {
    ASSIGN_OR_RETURN(const CsrMatrix matrix, Generate(get_parameters(order), {type}));
    matrices.push_back(matrix.Prepared());
  }
  return matrices;
}

absl::StatusOr<LinearCost> FitDeviceSpMM(Runtime& runtime, std::span<const CsrMatrix> matrices,
                                         int64_t vectors, SpMMPolicy policy) {
  return FitCost(matrices, [&](const CsrMatrix& a) -> absl::StatusOr<TimedWork> {
    const char* name = kSpMMPolicyNames[std::to_underlying(policy)];
    ASSIGN_OR_RETURN(const DenseProduct y, RunDeviceSpMM(runtime, a, vectors, name));
    return TimedWork{EstimateSteps(a, policy) * static_cast<double>(vectors),
                     y.report.compute_seconds()};
  });
}

absl::StatusOr<SpGEMMCost> FitSpGEMM(Runtime& runtime, std::span<const CsrMatrix> matrices) {
  const auto measure_host = [](const CsrMatrix& a) -> absl::StatusOr<TimedWork> {
    ASSIGN_OR_RETURN(const double seconds, TimeHostSpGEMM(a, a));
    return TimedWork{static_cast<double>(a.nnz() * kRowLength), seconds};
  };
  const auto measure_device = [&](const CsrMatrix& a) -> absl::StatusOr<TimedWork> {
    DeviceSpGEMM operation(runtime, {a, a}, {.backend = Backend::kCuda}, {});
    RETURN_IF_ERROR(operation.Start().status());
    ASSIGN_OR_RETURN(const double seconds, TimeStream(operation));
    return TimedWork{static_cast<double>(a.nnz() * kRowLength), seconds};
  };
  SpGEMMCost cost;
  ASSIGN_OR_RETURN(cost.host, FitCost(matrices, measure_host));
  ASSIGN_OR_RETURN(cost.device, FitCost(matrices, measure_device));
  return cost;
}

absl::StatusOr<TypeCosts> MeasureTypeCosts(Runtime& runtime, ValueType type) {
  ASSIGN_OR_RETURN(const auto scattered, GenerateSeries(type, [](int64_t order) {
                     return Uniform{order, order, kRowLength};
                   }));
  ASSIGN_OR_RETURN(const auto blocked, GenerateSeries(type, [](int64_t order) {
                     return Blocks{order, order, kRowLength, 1};
                   }));
  TypeCosts costs;
  for (const int64_t vectors : {int64_t{1}, kManyVectors}) {
    const auto member = vectors == 1 ? &SpMMCost::step : &SpMMCost::product;
    // The CPU is fastest on blocks, and the device slowest on scattered entries.
    const auto measure_host = [&](const CsrMatrix& a) -> absl::StatusOr<TimedWork> {
      ASSIGN_OR_RETURN(const double seconds, TimeHostSpMM(a, {a.cols(), vectors, type}));
      return TimedWork{static_cast<double>(a.nnz() * vectors), seconds};
    };
    ASSIGN_OR_RETURN(costs.host_spmm.*member, FitCost(blocked, measure_host));
    for (size_t policy = 0; policy < kSpMMPolicyNames.size(); ++policy) {
      ASSIGN_OR_RETURN(costs.device_spmm[policy].*member,
                       FitDeviceSpMM(runtime, scattered, vectors, static_cast<SpMMPolicy>(policy)));
    }
  }
  ASSIGN_OR_RETURN(costs.spgemm[0], FitSpGEMM(runtime, scattered));
  ASSIGN_OR_RETURN(costs.spgemm[1], FitSpGEMM(runtime, blocked));
  return costs;
}

}  // namespace

absl::Status RunSelfCheck(Runtime& runtime) {
  RETURN_IF_ERROR(CompareKernelsWithCpu(runtime, ValueType::kF32));
  return CompareKernelsWithCpu(runtime, ValueType::kF64);
}

absl::StatusOr<Costs> MeasureCosts(Runtime& runtime) {
  Costs costs;
  ASSIGN_OR_RETURN(const auto single_rows, GenerateSeries(ValueType::kF64, [](int64_t order) {
                     return Uniform{1, order, order};
                   }));
  ASSIGN_OR_RETURN(costs.serial, FitDeviceSpMM(runtime, single_rows, 1, SpMMPolicy::kInner));
  const auto measure_copy = [&](const CsrMatrix& a) -> absl::StatusOr<TimedWork> {
    ASSIGN_OR_RETURN(DenseMatrix x, GenerateVectors({a.cols(), kManyVectors, a.type()}));
    const MutableValues values = x.values.mutable_view();
    ASSIGN_OR_RETURN(const double round_trip_nanoseconds, MeasureMinNanoseconds({}, [&] {
                       DeviceArray<std::byte> array;
                       RETURN_IF_ERROR(array.Upload(*runtime.device, values.data, values.bytes()));
                       return runtime.device->CopyToHost(array.data(), array.bytes(), values.data);
                     }));
    return TimedWork{static_cast<double>(values.bytes()), round_trip_nanoseconds * 1e-9 / 2};
  };
  ASSIGN_OR_RETURN(costs.transfer, FitCost(single_rows, measure_copy));
  ASSIGN_OR_RETURN(costs.f32, MeasureTypeCosts(runtime, ValueType::kF32));
  ASSIGN_OR_RETURN(costs.f64, MeasureTypeCosts(runtime, ValueType::kF64));
  return costs;
}

}  // namespace sparsewire::cuda
