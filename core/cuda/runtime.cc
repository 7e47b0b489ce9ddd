// Starts the CUDA backend, or records why it is disabled.
#include "core/cuda/runtime.h"

#include <cstdlib>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "core/cuda/calibration.h"
#include "core/runtime/memory.h"
#include "sparsewire/error_reason.h"
#include "sparsewire/machine.h"

namespace sparsewire::cuda {
namespace {

using RuntimeResult = absl::StatusOr<std::unique_ptr<Runtime>>;

const RuntimeResult& GetRuntimeResult() {
  // Never destroyed: static matrices may hold device memory.
  static const auto* const result = new RuntimeResult(CatchBadAlloc([]() -> RuntimeResult {
    ASSIGN_OR_RETURN(std::unique_ptr<Device> device, OpenDevice());
    return StartRuntime(std::move(device));
  }));
  return *result;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Runtime>> StartRuntime(std::unique_ptr<Device> device) {
  // A unit of work takes at most 40 bytes, so a block takes at most 320 MiB, or 4% of the device.
  constexpr int64_t kMaxBlockWork = int64_t{1} << 23;
  constexpr int64_t kDeviceBytesPerBlockWork = 1024;
  constexpr char kCacheVariable[] = "SPARSEWIRE_CUDA_CACHE_BYTES";
  const int64_t memory_bytes = device->GetMemoryBytes();
  int64_t cache_limit_bytes = memory_bytes / 2;
  if (const char* text = std::getenv(kCacheVariable);
      text != nullptr && *text != '\0' &&
      (!absl::SimpleAtoi(text, &cache_limit_bytes) || cache_limit_bytes < 0)) {
    return InvalidArgument(kCacheVariable, " must be a non-negative integer");
  }
  auto runtime = std::make_unique<Runtime>();
  runtime->device = std::move(device);
  runtime->max_block_work = std::min(kMaxBlockWork, memory_bytes / kDeviceBytesPerBlockWork);
  runtime->cache_limit_bytes = memory_bytes;  // The measurements exclude the operands' transfer.
  RETURN_IF_ERROR(RunSelfCheck(*runtime));
  ASSIGN_OR_RETURN(runtime->costs, MeasureCosts(*runtime));
  runtime->cache_limit_bytes = cache_limit_bytes;
  return runtime;
}

Runtime* GetRuntime() { return GetRuntimeResult().ok() ? GetRuntimeResult()->get() : nullptr; }

absl::Status CheckRuntime() {
  if (GetRuntime() != nullptr) return absl::OkStatus();
  return WithErrorReason(
      error_reason::kDeviceUnavailable,
      absl::FailedPreconditionError(
          absl::StrCat("the backend cuda is disabled: ", GetRuntimeResult().status().message())));
}

}  // namespace sparsewire::cuda

std::string sparsewire::GetDeviceDescription() {
  if (const cuda::Runtime* runtime = cuda::GetRuntime()) return runtime->device->GetName();
  const absl::Status& status = cuda::GetRuntimeResult().status();
  return absl::IsUnimplemented(status) ? "" : absl::StrCat("disabled: ", status.message());
}
