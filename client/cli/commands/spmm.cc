// The command `spmm`: multiplies a sparse matrix A by a dense matrix X, and prints a report.
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "client/cli/command.h"
#include "client/cli/commands/repeat.h"
#include "client/cli/flags/engine_flags.h"
#include "client/cli/flags/files.h"
#include "client/cli/flags/product_flags.h"
#include "client/cli/output/printer.h"
#include "core/base/status.h"
#include "core/matrix/type_rules.h"
#include "core/spmm/value_types.h"
#include "sparsewire/fields.h"

namespace sparsewire::cli {
namespace {

// Converts `matrix` to dense. Absent entries become the identity of the semiring's add operator.
absl::StatusOr<DenseMatrix> ConvertToVectors(const CsrMatrix& matrix, Semiring semiring,
                                             const char* name) {
  ASSIGN_OR_RETURN(DenseMatrix x, ToDense(matrix, name));
  if (GetTraits(semiring).zero_is_identity) return x;
  const MutableValues values = x.mutable_view().values;
  for (int64_t row = 0; row < x.rows; ++row) {
    int64_t gap_begin = row * x.cols;
    for (const int32_t column : matrix.columns_of(row)) {
      spmm::FillWithIdentity(semiring, values.slice(gap_begin, row * x.cols + column));
      gap_begin = row * x.cols + column + 1;
    }
    spmm::FillWithIdentity(semiring, values.slice(gap_begin, (row + 1) * x.cols));
  }
  return x;
}

class SpMMCommand : public ReportingCommand {
 public:
  explicit SpMMCommand(const Flags& flags)
      : ReportingCommand(flags), files_(flags), type_flag_(flags), engine_flags_(flags) {
    flags.AddString("A", a_argument_, "MATRIX", "A matrix file, - for standard input, or @HANDLE")
        .SetRequired();
    const Flag x = flags.AddString("X", x_path_, "FILE", "A matrix whose columns are the vectors");
    flags.AddNumber("--vectors", vector_count_, "Generate N vectors: X(i, j) = 1 + (i + j) % 4")
        .SetMinimum(1)
        .ExcludeFlag(x);
    flags.AddString("--addend", addend_path_, "FILE", "The Z of alpha*A*X + beta*Z")
        .SetGroup(kOperationGroup);
    flags.AddString("-o,--output", output_path_, "FILE", "Write the result; - is standard output");

    const Flags group = flags.WithGroup(kExecutionGroup);
    group.AddFields(options_.layout, {"block_rows", "block_cols"});
    group.AddString("--block", block_argument_, "RxC", "The register block, such as 3x3");
    group.AddFields(options_.run, {"threads"});  // MatrixFiles declares --threads.
    group.AddNumber("--repeat", repeat_count_, "Report the fastest of N runs").SetMinimum(1);
    flags.GetFlag("--tile-width").SetMinimum(1);
    for (const char* name : {"--transpose-a", "--conjugate-a", "--semiring", "--alpha", "--beta",
                             "--alpha-imag", "--beta-imag"}) {
      flags.GetFlag(name).SetGroup(kOperationGroup);
    }
    flags.GetFlag("--iterations").SetMinimum(1).SetGroup(kOperationGroup);
  }

  absl::Status Run() override {
    if (x_path_.empty() && vector_count_ == 0) {
      return InvalidArgument("X is missing: pass a file of vectors after A, or --vectors");
    }
    RETURN_IF_ERROR(ParseBlockArgument());
    options_.run.threads = files_.thread_count();
    printer_.RedirectReportIfStdout(output_path_);
    if (repeat_count_ > 1) DisableHeapTrimming();
    if (!output_path_.empty()) RETURN_IF_ERROR(CheckMatrixOutputPath(output_path_));
    engine_flags_.LoadOwnerSecretIfPossible();
    ASSIGN_OR_RETURN(const std::unique_ptr<Engine> engine, engine_flags_.CreateEngine());
    ASSIGN_OR_RETURN(const Operand a, LoadMatrix());
    ASSIGN_OR_RETURN(const DenseMatrix x, LoadVectors(GetShape(a)));
    ASSIGN_OR_RETURN(const std::optional<DenseMatrix> addend, LoadAddend(GetShape(a), x.shape()));
    ASSIGN_OR_RETURN(const DenseProduct y,
                     ComputeProduct(*engine, a, x.view(), addend.transform(&DenseMatrix::view)));

    Json report = {{"rows", y.matrix.rows}, {"cols", y.matrix.cols}};
    report.update(ToJson(y.report));
    report["read_seconds"] = files_.read_seconds();
    if (!output_path_.empty()) {
      ASSIGN_OR_RETURN(const CsrMatrix entries, ToCsr(y.matrix.view(), "Y"));
      RETURN_IF_ERROR(files_.WriteMatrix(entries.view(), output_path_));
      report["write_seconds"] = files_.write_seconds();
    }
    report.update(GetTrafficJson(*engine));
    return printer_.PrintReport(report);
  }

 private:
  // Sets block_rows and block_cols from --block.
  absl::Status ParseBlockArgument() {
    if (block_argument_.empty()) return absl::OkStatus();
    SpMMLayoutOptions& layout = options_.layout;
    const std::pair<std::string, std::string> dimensions =
        absl::StrSplit(block_argument_, absl::MaxSplits('x', 1));
    if (absl::SimpleAtoi(dimensions.first, &layout.block_rows) && layout.block_rows > 0 &&
        absl::SimpleAtoi(dimensions.second, &layout.block_cols) && layout.block_cols > 0) {
      return absl::OkStatus();
    }
    return InvalidArgument("--block is \"", block_argument_,
                           "\", but must be ROWSxCOLUMNS, as in 3x3");
  }

  absl::StatusOr<Operand> LoadMatrix() {
    const ValueType type = type_flag_.type();
    if (!IsHandleArgument(a_argument_)) {
      return files_.ReadMatrix(a_argument_, type_flag_.given_type());
    }
    ASSIGN_OR_RETURN(StoredMatrix matrix, engine_flags_.FindMatrix(a_argument_));
    // The type of X can widen the product, but cannot narrow it.
    if (type_flag_.is_given() && PromoteTypes(matrix.shape().type, type) != type) {
      return MakeStoredTypeError(matrix, type);
    }
    return matrix;
  }

  // Returns the shape of A·X. The other options are left to the engine, whose kernels may differ
  // from the local ones.
  absl::StatusOr<DenseShape> GetProductShape(const Shape& a, const DenseShape& x) const {
    const SpMMLayoutOptions& layout = options_.layout;
    return GetSpMMResultShape(a, x,
                              {{.transpose_a = layout.transpose_a, .semiring = layout.semiring},
                               {.iterations = options_.run.iterations}});
  }

  // The addend has the type of A·X, or that of its file if it is wider and --dtype is not given.
  absl::StatusOr<std::optional<DenseMatrix>> LoadAddend(const Shape& a, const DenseShape& x) {
    if (addend_path_.empty()) return std::nullopt;
    ASSIGN_OR_RETURN(const DenseShape y, GetProductShape(a, x));
    ASSIGN_OR_RETURN(CsrMatrix matrix, files_.ReadMatrix(addend_path_, std::nullopt));
    const ValueType type = type_flag_.is_given() ? y.type : PromoteTypes(y.type, matrix.type());
    ASSIGN_OR_RETURN(matrix, matrix.As(type, "the addend"));
    if (matrix.rows() != y.rows || matrix.cols() != y.cols) {
      return InvalidArgument("--addend is ", matrix.rows(), "×", matrix.cols(), ", but A·X is ",
                             y.rows, "×", y.cols);
    }
    return ConvertToVectors(matrix, options_.layout.semiring, "the addend");
  }

  // Without --dtype, X has the type of A, or that of its file unless A is f32, i8 or c64.
  absl::StatusOr<DenseMatrix> LoadVectors(const Shape& a) {
    using enum ValueType;
    const ValueType requested_type = type_flag_.given_type().value_or(a.type);
    const ValueType type = requested_type == kPattern ? kF64 : requested_type;
    DenseShape shape{options_.layout.transpose_a ? a.rows : a.cols, vector_count_, type};
    std::optional<CsrMatrix> file_matrix;
    if (!x_path_.empty()) {
      const bool follows_file =
          requested_type == kPattern ||
          !(type_flag_.is_given() || type == kF32 || type == kI8 || type == kC64);
      ASSIGN_OR_RETURN(file_matrix, files_.ReadMatrix(x_path_, follows_file ? std::nullopt
                                                                            : std::optional(type)));
      if (file_matrix->type() == kPattern) file_matrix = *file_matrix->As(type);
      shape = {file_matrix->rows(), file_matrix->cols(), file_matrix->type()};
    }
    ASSIGN_OR_RETURN(const DenseShape y, GetProductShape(a, shape));
    const Semiring semiring = options_.layout.semiring;
    if (file_matrix && !GetTraits(semiring).zero_is_identity) {
      // The identity of min or max depends on the type, so X must have that of the product.
      shape.type = y.type;
      ASSIGN_OR_RETURN(file_matrix, file_matrix->As(y.type, "X"));
    }
    if (const int64_t bytes = shape.bytes() + y.bytes(); bytes > GetMachineInfo().memory_bytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("X and Y require ", bytes, " bytes, but this machine has ",
                       GetMachineInfo().memory_bytes, " bytes of memory"));
    }
    if (file_matrix) return ConvertToVectors(*file_matrix, semiring, "X");
    return GenerateVectors(shape);
  }

  absl::StatusOr<DenseProduct> ComputeProduct(const Engine& engine, const Operand& a,
                                              const DenseView& x,
                                              const std::optional<DenseView>& addend) {
    ASSIGN_OR_RETURN(
        const std::unique_ptr<EngineSpMMPlan> plan,
        engine.PrepareSpMM(a, x.shape(), options_.layout,
                           engine_flags_.MakeCallOptions(Progress("preparing").MakeCallback())));
    return RepeatProduct<DenseProduct>(repeat_count_, [&](const ProgressCallback& on_progress) {
      return plan->Multiply(x, addend, options_.run, engine_flags_.MakeCallOptions(on_progress));
    });
  }

  MatrixFiles files_;
  TypeFlag type_flag_;
  EngineFlags engine_flags_;
  std::string a_argument_, x_path_, addend_path_, output_path_, block_argument_;
  int64_t vector_count_ = 0;
  int repeat_count_ = 1;
  SpMMOptions options_;
};

const CommandRegistration<SpMMCommand> kSpMM("spmm", "Multiply a sparse matrix by dense vectors");

}  // namespace
}  // namespace sparsewire::cli
