// Implements the allow-lists of the CUDA backend.
#include "core/cuda/requests.h"

#include <algorithm>
#include <initializer_list>
#include <span>
#include <string_view>

#include "absl/strings/str_format.h"
#include "core/base/status.h"
#include "core/cuda/runtime.h"
#include "core/dispatch/registry.h"
#include "sparsewire/error_reason.h"
#include "sparsewire/fields.h"

namespace sparsewire::cuda {
namespace {

absl::Status RejectRequest(const auto&... feature) {
  return InvalidArgument("the backend cuda does not support ", feature...,
                         "; use the backend auto");
}

template <typename Options>
absl::Status CheckOtherOptionsAreDefault(const Options& options,
                                         std::initializer_list<std::string_view> supported_names) {
  const Options defaults;
  const char* name = nullptr;
  ForEachField(options, [&](const auto& field, const auto& value) {
    if (name != nullptr || value == field.GetValue(defaults)) return;
    if (!std::ranges::contains(supported_names, std::string_view(field.name))) name = field.name;
  });
  return name != nullptr ? RejectRequest("the option ", name) : absl::OkStatus();
}

absl::Status CheckTypesAndPolicy(ValueType first, ValueType second, const std::string& policy,
                                 std::span<const char* const> policy_names) {
  if (first != second || (first != ValueType::kF32 && first != ValueType::kF64)) {
    return RejectRequest("the operand types ", Name(first), " and ", Name(second),
                         " (both must be f32, or both f64)");
  }
  if (policy == "auto") return absl::OkStatus();
  return internal::FindName(policy, "cuda policy", policy_names).status();
}

}  // namespace

absl::Status CheckSpGEMM(const OperandShapes& shapes, const SpGEMMOptions& options) {
  const auto& [a, b, third, mask, addend] = shapes;  // A new operand fails to compile.
  if (third || mask || addend) {
    return RejectRequest(third ? "a third factor" : mask ? "a mask" : "an addend");
  }
  RETURN_IF_ERROR(
      CheckOtherOptionsAreDefault(options, {"backend", "policy", "threads", "baseline"}));
  RETURN_IF_ERROR(CheckTypesAndPolicy(a.type, b.type, options.policy, std::array{kSpGEMMPolicy}));
  return CheckRuntime();
}

absl::Status CheckSpMMLayout(const Shape& a, const DenseShape& x,
                             const SpMMLayoutOptions& options) {
  RETURN_IF_ERROR(CheckOtherOptionsAreDefault(options, {"backend", "policy"}));
  RETURN_IF_ERROR(CheckTypesAndPolicy(a.type, x.type, options.policy, kSpMMPolicyNames));
  return CheckRuntime();
}

absl::Status CheckSpMMRun(const SpMMRunOptions& options, bool has_addend) {
  if (has_addend) return RejectRequest("an addend");
  return CheckOtherOptionsAreDefault(options, {"iterations", "threads", "baseline"});
}

bool MayUseDevice(Backend backend) {
  return backend == Backend::kCuda || (backend == Backend::kAuto && GetRuntime() != nullptr);
}

bool ShouldFallBack(Backend backend, const absl::Status& status) {
  return backend == Backend::kAuto && GetErrorReason(status) == error_reason::kDeviceFailed;
}

Backend GetHostBackend() { return GetKernelTable(Backend::kAuto).backend; }

SpGEMMOptions ToHostOptions(SpGEMMOptions options) {
  if (options.backend != Backend::kCuda) return options;
  options.backend = GetHostBackend();
  options.policy = "auto";
  return options;
}

SpMMLayoutOptions ToHostOptions(SpMMLayoutOptions options) {
  if (options.backend != Backend::kCuda) return options;
  options.backend = GetHostBackend();
  options.policy = "csr";  // It builds no layout.
  return options;
}

void RecordSelection(const Device& device, const char* policy, Backend requested_backend,
                     double estimated_speedup, Report& report) {
  report.backend = Backend::kCuda;
  report.policy = policy;
  report.kernels = {{report.backend, report.policy, report.products}};
  report.device = device.GetName();
  report.reason =
      requested_backend == Backend::kCuda
          ? "forced"
          : absl::StrFormat("estimated to be %.2f times as fast as the CPU, including transfers",
                            estimated_speedup);
}

}  // namespace sparsewire::cuda
