// A C interface to ApplyArrayOperation(), for ctypes. Invalid arguments abort the process.
#include <cstdint>
#include <optional>

#include "sparsewire/array_fields.h"
#include "tests/bench/options.h"

namespace sparsewire {
namespace {

struct ArrayCall {
  ArrayOperation operation;
  std::optional<Array> operands[2];
  ArrayOptions options{.threads = 1};
};

ArrayCall current_call;

}  // namespace

extern "C" {

void BeginCall(const char* operation) {
  current_call = {ParseEnum<ArrayOperation>(operation).value()};
}

void SetOption(const char* name, const char* text) {
  bench::SetOption(name, text, current_call.options);
}

void SetScalar(int index, double value) { current_call.operands[index] = Scalar(value); }

// The operand is dense if `row_offsets` is null. Its arrays are borrowed.
void SetArray(int index, const char* type, int64_t rows, int64_t cols, const void* data,
              const int64_t* row_offsets, const int32_t* columns) {
  const int64_t size = row_offsets ? row_offsets[rows] : rows * cols;
  const Values values(ParseEnum<ValueType>(type).value(), data, size);
  if (row_offsets == nullptr) {
    current_call.operands[index] = DenseArray({rows, cols, values});
    return;
  }
  current_call.operands[index] =
      CsrMatrix::Borrow(
          {rows, cols, {row_offsets, row_offsets + rows + 1}, {columns, columns + size}, values})
          .value();
}

void RunCall() {
  const auto& [operation, operands, options] = current_call;
  static_cast<void>(
      ApplyArrayOperation(operation, operands[0].value(), operands[1], options).value());
}

}  // extern "C"

}  // namespace sparsewire
