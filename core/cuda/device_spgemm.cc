// Implements DeviceSpGEMM: the partition, the kernels of a block, and the transfer of the result.
#include "core/cuda/device_spgemm.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>

#include "core/cuda/requests.h"
#include "core/dispatch/speedup.h"
#include "core/matrix/block_limits.h"
#include "core/runtime/cancellation.h"
#include "core/runtime/memory.h"
#include "core/runtime/phase_timer.h"
#include "sparsewire/error_reason.h"
#include "sparsewire/machine.h"

namespace sparsewire::cuda {
namespace {

// Row offsets index host memory, so a faulty device must not be able to move them out of range.
absl::Status MakeInvalidResultError() {
  return WithErrorReason(error_reason::kDeviceFailed,
                         absl::InternalError("the GPU computed invalid row offsets"));
}

}  // namespace

absl::StatusOr<double> TimeStream(ProductStream& stream) {
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<RowBlock> block, stream.Next());
    if (!block) break;
  }
  return stream.report().compute_seconds() + stream.report().transfer_seconds.value_or(0);
}

absl::StatusOr<double> TimeHostSpGEMM(const CsrMatrix& a, const CsrMatrix& b, int threads,
                                      const Context& context) {
  const SpGEMMOptions options{
      .backend = GetHostBackend(), .threads = threads, .baseline = Baseline::kNone};
  ASSIGN_OR_RETURN(const auto stream, ProductStream::Open({a, b}, options, context));
  return TimeStream(*stream);
}

absl::StatusOr<std::unique_ptr<DeviceSpGEMM>> DeviceSpGEMM::TryStart(const Operands& operands,
                                                                     const SpGEMMOptions& options,
                                                                     const Context& context) {
  if (options.backend == Backend::kAuto &&
      (options.policy != "auto" || !CheckSpGEMM(GetShapes(operands), options).ok())) {
    return nullptr;
  }
  auto operation = std::make_unique<DeviceSpGEMM>(*GetRuntime(), operands, options, context);
  const absl::StatusOr<bool> is_started = operation->Start();
  if (ShouldFallBack(options.backend, is_started.status())) return nullptr;
  RETURN_IF_ERROR(is_started.status());
  if (!*is_started) return nullptr;
  return operation;
}

DeviceSpGEMM::DeviceSpGEMM(Runtime& runtime, const Operands& operands, SpGEMMOptions options,
                           Context context)
    : runtime_(runtime),
      a_(operands.a),
      b_(operands.b),
      options_(std::move(options)),
      context_(std::move(context)),
      slice_values_(a_.type(), 0) {}

absl::StatusOr<bool> DeviceSpGEMM::Start() {
  RETURN_IF_ERROR(PartitionRows());
  if (options_.backend == Backend::kAuto && EstimateSpeedup() <= 1) return false;
  RETURN_IF_ERROR(CreateWorkspace());
  // The sort and the scans allocate device memory too, and `auto` can fall back only before Next().
  if (!blocks_.empty()) RETURN_IF_ERROR(ComputeBlock(blocks_[next_block_++]));
  RecordSelection(*runtime_.device, kSpGEMMPolicy, options_.backend, EstimateSpeedup(), report_);
  report_.type = a_.type();
  report_.profile = GetProfileName(context_.profile);
  return true;
}

absl::Status DeviceSpGEMM::PartitionRows() {
  const PhaseTimer timer(report_.seconds(Phase::kAnalyze));
  CancellationPoller poller(context_);
  const std::span<const int64_t> b_offsets = b_.row_offsets();
  for (int64_t row = 0; row < a_.rows(); ++row) {
    const int64_t length = std::ssize(a_.columns_of(row));
    int64_t products = 0;
    for (const int64_t k : a_.columns_of(row)) products += b_offsets[k + 1] - b_offsets[k];
    if (blocks_.empty() || blocks_.back().row_count == kMaxBlockEntries ||
        blocks_.back().product_count + blocks_.back().entry_count + products + length >
            runtime_.max_block_work) {
      blocks_.push_back({.first_row = row, .first_entry = a_.row_offsets()[row]});
    }
    ++blocks_.back().row_count;
    blocks_.back().entry_count += length;
    blocks_.back().product_count += products;
    report_.products += products;
    max_nnz_ += std::min(products, b_.cols());
    max_row_length_ = std::max(max_row_length_, length);
    RETURN_IF_ERROR(poller.AddWork(length + 1));
  }
  return absl::OkStatus();
}

// The size of the result is unknown, so this returns the lowest speedup of the measured kinds. It
// counts the operands' transfer even if they are cached, so that preparing them changes no result.
double DeviceSpGEMM::EstimateSpeedup() const {
  const Costs& costs = runtime_.costs;
  const double added_seconds = costs.transfer.EstimateSeconds(a_.shape().bytes()) +
                               costs.transfer.EstimateSeconds(b_.shape().bytes()) +
                               costs.serial.EstimateSeconds(max_row_length_);
  double speedup = std::numeric_limits<double>::infinity();
  for (const auto& [host, device] : costs.GetTypeCosts(a_.type()).spgemm) {
    speedup = std::min(speedup, host.EstimateSeconds(report_.products) /
                                    (device.EstimateSeconds(report_.products) + added_seconds));
  }
  return speedup;
}

absl::Status DeviceSpGEMM::CreateWorkspace() {
  if (report_.products == 0) return absl::OkStatus();
  std::optional<PhaseTimer> timer(transfer_seconds_);
  const auto upload = [&](const CsrMatrix& matrix) {
    return DeviceCopy::FindOrCreate(runtime_, matrix, DeviceFormat::kCsr)->GetOrUpload(matrix);
  };
  ASSIGN_OR_RETURN(workspace_.a, upload(a_));
  workspace_.b = workspace_.a;
  if (a_.values().data != b_.values().data || !HaveSamePattern(a_, b_)) {
    ASSIGN_OR_RETURN(workspace_.b, upload(b_));
  }
  timer.emplace(report_.seconds(Phase::kAnalyze));
  const auto get_max = [&](auto member) { return std::ranges::max(blocks_, {}, member).*member; };
  const int64_t product_count = get_max(&DeviceBlock::product_count);
  Device& device = *runtime_.device;
  RETURN_IF_ERROR(workspace_.row_ends.Allocate(device, get_max(&DeviceBlock::row_count)));
  RETURN_IF_ERROR(
      workspace_.product_offsets.Allocate(device, get_max(&DeviceBlock::entry_count) + 1));
  RETURN_IF_ERROR(workspace_.result_offsets.Allocate(device, product_count + 1));
  RETURN_IF_ERROR(workspace_.keys.Allocate(device, product_count));
  RETURN_IF_ERROR(workspace_.alternate_keys.Allocate(device, product_count));
  RETURN_IF_ERROR(workspace_.values.Allocate(device, product_count));
  return workspace_.alternate_values.Allocate(device, product_count);
}

absl::Status DeviceSpGEMM::ComputeBlock(const DeviceBlock& block) {
  std::optional<PhaseTimer> timer(report_.seconds(Phase::kMultiply));
  next_row_ = next_entry_ = 0;
  row_ends_.resize(block.row_count);
  if (block.product_count == 0) {
    std::ranges::fill(row_ends_, 0);
    return absl::OkStatus();
  }
  Device& device = *runtime_.device;
  BlockArguments args{.a = workspace_.a->view(),
                      .b = workspace_.b->view(),
                      .block = block,
                      .column_bits = std::bit_width(static_cast<uint64_t>(b_.cols() - 1) | 1),
                      .product_offsets = workspace_.product_offsets.data(),
                      .products = {workspace_.keys.data(), workspace_.values.data()},
                      .result_offsets = workspace_.result_offsets.data()};
  result_ = {workspace_.alternate_keys.data(), workspace_.alternate_values.data()};
  const int row_bits = std::bit_width(static_cast<uint64_t>(block.row_count - 1));
  RETURN_IF_ERROR(device.Launch(CountProducts{args}, block.entry_count + 1));
  RETURN_IF_ERROR(device.ScanExclusive(args.product_offsets, block.entry_count + 1));
  const Kernel expand =
      WithFloatType(a_.type(), [&]<typename T>(T) -> Kernel { return ExpandProducts<T>{args}; });
  RETURN_IF_ERROR(device.Launch(expand, block.product_count));
  RETURN_IF_ERROR(device.SortProducts(args.products, result_, block.product_count,
                                      row_bits + args.column_bits));
  RETURN_IF_ERROR(device.Launch(MarkRuns{args}, block.product_count + 1));
  RETURN_IF_ERROR(device.ScanExclusive(args.result_offsets, block.product_count + 1));
  const Kernel sum = WithFloatType(a_.type(), [&]<typename T>(T) -> Kernel {
    return SumRuns<T>{args, reinterpret_cast<int32_t*>(result_.keys),
                      reinterpret_cast<T*>(result_.values)};
  });
  RETURN_IF_ERROR(device.Launch(sum, block.product_count));
  RETURN_IF_ERROR(device.Launch(FindRowEnds{args, workspace_.row_ends.data()}, block.row_count));
  RETURN_IF_ERROR(device.Synchronize());
  timer.emplace(transfer_seconds_);
  RETURN_IF_ERROR(device.CopyToHost(workspace_.row_ends.data(),
                                    block.row_count * int64_t{sizeof(int64_t)}, row_ends_.data()));
  const bool is_valid = row_ends_[0] >= 0 && std::ranges::is_sorted(row_ends_) &&
                        row_ends_[block.row_count - 1] <= block.product_count;
  return is_valid ? absl::OkStatus() : MakeInvalidResultError();
}

// Returns the next rows of the current block, with row ends that are relative to their first entry.
absl::StatusOr<RowBlock> DeviceSpGEMM::DownloadSlice() {
  const PhaseTimer timer(transfer_seconds_);
  const int64_t first_row = next_row_++;
  while (next_row_ < row_ends_.size() &&
         next_row_ - first_row + row_ends_[next_row_] - next_entry_ < kMaxBlockEntries) {
    ++next_row_;
  }
  const std::span row_ends(row_ends_.data() + first_row, next_row_ - first_row);
  const int64_t first_entry = std::exchange(next_entry_, row_ends.back());
  for (int64_t& end : row_ends) end -= first_entry;
  const int64_t nnz = row_ends.back();
  if (nnz > slice_columns_.size()) {
    slice_columns_.resize(nnz);
    slice_values_.resize(nnz);
  }
  const auto download = [&](const void* array, int64_t element_bytes, void* destination) {
    return runtime_.device->CopyToHost(
        static_cast<const std::byte*>(array) + first_entry * element_bytes, nnz * element_bytes,
        destination);
  };
  if (nnz > 0) {
    RETURN_IF_ERROR(download(result_.keys, sizeof(int32_t), slice_columns_.data()));
    RETURN_IF_ERROR(
        download(result_.values, BytesPerValue(a_.type()), slice_values_.mutable_view().data));
  }
  return RowBlock{row_ends, std::span(slice_columns_.data(), nnz),
                  slice_values_.view().slice(0, nnz)};
}

absl::StatusOr<std::optional<RowBlock>> DeviceSpGEMM::PullSlice() {
  const double progress_fraction =
      blocks_.empty() ? 1 : ProgressRange{0, 1}.Interpolate(next_block_, std::ssize(blocks_));
  RETURN_IF_ERROR(CancellationPoller(context_, progress_fraction).CheckCancelled());
  if (next_row_ == row_ends_.size()) {
    if (next_block_ == blocks_.size()) return std::nullopt;
    RETURN_IF_ERROR(ComputeBlock(blocks_[next_block_++]));
  }
  ASSIGN_OR_RETURN(RowBlock slice, DownloadSlice());
  if (encoder_) {
    const PhaseTimer timer(report_.seconds(Phase::kSend));
    slice.encoded = encoder_(slice);
  }
  for (int64_t& end : std::span(row_ends_.data(), next_row_).last(slice.row_ends.size())) {
    end += report_.nnz;
  }
  report_.nnz = slice.row_ends.back();
  return slice;
}

Shape DeviceSpGEMM::shape() const {
  return {a_.rows(), b_.cols(), final_status_ ? report_.nnz : max_nnz_, a_.type()};
}

absl::StatusOr<std::optional<RowBlock>> DeviceSpGEMM::Next() {
  if (!final_status_) {
    auto slice = CatchBadAlloc([&] { return PullSlice(); });
    if (slice.ok() && slice->has_value()) return slice;
    final_status_ = slice.ok() ? CatchBadAlloc([&] { return FinishReport(); }) : slice.status();
  }
  return final_status_->ok() ? absl::StatusOr<std::optional<RowBlock>>(std::nullopt)
                             : *final_status_;
}

absl::StatusOr<UnsortedProduct> DeviceSpGEMM::Collect() {
  Shape capacity = shape();
  const auto allocate = [&](const Context& context) {
    return CatchBadAlloc([&]() -> absl::StatusOr<CsrArrays> {
      RETURN_IF_ERROR(ReserveMemory(context, capacity.bytes()));
      return CsrArrays(capacity);
    });
  };
  absl::StatusOr<CsrArrays> arrays = allocate(WithNonBlockingReservation(context_));
  if (!arrays.ok()) {  // The upper bound does not fit, so the CPU counts the entries.
    ASSIGN_OR_RETURN(const ProductSize size,
                     Estimate({a_, b_}, options_, WithFixedProgress(context_, 0)));
    capacity = size.result;
    arrays = allocate(context_);
  }
  if (!arrays.ok()) return AddResultSizeToError(arrays.status(), capacity);

  int64_t* next_offset = arrays->row_offsets.data();
  *next_offset++ = 0;
  while (true) {
    const int64_t first_entry = report_.nnz;
    ASSIGN_OR_RETURN(const std::optional<RowBlock> slice, Next());
    if (!slice) break;
    if (report_.nnz > capacity.nnz) return MakeInvalidResultError();
    const PhaseTimer timer(transfer_seconds_);
    next_offset = std::ranges::copy(slice->row_ends, next_offset).out;
    if (slice->columns.empty()) continue;
    std::ranges::copy(slice->columns, arrays->columns.data() + first_entry);
    std::memcpy(arrays->values.mutable_view().slice(first_entry, report_.nnz).data,
                slice->values.data, slice->values.bytes());
  }
  arrays->columns.resize(report_.nnz);
  arrays->values.resize(report_.nnz);
  return UnsortedProduct{*std::move(arrays), IndexOrder::kSorted, report_};
}

absl::Status DeviceSpGEMM::FinishReport() {
  workspace_ = {};
  row_ends_ = {};
  slice_columns_ = {};
  slice_values_ = {};
  report_.transfer_seconds = transfer_seconds_;
  const auto measure_speedup = [&](const Context& context) -> absl::StatusOr<double> {
    ASSIGN_OR_RETURN(const double seconds, TimeHostSpGEMM(a_, b_, options_.threads, context));
    return seconds / (report_.compute_seconds() + transfer_seconds_);
  };
  RETURN_IF_ERROR(RecordSpeedup("spgemm", options_.baseline, context_, measure_speedup, report_));
  RecordSpeedupEstimate("spgemm", EstimateSpeedup(), context_, report_);
  return absl::OkStatus();
}

}  // namespace sparsewire::cuda
