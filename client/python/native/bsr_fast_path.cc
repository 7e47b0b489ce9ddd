// Validates the arrays of SciPy's BSR matrices in place, and multiplies them from right to left.
#include "client/python/native/bsr_fast_path.h"

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "client/python/native/call.h"
#include "client/python/native/scipy_arrays.h"
#include "core/matrix/validate.h"
#include "core/runtime/memory.h"
#include "core/spgemm/bsr_product.h"

namespace sparsewire::python {
namespace {

class BsrFactor {
 public:
  explicit BsrFactor(nb::handle matrix)
      : arrays_(CompressedArrays::FromScipy(matrix)), shape_(ReadScipyShape(matrix)) {}

  // Returns nullopt unless the matrix is valid. Does not need the GIL.
  std::optional<BsrView> ValidateArrays() {
    const std::optional<Values> values = arrays_.values.GetValues();
    if (!shape_ || !values || arrays_.values.ndim() != 3) return std::nullopt;
    const auto [rows, cols] = *shape_;
    const int64_t height = arrays_.values.extent(1);
    const int64_t width = arrays_.values.extent(2);
    if (height == 0 || width == 0 || rows % height != 0 || cols % width != 0 ||
        !CheckShape(Shape{rows, cols}, "").ok()) {
      return std::nullopt;
    }
    const absl::StatusOr<CsrView> pattern = arrays_.ToPatternView(rows / height, cols / width, "");
    if (!pattern.ok() || std::ssize(pattern->columns) != arrays_.values.extent(0) ||
        !CsrValidator(pattern->cols).Finish(*pattern, "").ok()) {
      return std::nullopt;
    }
    return BsrView{*pattern, {height, width}, *values};
  }

 private:
  CompressedArrays arrays_;
  std::optional<std::array<int64_t, 2>> shape_;
};

absl::StatusOr<std::optional<BsrArrays>> MultiplyBsrFactors(std::deque<BsrFactor>& factors,
                                                            const ThreadGroup& thread_group) {
  std::optional<BsrView> right = factors.back().ValidateArrays();
  std::optional<BsrArrays> product;
  for (int64_t i = std::ssize(factors) - 2; i >= 0; --i) {
    const std::optional<BsrView> left = factors[i].ValidateArrays();
    if (!left || !right) return std::nullopt;
    const IndexOrder order = i == 0 ? IndexOrder::kSorted : IndexOrder::kUnsorted;
    ASSIGN_OR_RETURN(product, TryMultiplyBsr(*left, *right, order, thread_group));
    if (!product) break;
    right = BsrView{product->pattern.view(),
                    {left->size.rows, right->size.cols},
                    product->blocks.values.view()};
  }
  return product;
}

}  // namespace

nb::object TryFastBsrProduct(const nb::list& factors, const nb::dict& keywords) {
  std::deque<BsrFactor> views;
  for (const nb::handle factor : factors) views.emplace_back(factor);
  SpGEMMOptions options;
  InterruptibleCall call(keywords, options);
  if (options.threads < 0) return nb::none();
  std::optional<BsrArrays> product = call.Run([&](const CallOptions& call_options) {
    const Context context{.on_progress = call_options.on_progress};
    return CatchBadAlloc(
        [&] { return MultiplyBsrFactors(views, ThreadGroup(context, options.threads)); });
  });
  if (!product) return nb::none();
  return nb::make_tuple(std::move(product->pattern), ToNumpy(std::move(product->blocks)));
}

}  // namespace sparsewire::python
