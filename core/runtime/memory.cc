// Implements memory reservation through Context.
#include "core/runtime/memory.h"

#include <sys/mman.h>

#include "absl/strings/str_cat.h"
#include "core/runtime/system_limits.h"
#include "sparsewire/csr_matrix.h"
#include "sparsewire/error_reason.h"

namespace sparsewire {

absl::Status ReserveMemory(const Context& context, int64_t bytes) {
  if (context.admit) return context.admit(bytes);
  if (bytes <= GetSystemLimits().memory_bytes) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("cannot reserve ", bytes,
                                                   " bytes: the system's memory limit is ",
                                                   GetSystemLimits().memory_bytes, " bytes"));
}

absl::Status AddResultSizeToError(const absl::Status& error, const Shape& result) {
  if (!absl::IsResourceExhausted(error)) return error;
  return WithErrorMessage(error, absl::StrCat("the result has ", result.nnz, " entries and needs ",
                                              result.bytes(), " bytes: ", error.message()));
}

bool CanMapMemory(int64_t bytes) {
  void* const mapping = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return mapping != MAP_FAILED && munmap(mapping, bytes) == 0;
}

Context WithNonBlockingReservation(Context context) {
  if (context.admit_spare) context.admit = context.admit_spare;
  return context;
}

}  // namespace sparsewire
