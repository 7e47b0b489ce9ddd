// Uploads matrices, converts them to panels, and accounts for the copies that stay on the device.
#include "core/cuda/device_memory.h"

#include <utility>

#include "core/matrix/form_cache.h"

namespace sparsewire::cuda {
namespace {

absl::StatusOr<DeviceMatrix> UploadCsr(Device& device, const CsrMatrix& matrix) {
  DeviceMatrix csr{.rows = matrix.rows()};
  RETURN_IF_ERROR(csr.offsets.Upload(device, matrix.row_offsets().data(), matrix.rows() + 1));
  RETURN_IF_ERROR(csr.columns.Upload(device, matrix.columns().data(), matrix.nnz()));
  RETURN_IF_ERROR(csr.values.Upload(device, matrix.values().data, matrix.values().bytes()));
  return csr;
}

absl::StatusOr<DeviceMatrix> UploadPanels(Device& device, const CsrMatrix& matrix) {
  ASSIGN_OR_RETURN(const DeviceMatrix csr, UploadCsr(device, matrix));
  const int64_t panel_count = CountTiles(csr.rows, kPanelRows);
  DeviceMatrix panels{.rows = csr.rows};
  RETURN_IF_ERROR(panels.offsets.Allocate(device, panel_count + 1));
  int64_t* const offsets = panels.offsets.data();
  RETURN_IF_ERROR(device.Launch(CountPanelSteps{csr.view(), offsets}, panel_count + 1));
  RETURN_IF_ERROR(device.ScanExclusive(offsets, panel_count + 1));
  int64_t step_count = 0;
  RETURN_IF_ERROR(device.CopyToHost(offsets + panel_count, sizeof(step_count), &step_count));
  RETURN_IF_ERROR(panels.columns.Allocate(device, step_count));
  RETURN_IF_ERROR(panels.masks.Allocate(device, step_count));
  RETURN_IF_ERROR(
      panels.values.Allocate(device, step_count * kPanelRows * BytesPerValue(matrix.type())));
  const Kernel fill = WithFloatType(matrix.type(), [&]<typename T>(T) -> Kernel {
    return FillPanels<T>{csr.view(), offsets, panels.columns.data(), panels.masks.data(),
                         reinterpret_cast<T*>(panels.values.data())};
  });
  RETURN_IF_ERROR(device.Launch(fill, panel_count));
  RETURN_IF_ERROR(device.Synchronize());
  return panels;
}

}  // namespace

std::shared_ptr<DeviceCopy> DeviceCopy::FindOrCreate(Runtime& runtime, const CsrMatrix& matrix,
                                                     DeviceFormat format) {
  struct Form {
    int64_t bytes() const { return sizeof(DeviceCopy) + sizeof(DeviceMatrix); }  // On the host.
    std::shared_ptr<DeviceCopy> copy;
  };
  const auto form = FormCache::GetForm<Form>(
      matrix, {FormKind::kDeviceCopy, std::to_underlying(format)}, [&]() -> absl::StatusOr<Form> {
        return Form{std::make_shared<DeviceCopy>(runtime, format)};
      });
  return (*form)->copy;
}

DeviceCopy::~DeviceCopy() {
  if (cached_) runtime_.cached_bytes -= cached_->bytes();
}

absl::StatusOr<std::shared_ptr<const DeviceMatrix>> DeviceCopy::GetOrUpload(
    const CsrMatrix& matrix) {
  const std::scoped_lock lock(mutex_);
  if (cached_) return cached_;
  const auto upload = format_ == DeviceFormat::kCsr ? UploadCsr : UploadPanels;
  ASSIGN_OR_RETURN(DeviceMatrix uploaded, upload(*runtime_.device, matrix));
  auto copy = std::make_shared<const DeviceMatrix>(std::move(uploaded));
  int64_t bytes = runtime_.cached_bytes;
  while (!cached_ && bytes + copy->bytes() <= runtime_.cache_limit_bytes) {
    if (runtime_.cached_bytes.compare_exchange_weak(bytes, bytes + copy->bytes())) cached_ = copy;
  }
  return copy;
}

}  // namespace sparsewire::cuda
