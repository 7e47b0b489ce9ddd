// Implements row partitioning: counts the multiplications of each strip, then greedily merges
// consecutive strips into blocks.
#include "core/spgemm/partition.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "core/base/status.h"
#include "core/runtime/memory.h"

namespace sparsewire {
namespace {

using kernels::kStripRows;

// With kTargetBlockCount blocks, the load imbalance between a board's threads is a few percent.
// Below kMinBlockWork, per-block overhead dominates. kMaxBlockWork takes a board tens of
// milliseconds, which bounds the cancellation latency.
constexpr int64_t kTargetBlockCount = 128;
constexpr int64_t kMinBlockWork = 16384;
constexpr int64_t kMaxBlockWork = int64_t{1} << 20;

// The maximum number of strips whose multiplications one task counts.
constexpr int64_t kMaxStripsPerTask = 1024;

// The mean row length of B from which its lengths are not tabulated.
constexpr int64_t kMaxMeanTabulatedLength = 16;

// This many strips are appended at once if their work is small, which is faster on short rows.
constexpr int64_t kStripsPerBatch = 8;

class RowPartitioner {
 public:
  RowPartitioner(const PreparedOperands& prepared, const kernels::SpGEMMArguments& args)
      : addend_(prepared.operands.addend),
        args_(args),
        target_work_(std::clamp(EstimateWork({0, args.a.rows}, args.products) / kTargetBlockCount,
                                kMinBlockWork, kMaxBlockWork)),
        // A strip with far more multiplications than average is split into rows, to balance the
        // load.
        max_strip_products_(std::min(
            8 * kMaxBlockWork,
            std::max(2 * target_work_, 4 * kStripRows * (args.products / (args.a.rows + 1))))) {}

  // Whether `rows` may be appended without being split.
  bool FitsInOneBlock(kernels::RowRange rows, int64_t products) const {
    return CountBufferElements(rows, GetMaxNnz(rows, products)) <= kMaxBlockEntries &&
           products <= max_strip_products_;
  }

  // Whether `rows` are such a small fraction of a block that splitting them cannot improve balance.
  bool IsBelowMinWork(kernels::RowRange rows, int64_t products) const {
    return EstimateWork(rows, products) <= target_work_ / 8 && FitsInOneBlock(rows, products);
  }

  void Append(kernels::RowRange rows, int64_t products) {
    const int64_t max_nnz = GetMaxNnz(rows, products);
    if (current_block_.row_count() > 0 &&
        (EstimateWork(current_block_.rows, current_block_.products) >= target_work_ ||
         CountBufferElements({current_block_.rows.begin, rows.end},
                             current_block_.max_nnz + max_nnz) > kMaxBlockEntries)) {
      blocks_.push_back(std::exchange(current_block_, {.rows = rows}));
    }
    current_block_.rows.end = rows.end;
    current_block_.products += products;
    current_block_.max_nnz += max_nnz;
  }

  std::vector<Block> Finish() && {
    blocks_.push_back(current_block_);
    return std::move(blocks_);
  }

 private:
  int64_t GetMaxNnz(kernels::RowRange rows, int64_t products) const {
    return std::min(products, (rows.end - rows.begin) * args_.b.cols);
  }

  int64_t CountBufferElements(kernels::RowRange rows, int64_t max_nnz) const {
    return rows.end - rows.begin + max_nnz + CountEntries(addend_, rows);
  }

  int64_t EstimateWork(kernels::RowRange rows, int64_t products) const {
    return products + args_.a.offsets[rows.end] - args_.a.offsets[rows.begin] + rows.end -
           rows.begin;
  }

  const std::optional<CsrMatrix>& addend_;
  const kernels::SpGEMMArguments& args_;
  int64_t target_work_;
  int64_t max_strip_products_;
  std::vector<Block> blocks_;
  Block current_block_;
};

absl::StatusOr<Buffer<int64_t>> CountStripProducts(const kernels::IsaKernelTable& kernel_table,
                                                   const ThreadGroup& all_threads,
                                                   kernels::SpGEMMArguments args) {
  const ThreadGroup thread_group = all_threads.LimitThreadCount(args.a.nnz);
  // A table of B's row lengths is amortized if A indexes each row more than once. Where rows are
  // long, counting is negligible and the table saturates.
  Buffer<uint8_t> b_lengths;
  if (args.a.nnz > args.b.rows && args.b.nnz < kMaxMeanTabulatedLength * args.b.rows) {
    b_lengths.resize(args.b.rows);
    args.b_lengths = b_lengths.data();
    RETURN_IF_ERROR(
        thread_group.ForEachRange(args.b.rows, kStepElements, [&](int64_t begin, int64_t end) {
          kernel_table.measure_rows(args.b, {begin, end}, b_lengths.data());
        }));
  }
  Buffer<int64_t> strips(CeilDiv(args.a.rows, kStripRows));
  const int64_t rows_per_task =
      kStripRows *
      std::clamp<int64_t>(kStepElements * strips.size() / (args.a.nnz + 1), 1, kMaxStripsPerTask);
  RETURN_IF_ERROR(
      thread_group.ForEachRange(args.a.rows, rows_per_task, [&](int64_t begin, int64_t end) {
        kernel_table.count_products(args, {begin, end}, kStripRows, &strips[begin / kStripRows]);
      }));
  return strips;
}

}  // namespace

int64_t CountEntries(const std::optional<CsrMatrix>& matrix, kernels::RowRange rows) {
  return matrix ? matrix->row_offsets()[rows.end] - matrix->row_offsets()[rows.begin] : 0;
}

// Beyond the target count, each block has a strip of rows, or one row with many entries. The factor
// of 2 covers the vector's growth.
int64_t GetMaxBlockListBytes(const kernels::SpGEMMArguments& args) {
  const int64_t blocks = 512 + (args.products + args.a.rows) / (kMaxBlockEntries / 2);
  return 2 * (std::min(args.a.rows, blocks) + 1) * int64_t{sizeof(Block)};
}

absl::StatusOr<Partition> PartitionRows(const PreparedOperands& prepared,
                                        const kernels::IsaKernelTable& kernel_table,
                                        const ThreadGroup& thread_group,
                                        kernels::SpGEMMArguments& args) {
  const int64_t rows = args.a.rows;
  const auto get_row_range = [&](int64_t index, int64_t size) {
    return kernels::RowRange{index * size, std::min((index + 1) * size, rows)};
  };
  ASSIGN_OR_RETURN(Buffer<int64_t> strips, CountStripProducts(kernel_table, thread_group, args));
  for (int64_t strip = 0; strip < strips.size(); ++strip) {
    const kernels::RowRange strip_rows = get_row_range(strip, kStripRows);
    args.products += strips[strip];
    args.max_strip_products = std::max(args.max_strip_products, strips[strip]);
    args.max_strip_entries = std::max(
        args.max_strip_entries, args.a.offsets[strip_rows.end] - args.a.offsets[strip_rows.begin]);
  }

  args.strip_products = strips.data();
  if (const int64_t extra_bytes = GetMaxBlockListBytes(args) - kPrereservedBlockListBytes;
      extra_bytes > 0) {
    RETURN_IF_ERROR(ReserveMemory(thread_group.context(), extra_bytes));
  }

  RowPartitioner partitioner(prepared, args);
  CancellationPoller poller(thread_group.context());
  for (int64_t strip = 0; strip < strips.size(); ++strip) {
    RETURN_IF_ERROR(poller.AddWork(kStripRows));
    if (strip % kStripsPerBatch == 0 && strip + kStripsPerBatch < strips.size()) {
      const kernels::RowRange batch_rows =
          get_row_range(strip / kStripsPerBatch, kStripsPerBatch * kStripRows);
      const int64_t products = std::reduce(&strips[strip], &strips[strip + kStripsPerBatch]);
      if (partitioner.IsBelowMinWork(batch_rows, products)) {
        partitioner.Append(batch_rows, products);
        strip += kStripsPerBatch - 1;
        continue;
      }
    }
    const kernels::RowRange strip_rows = get_row_range(strip, kStripRows);
    if (partitioner.FitsInOneBlock(strip_rows, strips[strip])) {
      partitioner.Append(strip_rows, strips[strip]);
      continue;
    }
    std::array<int64_t, kStripRows> products{};
    kernel_table.count_products(args, strip_rows, 1, products.data());
    RETURN_IF_ERROR(
        poller.AddWork(args.a.offsets[strip_rows.end] - args.a.offsets[strip_rows.begin]));
    for (int64_t row = strip_rows.begin; row < strip_rows.end; ++row) {
      partitioner.Append({row, row + 1}, products[row - strip_rows.begin]);
    }
  }
  return Partition{std::move(partitioner).Finish(), std::move(strips)};
}

}  // namespace sparsewire
