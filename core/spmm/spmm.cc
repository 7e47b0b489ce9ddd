// The public SpMM entry points, which validate their arguments and delegate to SpMMPlan::State.
#include "sparsewire/spmm.h"

#include <functional>
#include <optional>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/cuda/device_spmm.h"
#include "core/cuda/requests.h"
#include "core/dispatch/cost_model.h"
#include "core/runtime/memory.h"
#include "core/runtime/phase_timer.h"
#include "core/spmm/plan_state.h"
#include "core/spmm/validate.h"

namespace sparsewire {
namespace {

std::string FormatDenseShape(const DenseShape& shape) {
  return absl::StrCat(shape.rows, "×", shape.cols, " ", Name(shape.type));
}

bool HasOverlap(const DenseView& x, const MutableDenseView& y) {
  const auto ends_before = [](const auto& first, const auto& second) {
    return !std::less<const void*>()(second.data,
                                     static_cast<const std::byte*>(first.data) + first.bytes());
  };
  return !ends_before(x.values, y.values) && !ends_before(y.values, x.values);
}

std::optional<DenseShape> GetAddendShape(const std::optional<DenseView>& addend) {
  return addend ? std::optional(addend->shape()) : std::nullopt;
}

DenseShape ToDenseShape(const ResultSpec& spec) { return {spec.rows, spec.cols, spec.result_type}; }

}  // namespace

absl::StatusOr<SpMMPlan> SpMMPlan::Prepare(const CsrMatrix& a, const DenseShape& x,
                                           const SpMMLayoutOptions& options, const Context& context,
                                           int64_t uses) {
  return CatchBadAlloc([&]() -> absl::StatusOr<SpMMPlan> {
    auto state = std::make_shared<State>();
    state->options = cuda::ToHostOptions(options);
    state->a_type = a.type();
    state->x_shape = x;
    ASSIGN_OR_RETURN(state->result_spec, spmm::InferSpMMResultSpec(a.shape(), x, options));
    SpMMReport& report = state->base_report;
    const PhaseTimer timer(report.prepare_seconds);
    report.type = state->result_spec.operand_type;
    report.profile = GetProfile(context).name;
    report.vectors = x.cols;
    report.nnz = state->result_spec.rows * state->result_spec.cols;
    report.reorder = options.reorder;
    if (a.nnz() == 0 || x.cols == 0) {
      report.policy = "csr";
      report.reason = "there is nothing to multiply";
    } else {
      ASSIGN_OR_RETURN(const CsrMatrix transformed, state->TransformMatrix(a, context));
      RETURN_IF_ERROR(state->BuildLayout(transformed, context, uses));
      state->device_plan = cuda::DeviceSpMMPlan::TryPrepare(a, x, options, uses);
    }
    return SpMMPlan(state);
  });
}

absl::StatusOr<SpMMPlan> SpMMPlan::ReselectKernel(const Context& context, int64_t uses) const {
  if (!state_->layout || state_->device_plan) return *this;
  return CatchBadAlloc([&]() -> absl::StatusOr<SpMMPlan> {
    auto state = std::make_shared<State>(state_->CopyWithoutLayout(
        {.backend = state_->options.backend, .semiring = state_->options.semiring}));
    const PhaseTimer timer(state->base_report.prepare_seconds);
    RETURN_IF_ERROR(state->BuildLayout(state_->layout->a, context, uses));
    if (state->matrix_bytes == 0) {  // A is neither transposed, reordered nor converted.
      state->device_plan =
          cuda::DeviceSpMMPlan::TryPrepare(state->layout->a, state->x_shape, state->options, uses);
    }
    return SpMMPlan(state);
  });
}

DenseShape SpMMPlan::operand_shape() const { return state_->x_shape; }

DenseShape SpMMPlan::result_shape() const { return ToDenseShape(state_->result_spec); }

absl::StatusOr<DenseShape> SpMMPlan::GetResultShape(const SpMMRunOptions& options,
                                                    const std::optional<DenseShape>& addend) const {
  ASSIGN_OR_RETURN(const ResultSpec spec, state_->InferCallResultSpec(options, addend));
  return ToDenseShape(spec);
}

int64_t SpMMPlan::bytes() const {
  return state_->matrix_bytes + (state_->layout ? state_->layout->bytes : 0);
}

absl::StatusOr<SpMMReport> SpMMPlan::Multiply(const DenseView& x, const MutableDenseView& y,
                                              const SpMMRunOptions& options, const Context& context,
                                              const std::optional<DenseView>& addend) const {
  RETURN_IF_ERROR(CheckView(x, "X"));
  RETURN_IF_ERROR(CheckView({y.rows, y.cols, {y.values.type, y.values.data, y.values.size}}, "Y"));
  if (addend) RETURN_IF_ERROR(CheckView(*addend, "the addend"));
  ASSIGN_OR_RETURN(const ResultSpec spec,
                   state_->InferCallResultSpec(options, GetAddendShape(addend)));
  if (x.shape() != operand_shape() || y.shape() != ToDenseShape(spec)) {
    return InvalidArgument("the plan expects X to be ", FormatDenseShape(operand_shape()),
                           " and Y to be ", FormatDenseShape(ToDenseShape(spec)), ", but X is ",
                           FormatDenseShape(x.shape()), " and Y is ", FormatDenseShape(y.shape()));
  }
  if (state_->layout && HasOverlap(x, y)) {
    return InvalidArgument("the memory of Y overlaps that of X");
  }
  if (addend && HasOverlap(*addend, y)) {
    return InvalidArgument("the memory of Y overlaps that of the addend");
  }
  return CatchBadAlloc([&]() -> absl::StatusOr<SpMMReport> {
    if (spec.result_type == state_->result_spec.result_type) {
      return state_->Multiply(x, y, options, context, addend);
    }
    // α, β or the addend promotes the type, so A is converted for this call.
    State promoted = state_->CopyWithoutLayout(state_->options);
    promoted.result_spec = spec;
    promoted.base_report.type = spec.operand_type;
    if (state_->layout) {
      const PhaseTimer timer(promoted.base_report.prepare_seconds);
      const Context fixed_context = WithFixedProgress(context, 0);
      ASSIGN_OR_RETURN(const CsrMatrix a,
                       promoted.TransformMatrix(state_->layout->a, fixed_context));
      RETURN_IF_ERROR(promoted.BuildLayout(a, fixed_context, options.iterations));
    }
    return promoted.Multiply(x, y, options, context, addend);
  });
}

absl::StatusOr<DenseProduct> SpMM(const CsrMatrix& a, const DenseView& x,
                                  const SpMMOptions& options, const Context& context,
                                  const std::optional<DenseView>& addend) {
  RETURN_IF_ERROR(CheckView(x, "X"));
  ASSIGN_OR_RETURN(const DenseShape y_shape,
                   GetSpMMResultShape(a.shape(), x.shape(), options, GetAddendShape(addend)));
  RETURN_IF_ERROR(ReserveMemory(context, y_shape.bytes()));
  ASSIGN_OR_RETURN(const SpMMPlan plan, SpMMPlan::Prepare(a, x.shape(), options.layout, context,
                                                          options.run.iterations));
  return CatchBadAlloc([&]() -> absl::StatusOr<DenseProduct> {
    DenseProduct result{DenseMatrix(y_shape)};
    ASSIGN_OR_RETURN(result.report,
                     plan.Multiply(x, result.matrix.mutable_view(), options.run, context, addend));
    return result;
  });
}

absl::StatusOr<DenseShape> GetSpMMResultShape(const Shape& a, const DenseShape& x,
                                              const SpMMOptions& options,
                                              const std::optional<DenseShape>& addend) {
  ASSIGN_OR_RETURN(const ResultSpec spec,
                   spmm::InferSpMMResultSpec(a, x, options.layout, options.run, addend));
  RETURN_IF_ERROR(spmm::CheckRunOptions(spec, x, options.run));
  return ToDenseShape(spec);
}

}  // namespace sparsewire
