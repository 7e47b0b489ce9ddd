// Declares the shapes of a request's matrices, and receives their arrays.
#include "server/handlers/upload.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/runtime/phase_timer.h"
#include "proto/codec/limits.h"
#include "proto/codec/matrix_assembler.h"
#include "server/handlers/request_fields.h"
#include "sparsewire/error_reason.h"

namespace sparsewire::server {
namespace {

// A message is in memory twice: in serialized and in parsed form.
constexpr int64_t kRequestCopyCount = 2;

absl::Status CheckNewValues(const Shape& values, const CsrMatrix* plan_operand, const char* name) {
  if (plan_operand == nullptr) {
    return InvalidArgument(name,
                           " has values_only set, but the request has no plan with its pattern");
  }
  if (values.nnz == plan_operand->nnz() &&
      (values.type == plan_operand->type() || values.nnz == 0)) {
    return absl::OkStatus();
  }
  return InvalidArgument(name, " has ", values.nnz, " values of type ", Name(values.type),
                         ", but the plan was analyzed with ", plan_operand->nnz(),
                         " entries of type ", Name(plan_operand->type()));
}

absl::Status ReceiveArrays(const v1::Matrix& first, wire::MatrixAssembler& assembler, Call& call,
                           Report& report) {
  {
    const PhaseTimer timer(report.seconds(Phase::kReceive));
    RETURN_IF_ERROR(assembler.Append(first));
  }
  while (!assembler.is_complete()) {
    {
      const PhaseTimer timer(report.seconds(Phase::kReceive));
      ASSIGN_OR_RETURN(const bool has_chunk, call.ReadChunk(assembler));
      if (!has_chunk) return assembler.CheckComplete();
    }
    const PhaseTimer timer(report.seconds(Phase::kValidate));
    assembler.ValidateReceived();
  }
  return absl::OkStatus();
}

// Validates and canonicalizes the matrix. Sorting its rows grows `memory` temporarily.
absl::StatusOr<CsrMatrix> TakeMatrix(wire::MatrixAssembler assembler, Call& call,
                                     Reservation& memory) {
  const absl::Cleanup release_memory = [&memory, before = memory.bytes()] {
    memory.ShrinkTo(before);
  };
  const auto check_cancelled = [&] { return call.CheckCancelled(); };
  return std::move(assembler).TakeMatrix(
      {.on_progress = [&](double /*progress_fraction*/) { return check_cancelled(); },
       .admit = [&](int64_t bytes) { return memory.Grow(bytes, check_cancelled); }});
}

}  // namespace

absl::StatusOr<size_t> Upload::DeclareArray(const char* field, const char* name,
                                            const v1::Matrix& message,
                                            const CsrMatrix* plan_operand) {
  if ((message.has_handle() || message.has_same_as()) && wire::HasElements(message)) {
    return InvalidArgument(name, " has both arrays and a handle or same_as");
  }
  if (message.stored_dense() && !message.has_handle()) {
    return InvalidArgument(name, ": `stored_dense` requires `handle`");
  }
  size_t index = sources_.size();
  if (message.has_same_as()) {
    const auto earlier = std::ranges::find_if(
        fields_, [&](const auto& entry) { return message.same_as() == entry.first; });
    if (earlier == fields_.end()) {
      return InvalidArgument(name, ": same_as names no earlier operand");
    }
    index = earlier->second;
  } else {
    ASSIGN_OR_RETURN(Source source, MakeSource(name, message, plan_operand));
    sources_.push_back(std::move(source));
  }
  RETURN_IF_ERROR(CheckReferencedShape(message, shape(index), name));
  fields_.emplace_back(field, index);
  return index;
}

absl::StatusOr<size_t> Upload::DeclareSparse(const char* field, const char* name,
                                             const v1::Matrix& message,
                                             const CsrMatrix* plan_operand) {
  ASSIGN_OR_RETURN(const size_t index, DeclareArray(field, name, message, plan_operand));
  if (std::holds_alternative<CsrMatrix>(array(index))) return index;
  return InvalidArgument(name, " is dense, but must be sparse");
}

absl::StatusOr<size_t> Upload::DeclareDense(const char* field, const char* name,
                                            const v1::Matrix& message) {
  ASSIGN_OR_RETURN(const size_t index, DeclareArray(field, name, message));
  if (std::holds_alternative<DenseArray>(array(index))) return index;
  return InvalidArgument(name, " must be a matrix with `dense` set, or a stored dense matrix");
}

absl::StatusOr<Upload::Source> Upload::FindStoredSource(const char* name,
                                                        const v1::Matrix& message) {
  const auto stored = store_.Find(message.handle());
  if (!stored.ok()) {
    return WithErrorMessage(stored.status(), absl::StrCat(name, ": ", stored.status().message()));
  }
  pins_.push_back(*stored);
  if (const auto* matrix = std::get_if<CsrMatrix>(stored->get())) {
    return Source{name, matrix->shape(), nullptr, *matrix};
  }
  const auto* dense = std::get_if<DenseArray>(stored->get());
  if (dense == nullptr) return InvalidArgument(name, ": the handle does not refer to a matrix");
  DenseView view = dense->view();
  if (message.rows() != 0 || message.cols() != 0) {
    view = {message.rows(), message.cols(), view.values};
    RETURN_IF_ERROR(CheckView(view, name));
  }
  return Source{name,
                {view.rows, view.cols, view.values.size, view.values.type},
                nullptr,
                DenseArray(view, dense->owner())};
}

absl::StatusOr<Upload::Source> Upload::MakeSource(const char* name, const v1::Matrix& message,
                                                  const CsrMatrix* plan_operand) {
  if (message.has_handle()) return FindStoredSource(name, message);
  ASSIGN_OR_RETURN(const Shape shape, wire::DecodeShape(message, name));
  if (message.dense()) {
    bytes_ += shape.nnz * BytesPerValue(shape.type);
    return Source{name, shape, &message, DenseArray()};
  }
  if (!message.values_only()) {
    bytes_ += shape.bytes();
    return Source{name, shape, &message};
  }
  RETURN_IF_ERROR(CheckNewValues(shape, plan_operand, name));
  bytes_ += plan_operand->values().bytes();
  return Source{name, plan_operand->shape(), &message, *plan_operand};
}

int64_t Upload::peak_bytes() const {
  return bytes_ + kRequestCopyCount * std::min(bytes_, wire::kMaxRequestBytes);
}

absl::Status Upload::Receive(Call& call, Reservation& memory, Report& report) {
  for (Source& source : sources_) {
    if (source.message == nullptr) continue;
    const v1::Matrix& first = *source.message;
    wire::MatrixAssembler assembler(source.shape, wire::HasOnlyValues(first), source.name);
    assembler.SetThreads(GetDefaultExecutor(), max_threads_);
    RETURN_IF_ERROR(ReceiveArrays(first, assembler, call, report));
    if (first.dense()) {
      source.array = DenseArray(std::move(assembler).TakeDenseMatrix());
      continue;
    }
    const PhaseTimer timer(report.seconds(Phase::kValidate));
    ASSIGN_OR_RETURN(
        source.array,
        first.values_only()
            ? std::get<CsrMatrix>(source.array).WithValues(std::move(assembler).TakeArrays().values)
            : TakeMatrix(std::move(assembler), call, memory));
  }
  const PhaseTimer timer(report.seconds(Phase::kReceive));
  return call.ReadEnd();
}

}  // namespace sparsewire::server
