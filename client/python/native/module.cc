// The entry point of sparsewire._native. sparsewire/_native.pyi describes its interface.
#include <nanobind/nanobind.h>

#include <cstdlib>

#include "client/python/native/arrays.h"
#include "client/python/native/call.h"
#include "client/python/native/engine.h"
#include "client/python/native/fields.h"

namespace {

// When a mapped block of up to 32 MiB is freed, glibc starts to reuse heap memory for blocks up to
// that size. A result is allocated at an upper bound and shrunk before it is freed, so it never
// triggers this for its own size, and page faults would take up to half of each SpGEMM's time.
// Unlike mallopt(), freeing one untouched block leaves the program's own malloc settings in force.
void RaiseMmapThreshold() {
  constexpr size_t kBlockBytes = size_t{31} << 20;
  void* volatile block = std::malloc(kBlockBytes);  // Volatile, or the compiler removes both calls.
  std::free(block);
}

}  // namespace

NB_MODULE(_native, module) {
  // Daemon threads and tracebacks can keep objects alive at interpreter exit, which is not a leak.
  nanobind::set_leak_warnings(false);
  RaiseMmapThreshold();
  sparsewire::python::BindCancellationCheck(module);
  sparsewire::python::BindMatrix(module);
  sparsewire::python::BindRecords(module);
  sparsewire::python::BindEngine(module);
}
