// Implements the sizing and the parallel construction of row records.
#include "core/spgemm/row_records.h"

#include <algorithm>
#include <cstddef>

#include "core/base/status.h"
#include "core/dispatch/registry.h"
#include "sparsewire/values.h"

namespace sparsewire {
namespace {

using kernels::RowRecords;

// The rows of B that one task writes.
constexpr int64_t kRowsPerTask = 1024;

// Records are a copy of B, so this limit on nnz(B) keeps them near 100 MB unless the user forces
// their kernel.
constexpr int64_t kMaxUnforcedEntries = int64_t{1} << 23;

}  // namespace

bool AllowsRowRecords(int64_t nnz, const SpGEMMOptions& options) {
  const auto forces_records = [&](const KernelDescriptor& descriptor) {
    return descriptor.Requires(kernels::kRowRecords) && options.policy == descriptor.kernel->policy;
  };
  return nnz <= kMaxUnforcedEntries || (nnz <= RowRecords::kMaxEntries &&
                                        std::ranges::any_of(GetSpGEMMKernels(), forces_records));
}

int64_t GetBatchBytes(const kernels::SpGEMMArguments& args, bool has_values) {
  const int64_t column_bytes = args.b.cols <= RowRecords::kMaxShortColumns ? 2 : 4;
  const int64_t value_bytes = has_values ? BytesPerValue(args.type) : 0;
  return RowRecords::kBatchSize * (column_bytes + (value_bytes + 1) / 2 * 2);
}

int64_t GetMaxRowRecordBytes(const kernels::SpGEMMArguments& args) {
  const kernels::Csr& b = args.b;
  const int64_t max_padding = (RowRecords::kBatchSize - 1) * std::min(b.rows, b.nnz);
  return (b.rows + 1) * int64_t{sizeof(uint32_t)} +
         GetRecordDataBytes(b.rows, (b.nnz + max_padding) / RowRecords::kBatchSize,
                            GetBatchBytes(args, /*has_values=*/true));
}

absl::Status WriteRowRecords(const kernels::IsaKernelTable& kernel_table,
                             const kernels::SpGEMMArguments& args,
                             const ThreadGroup& thread_group) {
  const auto write_rows = [&](int64_t begin, int64_t end) {
    kernel_table.write_row_records(args, {begin, end});
  };
  return thread_group.LimitThreadCount(args.b.nnz)
      .ForEachRange(args.b.rows, kRowsPerTask, write_rows);
}

absl::StatusOr<OwnedRowRecords> OwnedRowRecords::Build(const kernels::IsaKernelTable& kernel_table,
                                                       const ThreadGroup& thread_group,
                                                       kernels::SpGEMMArguments args) {
  const kernels::Csr b = args.b;
  CancellationPoller poller(thread_group.context());
  OwnedRowRecords records;
  records.batch_offsets_.resize(b.rows + 1);
  uint32_t* const batch_offsets = records.batch_offsets_.data();
  uint32_t batch_count = batch_offsets[0] = 0;
  RETURN_IF_ERROR(poller.ForEach(b.rows, [&](int64_t row) {
    const uint64_t length = b.offsets[row + 1] - b.offsets[row];
    batch_count += (length + RowRecords::kBatchSize - 1) / RowRecords::kBatchSize;
    batch_offsets[row + 1] = batch_count;
  }));
  const int64_t batch_bytes = GetBatchBytes(args, !args.has_equal_b_values);
  records.data_.resize(GetRecordDataBytes(b.rows, batch_count, batch_bytes));
  args.b_records =
      records.view_ = {batch_offsets, records.data_.data(), batch_bytes, !args.has_equal_b_values};
  RETURN_IF_ERROR(WriteRowRecords(kernel_table, args, thread_group));
  return records;
}

}  // namespace sparsewire
