// Multiplies SciPy's and NumPy's arrays in place, without the Python package's conversions.
#include "client/python/native/spmm_fast_path.h"

#include <optional>
#include <utility>

#include "client/python/native/one_pass_spmm.h"
#include "client/python/native/scipy_arrays.h"
#include "core/base/status.h"

namespace sparsewire::python {
namespace {

// Returns whether `options` select nothing but the transpose and the thread count.
bool IsPlainProduct(const SpMMOptions& options, Semiring default_semiring) {
  const SpMMLayoutOptions plain{.transpose_a = options.layout.transpose_a,
                                .semiring = default_semiring};
  return options.layout == plain && options.run.iterations == 1 && !options.run.ScalesProduct() &&
         options.run.split == Split::kNonzeros;
}

}  // namespace

nb::object TryFastSpMM(const EngineHandle& engine, nb::handle a, bool is_csc, nb::handle x,
                       nb::handle addend, const nb::dict& keywords) {
  // A subclass of ndarray, such as a masked array, needs conversion.
  if (!addend.is_none() && !addend.type().is(x.type())) return nb::none();
  CompressedArrays arrays = CompressedArrays::FromScipy(a);
  const ArrayView x_array(x);
  const ArrayView addend_array(addend);
  const auto dimensions = ReadScipyShape(a, is_csc);
  const std::optional<Values> values = arrays.values.GetEntryValues();
  const std::optional<DenseView> vectors = x_array.GetDenseView();
  const std::optional<DenseView> addend_view = addend_array.GetDenseView();
  if (!dimensions || !values || values->type == ValueType::kPattern || !vectors ||
      (!addend.is_none() && !addend_view)) {
    return nb::none();
  }
  const Shape shape{(*dimensions)[0], (*dimensions)[1], values->size, values->type};
  const bool has_one_type = shape.type == vectors->values.type &&
                            (!addend_view || shape.type == addend_view->values.type);
  const Semiring default_semiring =
      has_one_type && shape.type == ValueType::kBool ? Semiring::kOrAnd : Semiring::kPlusTimes;
  SpMMOptions options{.layout = {.semiring = default_semiring}};
  InterruptibleCall interruptible(keywords, options.layout, options.run);
  options.layout.transpose_a ^= is_csc;
  const bool uses_one_pass = !addend_view && !interruptible.has_timeout() &&
                             IsPlainProduct(options, default_semiring) &&
                             PrefersOnePass(shape, vectors->shape(), options.layout.transpose_a);

  std::optional<DenseMatrix> y =
      interruptible.Run([&](const CallOptions& call) -> absl::StatusOr<std::optional<DenseMatrix>> {
        if (uses_one_pass) {
          ASSIGN_OR_RETURN(const DenseShape y_shape,
                           GetSpMMResultShape(shape, vectors->shape(), options));
          DenseMatrix sums(y_shape);
          const Context context{.on_progress = call.on_progress};
          ASSIGN_OR_RETURN(
              const bool is_done,
              TryOnePassSpMM(arrays, shape, options.layout.transpose_a, *vectors,
                             sums.mutable_view(), ThreadGroup(context, options.run.threads)));
          if (is_done) return sums;
        }
        const absl::StatusOr<CsrView> view = arrays.ToView(shape.rows, shape.cols, "A");
        if (!view.ok()) return std::nullopt;
        absl::StatusOr<CsrMatrix> matrix = CsrMatrix::Borrow(*view);
        if (!matrix.ok()) return std::nullopt;
        ASSIGN_OR_RETURN(DenseProduct product,
                         engine->SpMM({*std::move(matrix), *vectors, addend_view}, options, call));
        return std::move(product.matrix);
      });
  return y ? ToNumpy(*std::move(y), x_array.ndim()) : nb::none();
}

nb::object TryFastPlanMultiply(const EngineSpMMPlan& plan, nb::handle x, const nb::dict& keywords) {
  const SpMMPlan* local_plan = plan.local_plan();
  const ArrayView x_array(x);
  const std::optional<DenseView> vectors = x_array.GetDenseView();
  if (local_plan == nullptr || !vectors || vectors->shape() != local_plan->operand_shape()) {
    return nb::none();
  }
  SpMMRunOptions options;
  InterruptibleCall interruptible(keywords, options);
  if (interruptible.has_timeout()) return nb::none();
  DenseMatrix y(GetValueOrRaise(local_plan->GetResultShape(options)));
  interruptible.Run([&](const CallOptions& call) {
    return local_plan->Multiply(*vectors, y.mutable_view(), options,
                                {.on_progress = call.on_progress});
  });
  return ToNumpy(std::move(y), x_array.ndim());
}

}  // namespace sparsewire::python
