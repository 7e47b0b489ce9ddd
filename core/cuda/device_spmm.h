// SpMM on the device, and its selection.
#pragma once

#include <memory>

#include "core/cuda/device_memory.h"
#include "sparsewire/spmm.h"

namespace sparsewire::cuda {

// Returns the number of steps that `policy` takes for each vector. Panels are sampled.
double EstimateSteps(const CsrMatrix& a, SpMMPolicy policy);

// Returns the compute time of a warm SpMM with generated vectors on GetHostBackend().
absl::StatusOr<double> TimeHostSpMM(const CsrMatrix& a, const DenseShape& x,
                                    const SpMMRunOptions& options = {},
                                    const Context& context = {});

// The device's part of an SpMMPlan. Thread-safe.
class DeviceSpMMPlan {
 public:
  // Takes the validated arguments of SpMMPlan::Prepare(), for an A with an entry and an X with a
  // vector. Returns null if only the CPU is to be used.
  static std::shared_ptr<const DeviceSpMMPlan> TryPrepare(const CsrMatrix& a, const DenseShape& x,
                                                          const SpMMLayoutOptions& options,
                                                          int64_t uses);

  // The arguments are as above, and pass CheckSpMMLayout().
  DeviceSpMMPlan(Runtime& runtime, const CsrMatrix& a, int64_t vectors,
                 const SpMMLayoutOptions& options, int64_t uses = 1);

  bool is_forced() const { return requested_backend_ == Backend::kCuda; }

  // Takes validated arguments of SpMMPlan::Multiply() that pass CheckSpMMRun(), and the report that
  // the CPU would complete. Returns false, with `report` unchanged, if the CPU must compute Y.
  absl::StatusOr<bool> TryMultiply(const DenseView& x, const MutableDenseView& y,
                                   const SpMMRunOptions& options, const Context& context,
                                   SpMMReport& report) const;

 private:
  // Returns the CPU's time divided by the device's, including transfers.
  double EstimateSpeedup(int64_t iterations) const;

  absl::Status Multiply(const DenseView& x, const MutableDenseView& y, int64_t iterations,
                        const Context& context, SpMMReport& report) const;

  Runtime& runtime_;
  CsrMatrix a_;
  int64_t vectors_;
  Backend requested_backend_;
  SpMMPolicy policy_ = SpMMPolicy::kInner;
  double iteration_seconds_ = 0;  // Includes an iteration's fraction of the time to upload A.
  std::shared_ptr<DeviceCopy> a_copy_;
};

}  // namespace sparsewire::cuda
