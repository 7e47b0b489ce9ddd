// Implements MatrixFiles and TypeFlag.
#include "client/cli/flags/files.h"

#include "client/cli/interrupts.h"
#include "client/cli/output/progress.h"
#include "core/runtime/limited_executor.h"
#include "core/runtime/phase_timer.h"

namespace sparsewire::cli {
namespace {

// With one thread, the options have no executor, so that no thread pool is created.
FileOptions MakeFileOptions(int thread_count, Executor& executor, Progress& progress) {
  return {thread_count == 1 ? nullptr : &executor, progress.MakeCallback()};
}

}  // namespace

MatrixFiles::MatrixFiles(const Flags& flags) {
  flags.AddNumber("--threads", thread_count_, "The maximum number of threads; by default, all")
      .SetMinimum(0);
}

absl::StatusOr<CsrMatrix> MatrixFiles::ReadMatrix(const std::string& path,
                                                  std::optional<ValueType> type) {
  const PhaseTimer timer(read_seconds_);
  Progress progress("reading");
  LimitedExecutor executor(thread_count_);
  return ReadMatrixFile(path, type, MakeFileOptions(thread_count_, executor, progress));
}

absl::Status MatrixFiles::WriteMatrix(const CsrView& matrix, const std::string& path) {
  const PhaseTimer timer(write_seconds_);
  const InterruptCleanupScope cleanup_scope;  // A cancelled write removes its temporary file.
  Progress progress("writing");
  LimitedExecutor executor(thread_count_);
  return WriteMatrixFile(matrix, path, MakeFileOptions(thread_count_, executor, progress));
}

TypeFlag::TypeFlag(const Flags& flags)
    : flag_(flags.AddEnum(
          "--dtype", type_,
          "The value type (by default, i64 for an integer file and c128 for a complex one)")) {}

}  // namespace sparsewire::cli
