// Implements SpMMPlan::State. A plan transposes, reorders and converts A and builds its layout;
// each multiplication converts and permutes X, runs the kernel, and undoes both steps on Y.
#include "core/spmm/plan_state.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/base/status.h"
#include "core/cuda/requests.h"
#include "core/dispatch/speedup.h"
#include "core/matrix/convert.h"
#include "core/matrix/transpose.h"
#include "core/matrix/value_map.h"
#include "core/runtime/memory.h"
#include "core/runtime/phase_timer.h"
#include "core/spmm/baseline.h"
#include "core/spmm/runner.h"
#include "core/spmm/selection.h"
#include "core/spmm/stage_chain.h"
#include "core/spmm/validate.h"

namespace sparsewire {
namespace {

// Returns an upper bound on the memory of ReorderMatrix(). METIS's internal arrays are several
// times as large as the graph.
int64_t EstimateReorderingBytes(const Shape& a, Reorder reorder) {
  const int64_t graph_bytes = 8 * a.nnz + 16 * (a.rows + a.cols);
  return a.bytes() + graph_bytes * (reorder == Reorder::kMetis ? 8 : 2);
}

// Returns `a` with empty rows and columns appended, so that it has `shape`.
CsrMatrix PadMatrix(const CsrMatrix& a, const Shape& shape) {
  CsrArrays padded(shape);
  int64_t* const padding = std::ranges::copy(a.row_offsets(), padded.row_offsets.data()).out;
  std::fill_n(padding, shape.rows - a.rows(), a.nnz());
  std::ranges::copy(a.columns(), padded.columns.data());
  CopyValues(a.values(), padded.values.mutable_view());
  return CsrMatrix::AdoptCanonical(std::move(padded));
}

}  // namespace

absl::StatusOr<CsrMatrix> SpMMPlan::State::TransformMatrix(CsrMatrix a, const Context& context) {
  const void* const original_values = a.values().data;
  CancellationPoller poller(context);
  if (options.transpose_a) {
    RETURN_IF_ERROR(ReserveMemory(context, TransposeIf(a.shape(), true).bytes()));
    ASSIGN_OR_RETURN(a, Transpose(a, poller));
  }
  if (options.reorder != Reorder::kNone) {
    RETURN_IF_ERROR(ReserveMemory(context, EstimateReorderingBytes(a.shape(), options.reorder)));
    ASSIGN_OR_RETURN(const Reordered reordered, ReorderMatrix(a, options.reorder, context));
    a = reordered.matrix;
    x_order.assign(reordered.columns.begin(), reordered.columns.end());
    y_order.resize(a.rows());
    RETURN_IF_ERROR(poller.ForEach(a.rows(), [&](int64_t i) { y_order[reordered.rows[i]] = i; }));
  }
  const ValueType type = spmm::SelectKernelType(a, result_spec, options);
  const ValueMap map = GetValueMap(options.semiring, OperandPosition::kFirst, options.conjugate_a);
  if (NeedsConversion(a.type(), type, map)) {
    RETURN_IF_ERROR(ReserveMemory(context, a.nnz() * BytesPerValue(type)));
    ASSIGN_OR_RETURN(a, ConvertMatrix(a, type, map, poller));
  }
  sum_bound.reset();
  if (result_spec.result_type == ValueType::kI64 && type != ValueType::kI8) {
    ASSIGN_OR_RETURN(sum_bound, spmm::SumBound::Create(a, options.semiring, poller));
  }
  if (const Shape shape = spmm::GetPaddedShape(a.shape(), options);
      shape.rows != a.rows() || shape.cols != a.cols()) {
    RETURN_IF_ERROR(ReserveMemory(context, shape.bytes()));
    a = PadMatrix(a, shape);
  }
  matrix_bytes = (a.values().data == original_values ? 0 : a.shape().bytes()) +
                 (std::ssize(x_order) + std::ssize(y_order)) * int64_t{sizeof(uint32_t)};
  return a;
}

absl::Status SpMMPlan::State::BuildLayout(const CsrMatrix& a, const Context& context,
                                          int64_t use_count) {
  ASSIGN_OR_RETURN(spmm::Selection selection,
                   spmm::SelectConfig(a, x_shape.cols, options, GetProfile(context), use_count));
  const spmm::SpMMConfig& config = selection.config;
  ASSIGN_OR_RETURN(layout, spmm::Layout::Build(a, config, context));
  if (context.sampler)
    modelled_speedup = spmm::ComputeModelledSpeedup(*layout, GetProfile(context));
  base_report.backend = config.descriptor.backend;
  base_report.policy = config.kernel().policy;
  base_report.reason = std::move(selection.reason);
  base_report.products = a.nnz() * x_shape.cols;
  base_report.block_rows = config.kernel().block_rows;
  base_report.block_cols = config.kernel().block_cols;
  base_report.tile_width = config.tile_width < a.cols() ? config.tile_width : 0;
  base_report.fill = static_cast<double>(layout->stored_values) / static_cast<double>(a.nnz());
  return absl::OkStatus();
}

SpMMPlan::State SpMMPlan::State::CopyWithoutLayout(SpMMLayoutOptions new_options) const {
  new_options.transpose_a = new_options.conjugate_a = false;
  new_options.reorder = Reorder::kNone;
  return {.options = std::move(new_options),
          .a_type = a_type,
          .x_shape = x_shape,
          .result_spec = result_spec,
          .base_report = base_report,
          .matrix_bytes = matrix_bytes,
          .x_order = x_order,
          .y_order = y_order,
          .sum_bound = sum_bound};
}

absl::StatusOr<ResultSpec> SpMMPlan::State::InferCallResultSpec(
    const SpMMRunOptions& run_options, const std::optional<DenseShape>& addend) const {
  if (device_plan && device_plan->is_forced()) {
    RETURN_IF_ERROR(cuda::CheckSpMMRun(run_options, addend.has_value()));
  }
  ResultSpec spec = result_spec;
  if (spmm::HasEpilogue(run_options, addend.has_value())) {
    const Shape a = TransposeIf({spec.rows, x_shape.rows, 0, a_type}, options.transpose_a);
    ASSIGN_OR_RETURN(spec, spmm::InferSpMMResultSpec(a, x_shape, options, run_options, addend));
  }
  RETURN_IF_ERROR(spmm::CheckRunOptions(spec, x_shape, run_options));
  return spec;
}

absl::StatusOr<SpMMReport> SpMMPlan::State::Multiply(const DenseView& x, const MutableDenseView& y,
                                                     const SpMMRunOptions& run_options,
                                                     const Context& context,
                                                     const std::optional<DenseView>& addend) const {
  SpMMReport report = base_report;
  report.iterations = run_options.iterations;
  if (__builtin_mul_overflow(report.products, run_options.iterations, &report.products)) {
    return InvalidArgument("iterations (", run_options.iterations,
                           ") × multiplications per iteration (", base_report.products,
                           ") overflows int64");
  }
  report.kernels = {{report.backend, report.policy, report.products}};
  if (device_plan && cuda::CheckSpMMRun(run_options, addend.has_value()).ok()) {
    ASSIGN_OR_RETURN(const bool is_done,
                     device_plan->TryMultiply(x, y, run_options, context, report));
    if (is_done) return report;
  }
  std::optional<spmm::DenseEpilogue> epilogue;
  if (spmm::HasEpilogue(run_options, addend.has_value())) {
    const PhaseTimer timer(report.seconds(Phase::kMultiply));
    const DenseShape sums{y.rows, y.cols, layout ? layout->config.y_type : y.values.type};
    ASSIGN_OR_RETURN(epilogue, spmm::DenseEpilogue::Create(sums, options.semiring, run_options,
                                                           addend, y_order, context));
  }
  if (layout) {
    RETURN_IF_ERROR(RunStages(x, y, run_options, epilogue ? &*epilogue : nullptr, context, report));
    return report;
  }
  spmm::FillWithIdentity(options.semiring, y.values);
  if (!epilogue) return report;
  const auto overflow = epilogue->ApplyToRows(static_cast<std::byte*>(y.values.data), 0, y.rows);
  if (overflow) return spmm::MakeSumOverflowError(*overflow, y.shape(), y_order);
  return report;
}

absl::Status SpMMPlan::State::RunStages(const DenseView& x, const MutableDenseView& y,
                                        const SpMMRunOptions& run_options,
                                        const spmm::DenseEpilogue* epilogue, const Context& context,
                                        SpMMReport& report) const {
  std::optional<PhaseTimer> timer(report.seconds(Phase::kMultiply));
  const CsrMatrix& a = layout->a;
  const ValueType x_type = layout->config.x_type;
  const ValueType y_type = layout->config.y_type;
  spmm::SpMMRunner runner(*layout, context, run_options);
  report.threads = runner.thread_count();
  report.load_variation = runner.ComputeLoadVariation();

  const ValueMap x_map = GetValueMap(options.semiring, OperandPosition::kLast);
  const bool converts_x = NeedsConversion(x.values.type, x_type, x_map);
  const bool converts_y = y.values.type != y_type || x_map == ValueMap::kIsNonzero;
  const int64_t remap_count = x_map == ValueMap::kIdentity ? 0 : run_options.iterations - 1;
  const bool permutes = !x_order.empty();
  const bool pads_x = a.cols() != x.rows;
  const bool pads_y = a.rows() != y.rows;
  const int64_t stage_count = run_options.iterations + remap_count + (permutes ? 2 : 0) +
                              (converts_x ? 1 : 0) + (converts_y ? 1 : 0) + (pads_x ? 1 : 0) +
                              (pads_y ? 1 : 0);
  const int64_t scratch_bytes = std::max(a.rows(), a.cols()) * x.cols * BytesPerValue(y_type);
  spmm::StageChain stages(x.values.data, y.values.data, stage_count, scratch_bytes, context);
  const auto permute_rows = [&](ValueType type, std::span<const uint32_t> order) {
    return stages.RunStage([&](const std::byte* input, std::byte* output) {
      return runner.PermuteRows(input, type, order, output);
    });
  };
  // Truncates the operand to `new_rows` rows, or appends rows of zeros.
  const auto resize_rows = [&](ValueType type, int64_t old_rows, int64_t new_rows) {
    return stages.RunStage([&](const std::byte* input, std::byte* output) {
      const int64_t row_bytes = x.cols * BytesPerValue(type);
      std::fill(std::copy_n(input, std::min(old_rows, new_rows) * row_bytes, output),
                output + new_rows * row_bytes, std::byte{0});
      return absl::OkStatus();
    });
  };
  CancellationPoller poller(runner.context());
  const auto convert_to_x = [&](ValueType type, int64_t size) {
    return stages.RunStage([&](const std::byte* input, std::byte* output) {
      return MapValues({type, input, size}, x_map, {x_type, output, size}, poller);
    });
  };
  if (converts_x) RETURN_IF_ERROR(convert_to_x(x.values.type, x.values.size));
  if (permutes) RETURN_IF_ERROR(permute_rows(x_type, x_order));
  if (pads_x) RETURN_IF_ERROR(resize_rows(x_type, x.rows, a.cols()));
  const std::byte* last_x = nullptr;
  bool is_checked = false;
  const auto multiply = [&](const std::byte* input, std::byte* output) -> absl::Status {
    last_x = input;
    if (sum_bound) {
      ASSIGN_OR_RETURN(is_checked, sum_bound->NeedsCheckedSums({x_type, input, a.cols() * x.cols},
                                                               epilogue, runner.context()));
    }
    RETURN_IF_ERROR(runner.Multiply(input, output, epilogue, is_checked));
    const std::optional<int64_t> overflow = runner.GetOverflowIndex();
    return overflow ? spmm::MakeSumOverflowError(*overflow, y.shape(), y_order) : absl::OkStatus();
  };
  for (int64_t i = 0; i < run_options.iterations; ++i) {
    if (i > 0 && remap_count > 0) RETURN_IF_ERROR(convert_to_x(y_type, a.rows() * x.cols));
    RETURN_IF_ERROR(stages.RunStage(multiply));
  }
  // Checked sums have no SIMD form, and so no speedup.
  if (is_checked && options.backend == Backend::kAuto) {
    report.backend = report.kernels[0].backend = Backend::kScalar;
  }
  // The speedup is measured now, because the remaining stages may overwrite last_x.
  timer.reset();
  RETURN_IF_ERROR(spmm::MeasureSpeedup(
      *layout, last_x, is_checked ? Baseline::kNone : run_options.baseline, context, report));
  RecordSpeedupEstimate("spmm", modelled_speedup, context, report);
  timer.emplace(report.seconds(Phase::kMultiply));
  if (pads_y) RETURN_IF_ERROR(resize_rows(y_type, a.rows(), y.rows));
  if (permutes) RETURN_IF_ERROR(permute_rows(y_type, y_order));
  if (!converts_y) return absl::OkStatus();
  return spmm::ConvertResult({y_type, stages.current(), y.values.size}, options.semiring,
                             epilogue != nullptr, y, WithFixedProgress(context, 1));
}

}  // namespace sparsewire
