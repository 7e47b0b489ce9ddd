// The SpMM epilogue Y ← αY ⊕ βZ, which the runner applies to rows of Y that are still in the cache.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "sparsewire/spmm.h"

namespace sparsewire::spmm {

// Returns whether `options` have an α or β other than 1, or there is an addend.
inline bool HasEpilogue(const SpMMRunOptions& options, bool has_addend) {
  return has_addend || options.ScalesProduct() || options.beta != 1 || options.beta_imag != 0;
}

class DenseEpilogue {
 public:
  // `y` is the shape of the result, with the type of the sums that Apply() receives. Row i of
  // `addend` belongs to row y_order[i] of those sums, unless `y_order` is empty. `addend` is copied
  // only if it must be converted or permuted, and must otherwise outlive the epilogue.
  static absl::StatusOr<DenseEpilogue> Create(const DenseShape& y, Semiring semiring,
                                              const SpMMRunOptions& options,
                                              const std::optional<DenseView>& addend,
                                              std::span<const uint32_t> y_order,
                                              const Context& context);

  // Updates rows [first_row, end_row) of `y`, except for padding rows after the result's last.
  // Returns the index in `y` of the first integer that overflows. Thread-safe.
  std::optional<int64_t> ApplyToRows(std::byte* y, int64_t first_row, int64_t end_row) const;

  // Returns a bound on the magnitudes of an integer result, given one on those of the sums.
  absl::StatusOr<double> BoundResult(double sum_bound, const Context& context) const;

 private:
  Values GetAddend() const { return addend_copy_ ? addend_copy_->view() : borrowed_addend_; }

  DenseShape shape_;
  AddOperation add_ = AddOperation::kPlus;
  std::complex<double> alpha_;
  std::complex<double> beta_;
  Values borrowed_addend_;  // Empty if there is no addend.
  std::optional<DenseValues> addend_copy_;
};

}  // namespace sparsewire::spmm
