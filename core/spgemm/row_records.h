// Builds the row records of B (see kernels/spgemm/row_records.h).
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "core/runtime/cancellation.h"
#include "core/runtime/thread_group.h"
#include "kernels/kernel_table.h"
#include "sparsewire/buffer.h"
#include "sparsewire/options.h"

namespace sparsewire {

// Returns whether a kernel that requires row records may run on a B with `nnz` entries.
bool AllowsRowRecords(int64_t nnz, const SpGEMMOptions& options);

// Returns RowRecords::batch_bytes for args.b.
int64_t GetBatchBytes(const kernels::SpGEMMArguments& args, bool has_values);

// Returns an upper bound on OwnedRowRecords::bytes(). Reads only the sizes in `args`.
int64_t GetMaxRowRecordBytes(const kernels::SpGEMMArguments& args);

// Writes all rows of args.b to args.b_records.data.
absl::Status WriteRowRecords(const kernels::IsaKernelTable& kernel_table,
                             const kernels::SpGEMMArguments& args, const ThreadGroup& thread_group);

class OwnedRowRecords {
 public:
  // Builds the records of args.b.
  static absl::StatusOr<OwnedRowRecords> Build(const kernels::IsaKernelTable& kernel_table,
                                               const ThreadGroup& thread_group,
                                               kernels::SpGEMMArguments args);

  const kernels::RowRecords& view() const { return view_; }
  int64_t bytes() const { return batch_offsets_.size() * int64_t{sizeof(uint32_t)} + data_.size(); }

 private:
  Buffer<uint32_t> batch_offsets_;
  Buffer<std::byte> data_;
  kernels::RowRecords view_;
};

// Returns the size of RowRecords::data for `row_count` rows with `batch_count` batches in total.
constexpr int64_t GetRecordDataBytes(int64_t row_count, int64_t batch_count, int64_t batch_bytes) {
  return row_count * kernels::RowRecords::kHeaderBytes + batch_count * batch_bytes;
}

}  // namespace sparsewire
