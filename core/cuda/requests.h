// Decides which requests the CUDA backend supports, and what the CPU runs instead.
#pragma once

#include "sparsewire/spgemm.h"
#include "sparsewire/spmm.h"

namespace sparsewire::cuda {

class Device;

inline constexpr char kSpGEMMPolicy[] = "expand";

// Return an error that names the first operand or option that the backend does not support. The
// first two also call CheckRuntime(). An option is supported only at its default unless these
// functions list it, so a new option is never ignored.
absl::Status CheckSpGEMM(const OperandShapes& shapes, const SpGEMMOptions& options);
absl::Status CheckSpMMLayout(const Shape& a, const DenseShape& x, const SpMMLayoutOptions& options);
absl::Status CheckSpMMRun(const SpMMRunOptions& options, bool has_addend);

// Returns whether `backend` is kCuda, or is kAuto and there is a device.
bool MayUseDevice(Backend backend);

// Returns whether an operation that failed with `status` is repeated on the CPU.
bool ShouldFallBack(Backend backend, const absl::Status& status);

// Returns the CPU's preferred backend. Unlike kAuto, it never selects the device.
Backend GetHostBackend();

// Replace kCuda and its policy by GetHostBackend(). Other options are returned unchanged.
SpGEMMOptions ToHostOptions(SpGEMMOptions options);
SpMMLayoutOptions ToHostOptions(SpMMLayoutOptions options);

// Records that `policy` on `device` computes all of report.products, and why it was selected.
void RecordSelection(const Device& device, const char* policy, Backend requested_backend,
                     double estimated_speedup, Report& report);

}  // namespace sparsewire::cuda
