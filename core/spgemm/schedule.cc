// Builds a Schedule: partitions the rows, selects the kernels, and packs or transposes B.
#include "core/spgemm/schedule.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/matrix/form_cache.h"
#include "core/spgemm/epilogue.h"
#include "core/spgemm/selection.h"

namespace sparsewire {
namespace {

// The rows of B that one task packs. It is a multiple of every common group size.
constexpr int64_t kRowsPerPackTask = 1536;

// Returns whether there are several values, all with the same bits.
absl::StatusOr<bool> AreAllValuesEqual(Values values, CancellationPoller& poller) {
  const int64_t value_bytes = BytesPerValue(values.type);
  if (values.size < 2 || value_bytes == 0) return false;
  bool are_equal = true;
  RETURN_IF_ERROR(poller.ForEachStep(values.size - 1, [&](int64_t begin, int64_t end) {
    const std::byte* const first = static_cast<const std::byte*>(values.data) + begin * value_bytes;
    are_equal =
        are_equal && std::memcmp(first, first + value_bytes, (end - begin) * value_bytes) == 0;
  }));
  return are_equal;
}

absl::StatusOr<bool> AreAllValuesFinite(Values values, const kernels::IsaKernelTable& kernel_table,
                                        CancellationPoller& poller) {
  bool are_finite = true;
  RETURN_IF_ERROR(poller.ForEachStep(values.size, [&](int64_t begin, int64_t end) {
    const Values step = values.slice(begin, end);
    are_finite = are_finite && kernel_table.all_finite(step.type, step.data, step.size);
  }));
  return are_finite;
}

// Returns the KernelRequirement flags that `args` cannot meet, whatever the values of B are.
unsigned FindUnmetRequirements(const kernels::SpGEMMArguments& args, const SpGEMMOptions& options) {
  unsigned unmet = 0;
  if (args.mask.offsets == nullptr) unmet |= kernels::kMask;
  if (!GetTraits(args.semiring).zero_is_identity) unmet |= kernels::kFinitePlusTimes;
  if (args.b.cols > kernels::kMaxNarrowColumns) unmet |= kernels::kNarrowB;
  if (args.b.cols > kMaxRows) unmet |= kernels::kTransposedB;
  if (!AllowsRowRecords(args.b.nnz, options)) unmet |= kernels::kRowRecords;
  return unmet;
}

}  // namespace

kernels::SpGEMMArguments MakeKernelArguments(const Shape& a, const Shape& b,
                                             const SpGEMMOptions& options, const Context& context) {
  const MachineProfile& profile = GetProfile(context);
  const int64_t sum_bytes = BytesPerValue(GetAccumulatorType(a.type));
  // Above this many L1-sized tiles, the per-tile overhead exceeds the cost of accumulating in L2.
  constexpr int64_t kMaxL1TileCount = 64;
  // Rows of B stream through the L2 cache, so a tile may fill only half of a core's fraction of it.
  const int64_t tile_bytes = b.cols * sum_bytes > kMaxL1TileCount * profile.tile_bytes
                                 ? std::max(profile.tile_bytes, profile.cache_sizes.l2_bytes / 2)
                                 : profile.tile_bytes;
  return {
      .type = a.type,
      .semiring = GetTraits(options.semiring).kernel_semiring,
      .a = {a.rows, a.cols, a.nnz},
      .b = {b.rows, b.cols, b.nnz},
      .cache_sizes = profile.cache_sizes,
      .tile_width = options.tile_width > 0 ? options.tile_width
                                           : std::max<int64_t>(tile_bytes / sum_bytes, 1),
  };
}

absl::StatusOr<Schedule> Schedule::Make(const PreparedOperands& prepared,
                                        const SpGEMMOptions& options,
                                        const ThreadGroup& thread_group,
                                        unsigned unmet_requirements) {
  const Operands& operands = prepared.operands;
  Schedule schedule;
  schedule.uses_prefetch_hints_ = GetProfile(thread_group.context()).spgemm_prefetch_hints;
  schedule.kernel_table_ = &GetKernelTable(options.backend, schedule.uses_prefetch_hints_);
  schedule.b_ = &operands.b;
  kernels::SpGEMMArguments& args = schedule.args_;
  args =
      MakeKernelArguments(operands.a.shape(), operands.b.shape(), options, thread_group.context());
  args.only_ones = prepared.result_spec.only_ones;
  SetKernelFilters(prepared, args);
  args.sort_rows = prepared.index_order == IndexOrder::kSorted;
  args.a = ToKernelView(operands.a.view());
  args.b = ToKernelView(operands.b.view());
  if (operands.mask && !options.complement_mask) args.mask = ToKernelView(operands.mask->view());
  unmet_requirements |= FindUnmetRequirements(args, options);

  ASSIGN_OR_RETURN(schedule.partition_,
                   PartitionRows(prepared, schedule.kernel_table(), thread_group, args));
  if (UsesGeneralKernel(args.type, options)) {
    RETURN_IF_ERROR(schedule.AssignGeneralKernel(options, thread_group.context()));
    schedule.MarkClippedBlocks();
    return schedule;
  }
  CancellationPoller poller(thread_group.context());
  // The condition keeps the time of a query independent of the size of B.
  if (args.products >= args.b.nnz) {
    const auto scan = [&] { return AreAllValuesEqual(operands.b.values(), poller); };
    ASSIGN_OR_RETURN(args.has_equal_b_values,
                     FormCache::GetProperty<bool>(operands.b, FormKind::kHasEqualValues, scan));
  }
  const auto select_kernels = [&](unsigned excluded) -> absl::Status {
    schedule.unmet_requirements_ = excluded;
    ASSIGN_OR_RETURN(schedule.reason_,
                     SelectKernels(args, options, excluded, GetProfile(thread_group.context()),
                                   schedule.partition_));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(select_kernels(unmet_requirements));
  if (schedule.Requires(kernels::kFinitePlusTimes)) {
    const auto scan = [&] {
      return AreAllValuesFinite(operands.b.values(), schedule.kernel_table(), poller);
    };
    ASSIGN_OR_RETURN(const bool is_finite,
                     FormCache::GetProperty<bool>(operands.b, FormKind::kIsFinite, scan));
    if (!is_finite) RETURN_IF_ERROR(select_kernels(unmet_requirements | kernels::kFinitePlusTimes));
  }
  schedule.MarkClippedBlocks();
  if (schedule.Requires(kernels::kPackedB)) RETURN_IF_ERROR(schedule.PackB(thread_group));
  if (schedule.Requires(kernels::kRowRecords)) {
    const auto build = [&] {
      return OwnedRowRecords::Build(schedule.kernel_table(), thread_group, args);
    };
    ASSIGN_OR_RETURN(schedule.row_records_, FormCache::GetForm<OwnedRowRecords>(
                                                operands.b, {FormKind::kRowRecords}, build));
    args.b_records = schedule.row_records_->view();
  }
  if (schedule.Requires(kernels::kTransposedB)) {
    ASSIGN_OR_RETURN(schedule.b_transposed_, FormCache::GetTranspose(operands.b, poller));
    args.b_transposed = ToKernelView(schedule.b_transposed_.view());
  }
  return schedule;
}

absl::Status Schedule::AssignGeneralKernel(const SpGEMMOptions& options, const Context& context) {
  CancellationPoller poller(context);
  RETURN_IF_ERROR(DetectPossibleOverflow(args_, poller, b_));
  // Sums that are checked for overflow have no SIMD form.
  if (args_.may_overflow && options.backend == Backend::kAuto) {
    kernel_table_ = &GetKernelTable(Backend::kScalar);
  }
  for (Block& block : partition_.blocks) {
    block.descriptor = {kernel_table_->backend, kernel_table_->general_spgemm};
  }
  reason_ = options.policy != "auto" ? "forced"
                                     : absl::StrCat("the only kernel for ", Name(args_.semiring),
                                                    " in ", Name(args_.type));
  return absl::OkStatus();
}

void Schedule::MarkClippedBlocks() {
  if (!args_.diagonals.is_bounded()) return;
  const auto is_long_row = [](int64_t begin, int64_t end) {
    return end - begin > kernels::kMaxClippedRowLength;
  };
  for (Block& block : partition_.blocks) {
    const std::span offsets(args_.a.offsets + block.rows.begin, block.row_count() + 1);
    const bool has_long_row = is_long_row(0, args_.max_strip_entries) &&
                              std::ranges::adjacent_find(offsets, is_long_row) != offsets.end();
    const auto should_clip = block.descriptor.kernel->should_clip;
    block.is_clipped = should_clip != nullptr && !has_long_row && should_clip(args_, block.rows);
  }
}

bool Schedule::Requires(unsigned requirements) const {
  return std::ranges::any_of(
      blocks(), [&](const Block& block) { return block.descriptor.Requires(requirements); });
}

void Schedule::UseScalarKernel(size_t block_index) {
  KernelDescriptor& descriptor = partition_.blocks[block_index].descriptor;
  descriptor = *std::ranges::find_if(GetSpGEMMKernels(), [&](const KernelDescriptor& other) {
    return other.backend == Backend::kScalar &&
           absl::string_view(other.kernel->policy) == descriptor.kernel->policy;
  });
}

absl::Status Schedule::PackB(const ThreadGroup& thread_group) {
  if (packed_rows_) return absl::OkStatus();
  const auto build = [&] { return BuildPackedRows(thread_group); };
  ASSIGN_OR_RETURN(packed_rows_,
                   FormCache::GetForm<PackedRows>(*b_, {FormKind::kPackedRows}, build));
  args_.b_packed = packed_rows_->rows.data();
  return absl::OkStatus();
}

absl::StatusOr<Schedule::PackedRows> Schedule::BuildPackedRows(
    const ThreadGroup& thread_group) const {
  const kernels::Csr& b = args_.b;
  // An empty last row must also point to a readable word.
  PackedRows packed{Buffer<kernels::PackedRow>(b.rows), Buffer<kernels::BitmapWord>(b.nnz + 1)};
  const auto pack_rows = [&](int64_t begin, int64_t end) {
    kernel_table_->pack_rows(b, {begin, end}, packed.rows.data(), packed.words.data());
  };
  RETURN_IF_ERROR(
      thread_group.LimitThreadCount(b.nnz).ForEachRange(b.rows, kRowsPerPackTask, pack_rows));
  return packed;
}

void Schedule::AddToReport(Report& report) const {
  std::vector<KernelShare>& shares = report.kernels;
  for (const Block& block : blocks()) {
    const auto share = std::ranges::find_if(shares, [&](const KernelShare& existing) {
      return existing.backend == block.descriptor.backend &&
             existing.policy == block.descriptor.kernel->policy;
    });
    if (share == shares.end()) {
      shares.push_back({block.descriptor.backend, block.descriptor.kernel->policy, block.products});
    } else {
      share->products += block.products;
    }
  }
  std::ranges::sort(shares, std::greater(), &KernelShare::products);
  report.backend = shares[0].backend;
  report.policy = shares[0].policy;
  report.reason = reason_;
  report.products += args_.products;
}

double Schedule::ComputeModelledSpeedup(const SpGEMMOptions& options,
                                        const Context& context) const {
  if (UsesGeneralKernel(args_.type, options)) return 1;  // It has no cost model.
  return sparsewire::ComputeModelledSpeedup(args_, options, unmet_requirements_,
                                            GetProfile(context), partition_);
}

int64_t Schedule::bytes() const {
  return b_transposed_.shape().bytes() + std::ssize(blocks()) * int64_t{sizeof(Block)} +
         partition_.strip_products.size() * 8 + (row_records_ ? row_records_->bytes() : 0) +
         std::ssize(partition_.group_statistics) * int64_t{sizeof(kernels::Statistics)} +
         (packed_rows_ ? packed_rows_->bytes() : 0);
}

}  // namespace sparsewire
