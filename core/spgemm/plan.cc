// Implements Plan: analyzes the operands into one NumericPhase per product, and executes those with
// new values.
#include "sparsewire/plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "core/base/status.h"
#include "core/dispatch/cost_model.h"
#include "core/dispatch/speedup.h"
#include "core/dispatch/timing.h"
#include "core/runtime/memory.h"
#include "core/runtime/phase_timer.h"
#include "core/spgemm/baseline.h"
#include "core/spgemm/numeric_phase.h"
#include "core/spgemm/operand_adapter.h"
#include "core/spgemm/operation.h"
#include "sparsewire/buffer.h"

namespace sparsewire {
namespace {

// Covers the plan's fixed-size structures and the allocator's overhead for each array.
constexpr int64_t kSmallObjectBytes = 8192;

// Returns the pattern of `matrix`. If `is_transposed`, the value of each entry is its index.
CsrMatrix WithIndicesAsValues(const CsrMatrix& matrix, bool is_transposed) {
  if (!is_transposed) return matrix.Pattern();
  ValueBuffer positions(ValueType::kF64, matrix.nnz());
  const std::span<double> numbers = positions.mutable_view().as<double>();
  std::iota(numbers.begin(), numbers.end(), 0.0);
  return *matrix.WithValues(std::move(positions));
}

absl::Status CheckPlannable(const SpGEMMOptions& options) {
  if (options.backend == Backend::kCuda) {
    return InvalidArgument("the backend cuda does not support a plan; use the backend auto");
  }
  if (options.similarity != Similarity::kNone) {
    return InvalidArgument("a plan cannot use similarity; prepare or store B instead");
  }
  for (const auto& [name, is_set] : {std::pair{"threshold", options.threshold > 0},
                                     {"drop_zeros", options.drop_zeros},
                                     {"top_k", options.top_k > 0},
                                     {"sum", options.sum}}) {
    if (!is_set) continue;
    return InvalidArgument("a plan cannot use ", name,
                           ", because the sparsity pattern of its result is fixed");
  }
  return absl::OkStatus();
}

absl::Status CheckPattern(const char* name, const std::optional<CsrMatrix>& actual,
                          const std::optional<CsrMatrix>& expected) {
  if (actual.has_value() == expected.has_value() &&
      (!actual || HaveSamePattern(*actual, *expected))) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "the sparsity pattern of ", name,
      " differs from the pattern that the plan was analyzed with; create a new plan");
}

// Runs a full multiplication, which is faster than a symbolic pass that sorts the columns.
absl::StatusOr<CsrArrays> ComputeResultPattern(PreparedOperands prepared, const Context& context) {
  // The values are discarded, so they are not narrowed, and cannot cause an overflow error.
  prepared.result_spec.result_type = GetAccumulatorType(prepared.operands.a.type());
  prepared.result_spec.discards_values = true;
  ASSIGN_OR_RETURN(const auto operation, SpGEMMOperation::Start(std::move(prepared), context));
  return operation->CollectArrays();
}

// Returns an upper bound on the extra memory for a transposed operand's permutation: its entry
// indices, their transpose, and the stored permutation.
int64_t EstimatePermutationBytes(const Shape& shape, bool transposed) {
  if (!transposed) return 0;
  return 40 * shape.nnz + 8 * std::min(shape.cols + 1, GetMaxUncompactedRows(shape.nnz) + 1);
}

// Returns the numeric phase time of `scalar` divided by that of `selected`. `selected` runs last,
// so `c` holds its result.
absl::StatusOr<double> MeasureNumericSpeedup(const Plan& selected, const Plan& scalar,
                                             const OperandValues& values, MutableValues c,
                                             std::span<std::byte> workspace,
                                             const Context& context) {
  const auto time_plan = [&](const Plan& plan) {
    return MeasureMinNanoseconds({.min_runs = 2},
                                 [&] { return plan.Execute(values, c, workspace, context); });
  };
  ASSIGN_OR_RETURN(const double scalar_nanoseconds, time_plan(scalar));
  ASSIGN_OR_RETURN(const double selected_nanoseconds, time_plan(selected));
  return scalar_nanoseconds / selected_nanoseconds;
}

}  // namespace

struct Plan::State {
  absl::Status AnalyzeScalarBaseline(const SpGEMMOptions& options, const Context& context);
  absl::Status Analyze(const SpGEMMOptions& options, const Context& context);
  absl::Status PlanProducts(Operands factors, const ResultSpec& result_spec, SpGEMMOptions options,
                            const Context& context);

  // Returns the mean of `get_speedup` over the numeric phases, weighted by their products.
  absl::StatusOr<double> AverageSpeedups(
      absl::FunctionRef<absl::StatusOr<double>(const NumericPhase&)> get_speedup) const;

  Operands operands;
  OperandShapes shapes;
  Shape shape;
  Report report;
  int64_t bytes = 0;
  int64_t workspace_bytes = 0;
  std::optional<OperandAdapter> a, b, third, addend;
  std::unique_ptr<const NumericPhase> inner;  // B·third.
  std::unique_ptr<const NumericPhase> outer;
  ValueType inner_type = ValueType::kF64;
  int64_t inner_values_offset = 0;  // Byte offsets in the workspace.
  int64_t workers_offset = 0;
  Baseline baseline = Baseline::kNone;
  std::optional<Plan> scalar_baseline;  // Set with Baseline::kFull.
  bool uses_only_index_maps = false;
  double modelled_speedup = 1;
};

absl::StatusOr<double> Plan::State::AverageSpeedups(
    absl::FunctionRef<absl::StatusOr<double>(const NumericPhase&)> get_speedup) const {
  ASSIGN_OR_RETURN(const double outer_speedup, get_speedup(*outer));
  if (!inner || report.products == 0) return outer_speedup;
  ASSIGN_OR_RETURN(const double inner_speedup, get_speedup(*inner));
  return std::lerp(outer_speedup, inner_speedup,
                   static_cast<double>(inner->schedule().args().products) /
                       static_cast<double>(report.products));
}

absl::Status Plan::State::Analyze(const SpGEMMOptions& options, const Context& context) {
  ASSIGN_OR_RETURN(const ResultSpec result_spec, InferResultSpec(shapes, options));
  RETURN_IF_ERROR(CheckPlannable(options));
  RETURN_IF_ERROR(ReserveMemory(
      context, kSmallObjectBytes + EstimatePermutationBytes(shapes.a, options.transpose_a) +
                   EstimatePermutationBytes(shapes.b, options.transpose_b)));
  CancellationPoller poller(context);
  ASSIGN_OR_RETURN(const Operands transposed, ApplyTransposes(operands, options, poller));
  ASSIGN_OR_RETURN(const Operands factors,
                   ConvertOperands(transposed, result_spec, options, poller, ValueRange::kAny));
  ASSIGN_OR_RETURN(const Operands positions,
                   ApplyTransposes({WithIndicesAsValues(operands.a, options.transpose_a),
                                    WithIndicesAsValues(operands.b, options.transpose_b)},
                                   options, poller));
  const ValueType type = inner_type = factors.a.type();
  int64_t& used_bytes = workspace_bytes;
  const OperandMaps maps(options, operands.third.has_value());
  a.emplace("A", operands.a, positions.a.values().as<double>(), type, maps.a, used_bytes);
  b.emplace("B", operands.b, positions.b.values().as<double>(), type, maps.b, used_bytes);
  third.emplace("the third factor", operands.third, std::span<double>(), type, maps.third,
                used_bytes);
  addend.emplace("the addend", operands.addend, std::span<double>(), GetAccumulatorType(type),
                 maps.addend, used_bytes);
  // The converted operands have the same size as their buffers in the workspace.
  bytes = kSmallObjectBytes + used_bytes;
  for (const auto& shape : {std::optional(shapes.a), std::optional(shapes.b), shapes.third,
                            shapes.mask, shapes.addend}) {
    bytes += shape ? shape->bytes() : 0;
  }
  // A transposed operand adds its permutation, and possibly compacted columns of the other factor.
  if (options.transpose_a) bytes += transposed.a.shape().bytes() + 8 * shapes.a.nnz;
  if (options.transpose_b)
    bytes += transposed.b.shape().bytes() + 8 * shapes.b.nnz + 4 * shapes.a.nnz;
  report.type = result_spec.operand_type;
  return PlanProducts(factors, result_spec, options, context);
}

absl::Status Plan::State::PlanProducts(Operands factors, const ResultSpec& result_spec,
                                       SpGEMMOptions options, const Context& context) {
  options.baseline = Baseline::kNone;
  CancellationPoller poller(context);
  if (factors.third) {
    const Operands inner_factors{factors.b, *std::exchange(factors.third, std::nullopt)};
    const SpGEMMOptions inner_options = MakeInnerOptions(options);
    ASSIGN_OR_RETURN(const ResultSpec inner_spec,
                     InferResultSpec(GetShapes(inner_factors), inner_options));
    ASSIGN_OR_RETURN(const PreparedOperands prepared,
                     PreparedOperands::Make(inner_factors, inner_spec, inner_options, poller));
    ASSIGN_OR_RETURN(CsrArrays product,
                     ComputeResultPattern(prepared, WithFixedProgress(context, 0)));
    factors.b = CsrMatrix::AdoptCanonical(std::move(product));
    ASSIGN_OR_RETURN(inner, NumericPhase::Make(prepared, factors.b, context));
    RETURN_IF_ERROR(ReserveOuterProductMemory(factors, options, context));
    inner_values_offset = AllocateWorkspaceBytes(factors.b.values().bytes(), workspace_bytes);
    inner->schedule().AddToReport(report);
    bytes += inner->bytes();
  }
  ASSIGN_OR_RETURN(
      const PreparedOperands prepared,
      PreparedOperands::Make(std::move(factors), result_spec, std::move(options), poller));
  ASSIGN_OR_RETURN(CsrArrays result, ComputeResultPattern(prepared, context));
  shape = {result.rows, result.cols, result.columns.size(), result_spec.result_type};
  result.values = ValueBuffer();
  ASSIGN_OR_RETURN(outer, NumericPhase::Make(prepared, CsrMatrix::AdoptCanonical(std::move(result)),
                                             WithFixedProgress(context, 1)));
  workers_offset = AllocateWorkspaceBytes(
      std::max(outer->workspace_bytes(), inner ? inner->workspace_bytes() : 0), workspace_bytes);
  workspace_bytes += alignof(double);
  outer->schedule().AddToReport(report);
  bytes += outer->bytes();
  report.profile = GetProfile(context).name;
  report.nnz = shape.nnz;
  report.threads = outer->threads();
  uses_only_index_maps = outer->UsesOnlyIndexMaps() && (!inner || inner->UsesOnlyIndexMaps());
  if (context.sampler == nullptr) return absl::OkStatus();
  ASSIGN_OR_RETURN(modelled_speedup, AverageSpeedups([&](const NumericPhase& phase) {
                     return phase.ComputeModelledSpeedup(context);
                   }));
  return absl::OkStatus();
}

absl::Status Plan::State::AnalyzeScalarBaseline(const SpGEMMOptions& options,
                                                const Context& context) {
  const PhaseTimer timer(report.seconds(Phase::kBaseline));
  const SpGEMMOptions scalar_options = MakeScalarBaselineOptions(options);
  ASSIGN_OR_RETURN(const int64_t working_bytes, WorkingBytes(shapes, scalar_options, context));
  RETURN_IF_ERROR(ReserveMemory(context, working_bytes));
  ASSIGN_OR_RETURN(scalar_baseline,
                   Plan::Analyze(operands, scalar_options, WithFixedProgress(context, 1)));
  bytes += scalar_baseline->bytes();
  workspace_bytes = std::max(workspace_bytes, scalar_baseline->workspace_bytes());
  return absl::OkStatus();
}

Plan::Plan(std::shared_ptr<const State> state) : state_(std::move(state)) {}

absl::StatusOr<Plan> Plan::Analyze(const Operands& operands, const SpGEMMOptions& options,
                                   const Context& context) {
  return CatchBadAlloc([&]() -> absl::StatusOr<Plan> {
    const auto state = std::make_shared<State>();
    state->operands = operands;
    state->shapes = GetShapes(operands);
    {
      const PhaseTimer timer(state->report.seconds(Phase::kAnalyze));
      RETURN_IF_ERROR(state->Analyze(options, context));
    }
    if (options.baseline == Baseline::kFull) {
      RETURN_IF_ERROR(state->AnalyzeScalarBaseline(options, context));
    }
    // Only index maps can be timed on the scalar backend without a second plan.
    if (state->scalar_baseline || state->uses_only_index_maps) state->baseline = options.baseline;
    return Plan(state);
  });
}

const CsrMatrix& Plan::pattern() const { return state_->outer->pattern(); }
Shape Plan::shape() const { return state_->shape; }
const OperandShapes& Plan::operand_shapes() const { return state_->shapes; }
int64_t Plan::workspace_bytes() const { return state_->workspace_bytes; }
int64_t Plan::bytes() const { return state_->bytes; }
const Report& Plan::report() const { return state_->report; }

absl::Status Plan::Execute(const OperandValues& values, MutableValues c,
                           std::span<std::byte> workspace, const Context& context) const {
  const State& plan = *state_;
  if (c.size != plan.shape.nnz || c.type != plan.shape.type) {
    return InvalidArgument("C has ", c.size, " ", Name(c.type), " values, but the plan gives ",
                           plan.shape.nnz, " of type ", Name(plan.shape.type));
  }
  if (std::ssize(workspace) < plan.workspace_bytes) {
    return InvalidArgument("the workspace has ", workspace.size(), " bytes, but the plan needs ",
                           plan.workspace_bytes);
  }
  std::byte* memory = workspace.data() + GetAlignmentPadding(workspace.data(), alignof(double));
  CancellationPoller poller(context);
  ASSIGN_OR_RETURN(const void* a, plan.a->AdaptValues(values.a, memory, poller));
  ASSIGN_OR_RETURN(const void* b, plan.b->AdaptValues(values.b, memory, poller));
  ASSIGN_OR_RETURN(const void* third, plan.third->AdaptValues(values.third, memory, poller));
  ASSIGN_OR_RETURN(const void* addend, plan.addend->AdaptValues(values.addend, memory, poller));
  const double inner_fraction = plan.inner ? 0.5 : 0;
  if (plan.inner) {
    const MutableValues inner(plan.inner_type, memory + plan.inner_values_offset,
                              plan.inner->pattern().nnz());
    RETURN_IF_ERROR(plan.inner->Execute(b, third, nullptr, inner, memory + plan.workers_offset,
                                        context, {0, inner_fraction}));
    b = inner.data;
  }
  RETURN_IF_ERROR(plan.outer->Execute(a, b, addend, c, memory + plan.workers_offset, context,
                                      {inner_fraction, 1}));
  return CancellationPoller(context, 1).CheckCancelled();
}

absl::StatusOr<Product> Plan::Multiply(const OperandValues& values, const Context& context) const {
  return CatchBadAlloc([&]() -> absl::StatusOr<Product> {
    RETURN_IF_ERROR(
        ReserveMemory(context, shape().nnz * BytesPerValue(shape().type) + workspace_bytes()));
    Product product{.report = report()};
    product.report.phase_seconds = {};
    ValueBuffer c;
    Buffer<std::byte> workspace;
    {
      const PhaseTimer timer(product.report.seconds(Phase::kMultiply));
      c = ValueBuffer(shape().type, shape().nnz);
      workspace.resize(workspace_bytes());
      RETURN_IF_ERROR(Execute(values, c.mutable_view(), workspace, context));
    }
    const State& plan = *state_;
    const auto compare = [&](const Context& measurement_context) {
      if (plan.scalar_baseline) {
        return MeasureNumericSpeedup(*this, *plan.scalar_baseline, values, c.mutable_view(),
                                     workspace, measurement_context);
      }
      return plan.AverageSpeedups(
          [&](const NumericPhase& phase) { return phase.SampleSpeedup(measurement_context); });
    };
    const char* const operation = plan.uses_only_index_maps ? "index_map" : "plan";
    RETURN_IF_ERROR(RecordSpeedup(operation, plan.baseline, context, compare, product.report));
    RecordSpeedupEstimate(operation, plan.modelled_speedup, context, product.report);
    ASSIGN_OR_RETURN(product.matrix, pattern().WithValues(std::move(c)));
    return product;
  });
}

absl::StatusOr<Product> Plan::Multiply(const Operands& operands, const Context& context) const {
  const Operands& expected = state_->operands;
  RETURN_IF_ERROR(CheckPattern("A", operands.a, expected.a));
  RETURN_IF_ERROR(CheckPattern("B", operands.b, expected.b));
  RETURN_IF_ERROR(CheckPattern("the third factor", operands.third, expected.third));
  RETURN_IF_ERROR(CheckPattern("the mask", operands.mask, expected.mask));
  RETURN_IF_ERROR(CheckPattern("the addend", operands.addend, expected.addend));
  const auto get_values = [](const std::optional<CsrMatrix>& matrix) {
    return matrix ? matrix->values() : Values();
  };
  return Multiply(OperandValues{operands.a.values(), operands.b.values(),
                                get_values(operands.third), get_values(operands.addend)},
                  context);
}

}  // namespace sparsewire
