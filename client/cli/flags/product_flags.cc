// Implements ProductFlags: the declaration of the SpGEMM arguments, and loading of the operands.
#include "client/cli/flags/product_flags.h"

#include "core/base/status.h"
#include "core/matrix/type_rules.h"
#include "sparsewire/fields.h"

namespace sparsewire::cli {
namespace {

// Returns whether any operand other than the mask is more than a pattern.
bool HasAnyValues(const RemoteOperands& operands) {
  const auto has_values = [](const std::optional<Operand>& operand) {
    return operand && GetShape(*operand).type != ValueType::kPattern;
  };
  return has_values(operands.a) || has_values(operands.b) || has_values(operands.third) ||
         has_values(operands.addend);
}

}  // namespace

ProductFlags::ProductFlags(const Flags& flags, MatrixFiles& files, ServerFlags& server_flags,
                           std::vector<std::string> omitted_fields)
    : files_(files), server_flags_(server_flags), type_flag_(flags) {
  flags.AddString("A", a_, "MATRIX", "A matrix file, - for standard input, or @HANDLE")
      .SetRequired();
  flags.AddString("B", b_, "MATRIX", "The second factor; by default, A");

  const Flags group = flags.WithGroup(kOperationGroup);
  group.AddSwitch("--pattern-a", pattern_a_, "Treat A's entries as ones, and send no values");
  group.AddSwitch("--pattern-b", pattern_b_, "Treat B's entries as ones, and send no values");
  group.AddString("--third", third_, "MATRIX", "A third factor, such as the P of R*A*P");
  const Flag mask =
      group.AddString("--mask", mask_, "MATRIX", "Keep only the entries in this matrix's pattern");
  const Flag addend = group.AddString("--addend", addend_, "MATRIX", "The C of alpha*A*B + beta*C");

  omitted_fields.emplace_back("threads");  // MatrixFiles declares --threads.
  group.AddFields(options_, omitted_fields);
  flags.GetFlag("--complement-mask").RequireFlag(mask);
  flags.GetFlag("--beta").RequireFlag(addend);
  flags.GetFlag("--beta-imag").RequireFlag(addend);
  flags.GetFlag("--threshold").SetMinimum(0);
  flags.GetFlag("--top-k").SetMinimum(1);
  flags.GetFlag("--smallest").RequireFlag(flags.GetFlag("--top-k"));
  flags.GetFlag("--tile-width").SetMinimum(1).SetGroup(kExecutionGroup);
  flags.WithGroup(kExecutionGroup)
      .AddSwitch("--reuse-plan", reuse_plan_, "Analyze once, and time only the numeric phase");
}

absl::StatusOr<SpGEMMRequest> ProductFlags::LoadRequest() {
  const bool is_square_of_a = b_.empty() && options_.transpose_a == options_.transpose_b;
  if (b_.empty()) b_ = a_;
  SpGEMMRequest request{.options = options_, .reuse_plan = reuse_plan_};
  request.options.threads = files_.thread_count();
  RemoteOperands& operands = request.operands;
  ASSIGN_OR_RETURN(operands.a, LoadOperand(a_, pattern_a_));
  if (const Shape a = GetShape(operands.a); is_square_of_a && a.rows != a.cols) {
    return InvalidArgument("cannot square ", a_, ", which is ", a.rows, "×", a.cols,
                           "; pass a second matrix B, or one of --transpose-a and --transpose-b");
  }
  ASSIGN_OR_RETURN(operands.b, LoadOperand(b_, pattern_b_));
  ASSIGN_OR_RETURN(operands.third, LoadOptionalOperand(third_, /*as_pattern=*/false));
  ASSIGN_OR_RETURN(operands.addend, LoadOptionalOperand(addend_, /*as_pattern=*/false));
  if (IsHandleArgument(mask_)) {  // A stored matrix of any type is valid as a mask.
    ASSIGN_OR_RETURN(operands.mask, server_flags_.FindMatrix(mask_));
  } else {
    ASSIGN_OR_RETURN(operands.mask, LoadOptionalOperand(mask_, /*as_pattern=*/true));
  }
  const ValueType type = type_flag_.type();
  if (type != ValueType::kF64 && type != ValueType::kPattern && !HasAnyValues(operands)) {
    return InvalidArgument("--dtype ", Name(type), " requires an operand with values; ",
                           "operands that are all patterns are multiplied in f64");
  }
  return request;
}

absl::StatusOr<Operand> ProductFlags::LoadOperand(const std::string& argument, bool as_pattern) {
  if (IsHandleArgument(argument)) return FindStoredOperand(argument, as_pattern);
  if (!matrices_by_path_.contains(argument)) {
    const auto type = UsesValues(argument) ? type_flag_.given_type() : ValueType::kPattern;
    ASSIGN_OR_RETURN(CsrMatrix matrix, files_.ReadMatrix(argument, type));
    const bool becomes_f64 = prefers_f64_ && !type && !IsComplexType(matrix.type());
    ASSIGN_OR_RETURN(matrices_by_path_[argument],
                     becomes_f64 ? matrix.As(ValueType::kF64) : matrix);
  }
  const CsrMatrix& matrix = matrices_by_path_[argument];
  return as_pattern ? matrix.Pattern() : matrix;
}

absl::StatusOr<Operand> ProductFlags::FindStoredOperand(const std::string& argument,
                                                        bool as_pattern) {
  ASSIGN_OR_RETURN(StoredMatrix matrix, server_flags_.FindMatrix(argument));
  const ValueType stored_type = matrix.shape().type;
  const ValueType requested_type = as_pattern ? ValueType::kPattern : type_flag_.type();
  if ((as_pattern || type_flag_.is_given()) && stored_type != requested_type &&
      stored_type != ValueType::kPattern) {
    return MakeStoredTypeError(matrix, requested_type);
  }
  return matrix;
}

absl::StatusOr<std::optional<Operand>> ProductFlags::LoadOptionalOperand(
    const std::string& argument, bool as_pattern) {
  if (argument.empty()) return std::nullopt;
  return LoadOperand(argument, as_pattern);
}

bool ProductFlags::UsesValues(const std::string& path) const {
  return (path == a_ && !pattern_a_) || (path == b_ && !pattern_b_) || path == third_ ||
         path == addend_;
}

}  // namespace sparsewire::cli
