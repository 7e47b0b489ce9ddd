// Implements TransformRows(). One thread computes blocks in the result itself if it can. Otherwise
// the work is done in rounds: each slot first copies its previous block, whose offset in the result
// is now known, and then computes its next one.
#include "core/arrays/transform_rows.h"

#include <algorithm>
#include <utility>

#include "core/arrays/array_view.h"
#include "core/arrays/parallel_blocks.h"

namespace sparsewire {
namespace {

class RowTransformer {
 public:
  RowTransformer(const RowTransform& transform, const ThreadGroup& threads)
      : transform_(transform),
        type_(transform.x.values.type),
        block_type_(type_ == ValueType::kPattern ? ValueType::kBool : type_),
        blocks_(SplitIntoRowBlocks(transform.rows, [&](int64_t row) { return GetOffset(row); })),
        threads_(threads.LimitThreadCount(CountInputEntries(transform.rows))) {}

  absl::StatusOr<CsrMatrix> Run() {
    const Context& context = threads_.context();
    Shape shape{transform_.rows.end - transform_.rows.begin, transform_.x.cols, GetMaxNnz(), type_};
    const bool has_bound = ReserveMemory(WithNonBlockingReservation(context), shape.bytes()).ok();
    const bool is_in_place = has_bound && shape.nnz == CountInputEntries(transform_.rows) &&
                             threads_.threads() == 1 && !NeedsScratch() && type_ == block_type_;
    if (!is_in_place) RETURN_IF_ERROR(AllocateSlots());
    if (!has_bound) {
      ASSIGN_OR_RETURN(shape.nnz, ComputeInSlots(nullptr));
      RETURN_IF_ERROR(ReserveMemory(context, shape.bytes()));
    }
    CsrArrays result(shape);
    result.row_offsets[0] = 0;
    ASSIGN_OR_RETURN(const int64_t nnz,
                     is_in_place ? ComputeInPlace(result) : ComputeInSlots(&result));
    if (nnz < shape.nnz) {
      result.columns.resize(nnz);
      result.values.resize(nnz);
    }
    return CsrMatrix::AdoptCanonical(std::move(result));
  }

 private:
  // The buffers of one block at a time.
  struct Slot {
    CsrArrays entries;
    CsrArrays scratch;
    MutableRowBlock block;
    int64_t result_offset = 0;
  };

  int64_t GetOffset(int64_t row) const {
    return transform_.x.row_offsets[row] + (transform_.combine ? transform_.y.row_offsets[row] : 0);
  }
  int64_t CountInputEntries(kernels::RowRange rows) const {
    return GetOffset(rows.end) - GetOffset(rows.begin);
  }

  bool NeedsScratch() const { return std::ranges::any_of(transform_.operators, UsesScratch); }

  int64_t GetMaxNnz() const {
    int64_t total = 0;
    for (const kernels::RowRange rows : blocks_) {
      int64_t nnz = CountInputEntries(rows);
      for (const RowOperator& row_operator : transform_.operators) {
        nnz = GetMaxOutputNnz(row_operator, rows, nnz);
      }
      total += nnz;
    }
    return total;
  }

  absl::Status AllocateSlots() {
    constexpr int kSlotsPerThread = 4;  // Amortizes the wait for the slowest thread of a round.
    const size_t max_slot_count =
        threads_.threads() == 1 ? 1 : kSlotsPerThread * threads_.threads();
    slots_.resize(std::min(max_slot_count, blocks_.size()));
    for (size_t index = 0; index < slots_.size(); ++index) {
      Shape entries{.type = block_type_};
      for (size_t block = index; block < blocks_.size(); block += slots_.size()) {
        entries.rows = std::max(entries.rows, blocks_[block].end - blocks_[block].begin);
        entries.nnz = std::max(entries.nnz, CountInputEntries(blocks_[block]));
      }
      entries.nnz += kernels::kOutputPadding;
      const Shape scratch = NeedsScratch() ? entries : Shape{.type = block_type_};
      RETURN_IF_ERROR(ReserveMemory(threads_.context(), entries.bytes() + scratch.bytes()));
      slots_[index].entries = CsrArrays(entries);
      slots_[index].scratch = CsrArrays(scratch);
    }
    return absl::OkStatus();
  }

  // Computes each block at its final offset in `result`, and returns the number of entries.
  absl::StatusOr<int64_t> ComputeInPlace(CsrArrays& result) const {
    int64_t nnz = 0;
    for (int64_t index = 0; const kernels::RowRange rows : blocks_) {
      RETURN_IF_ERROR(
          threads_.ReportProgress(kFullProgressRange.Interpolate(index++, std::ssize(blocks_))));
      kernels::Output entries = MakeOutput(result, rows.begin - transform_.rows.begin);
      entries.columns += nnz;
      entries.values = GetValueAddress(result.values.mutable_view(), nnz);
      const MutableRowBlock block = ComputeBlock(rows, entries, {});
      RETURN_IF_ERROR(block.status);
      for (int64_t& row_end : block.row_ends()) row_end += nnz;
      nnz += block.nnz();
    }
    return nnz;
  }

  // Returns the number of entries in the result, and writes them unless `result` is null.
  absl::StatusOr<int64_t> ComputeInSlots(CsrArrays* result) {
    const int64_t slot_count = std::ssize(slots_);
    const int64_t block_count = std::ssize(blocks_);
    const int64_t item_count = block_count + slot_count;
    int64_t nnz = 0;
    for (int64_t first = 0; first < item_count; first += slot_count) {
      const int64_t end = std::min(first + slot_count, item_count);
      const auto run_slot = [&](int64_t index, int /*thread_index*/) {
        Slot& slot = slots_[index];
        if (result != nullptr && first > 0) StoreBlock(slot, *result);
        if (first + index >= block_count) return;
        slot.block = ComputeBlock(blocks_[first + index], MakeOutput(slot.entries),
                                  MakeOutput(slot.scratch));
      };
      RETURN_IF_ERROR(threads_.ForEach(end - first, run_slot,
                                       {kFullProgressRange.Interpolate(first, item_count),
                                        kFullProgressRange.Interpolate(end, item_count)}));
      for (int64_t index = 0; first + index < std::min(end, block_count); ++index) {
        RETURN_IF_ERROR(slots_[index].block.status);
        slots_[index].result_offset = std::exchange(nnz, nnz + slots_[index].block.nnz());
      }
    }
    return nnz;
  }

  MutableRowBlock ComputeBlock(kernels::RowRange rows, const kernels::Output& entries,
                               const kernels::Output& scratch) const {
    MutableRowBlock block{rows, block_type_, Backend::kAuto, entries, scratch};
    if (transform_.combine == nullptr) {
      LoadRows(block);
    } else if (const int64_t index = transform_.combine(GetSortedRows(transform_.x, rows.begin),
                                                        GetSortedRows(transform_.y, rows.begin),
                                                        block.row_count(), block.entries);
               index >= 0) {
      block.status = MakeUnrepresentableError(block.DescribeEntry(index), type_);
    }
    for (const RowOperator& row_operator : transform_.operators) ApplyOperator(row_operator, block);
    return block;
  }

  void LoadRows(MutableRowBlock& block) const {
    const CsrView& x = transform_.x;
    const int64_t begin = x.row_offsets[block.rows.begin];
    const int64_t nnz = block.entries.size = x.row_offsets[block.rows.end] - begin;
    std::ranges::transform(x.row_offsets.subspan(block.rows.begin + 1, block.row_count()),
                           block.entries.row_ends, [begin](int64_t end) { return end - begin; });
    std::copy_n(x.columns.data() + begin, nnz, reinterpret_cast<int32_t*>(block.entries.columns));
    if (type_ == ValueType::kPattern) {
      std::ranges::fill(block.values<Boolean>(), 1);
    } else {
      kernels::GetArrayLoops().get_cast(type_, type_)(GetValueAddress(x.values, begin), nullptr,
                                                      nnz, block.entries.values);
    }
  }

  void StoreBlock(const Slot& slot, CsrArrays& result) const {
    kernels::Output output =
        MakeOutput(result, slot.block.rows.begin - transform_.rows.begin, slot.result_offset);
    CopyRows(slot.block.entries, slot.block.row_count(), type_, output);
  }

  const RowTransform& transform_;
  const ValueType type_;
  const ValueType block_type_;
  const std::vector<kernels::RowRange> blocks_;
  const ThreadGroup threads_;
  std::vector<Slot> slots_;
};

}  // namespace

absl::StatusOr<CsrMatrix> TransformRows(const RowTransform& transform, const ThreadGroup& threads) {
  return RowTransformer(transform, threads).Run();
}

}  // namespace sparsewire
