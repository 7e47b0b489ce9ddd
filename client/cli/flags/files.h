// Reading and writing of a command's matrix files, with the flags that control it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "client/cli/flags/flags.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/matrix_file.h"

namespace sparsewire::cli {

// Declares --threads. Reads and writes files within that thread limit, with a progress bar.
class MatrixFiles {
 public:
  explicit MatrixFiles(const Flags& flags);
  MatrixFiles(const MatrixFiles&) = delete;
  MatrixFiles& operator=(const MatrixFiles&) = delete;

  // The value of --threads, with the meaning of SpGEMMOptions::threads.
  int thread_count() const { return thread_count_; }

  // If `type` is empty, it follows the file, as in ReadMatrixFile().
  absl::StatusOr<CsrMatrix> ReadMatrix(const std::string& path, std::optional<ValueType> type);
  absl::Status WriteMatrix(const CsrView& matrix, const std::string& path);

  // The total times of all reads and all writes so far.
  double read_seconds() const { return read_seconds_; }
  double write_seconds() const { return write_seconds_; }

 private:
  int thread_count_ = 0;
  double read_seconds_ = 0;
  double write_seconds_ = 0;
};

// Declares --dtype.
class TypeFlag {
 public:
  explicit TypeFlag(const Flags& flags);
  TypeFlag(const TypeFlag&) = delete;
  TypeFlag& operator=(const TypeFlag&) = delete;

  ValueType type() const { return type_; }  // f64 unless the flag is given.
  bool is_given() const { return flag_.is_given(); }
  std::optional<ValueType> given_type() const {
    return is_given() ? std::optional(type_) : std::nullopt;
  }

 private:
  ValueType type_ = ValueType::kF64;
  Flag flag_;
};

}  // namespace sparsewire::cli
