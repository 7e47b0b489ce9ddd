// One SpGEMM, from its operands to its result and report.
#pragma once

#include <memory>
#include <optional>
#include <utility>

#include "core/spgemm/pipeline.h"

namespace sparsewire {

// Reserves the working memory of A·(B·third). `converted.b` is already B·third, so its size is
// known.
absl::Status ReserveOuterProductMemory(const Operands& converted, SpGEMMOptions options,
                                       const Context& context);

class SpGEMMOperation final : public ProductStream {
 public:
  // Transposes and converts the operands, computes B·third if there is a third factor, and builds
  // the schedule.
  static absl::StatusOr<std::unique_ptr<SpGEMMOperation>> Start(
      const Operands& operands, const SpGEMMOptions& options, const Context& context,
      IndexOrder index_order = IndexOrder::kSorted);

  // Builds the schedule for `prepared`. `report` records the work that preparing it took.
  static absl::StatusOr<std::unique_ptr<SpGEMMOperation>> Start(PreparedOperands prepared,
                                                                const Context& context,
                                                                Report report = {});

  SpGEMMOperation(PreparedOperands prepared, Context context, Report report);

  Shape shape() const override;
  void SetBlockEncoder(BlockEncoder encoder) override { encoder_ = std::move(encoder); }
  absl::StatusOr<std::optional<RowBlock>> Next() override;
  const Report& report() const override { return report_; }

  // Returns the exact number of entries in the result, without storing it.
  absl::StatusOr<int64_t> CountResultEntries(const Context& context);

  // Computes the whole result, in the order that was passed to Start(). Must not be combined with
  // Next().
  absl::StatusOr<UnsortedProduct> Collect() &&;

  // Like Collect(), but returns only the arrays. options.sum must be false.
  absl::StatusOr<CsrArrays> CollectArrays();

 private:
  absl::StatusOr<std::optional<RowBlock>> PullNextBlock();
  absl::StatusOr<CsrArrays> AllocateResult(const Pipeline& pipeline);
  absl::Status FinishReport();

  PreparedOperands prepared_;
  Context context_;
  ThreadGroup thread_group_;
  Report report_;
  double inner_seconds_;  // The kMultiply time of B·third.
  Schedule schedule_;
  BlockEncoder encoder_;
  std::optional<Pipeline> pipeline_;
  std::optional<ValueBuffer> sum_;
  std::optional<absl::Status> final_status_;  // Set when the stream has ended.
};

}  // namespace sparsewire
