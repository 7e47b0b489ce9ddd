// Redirects the calls that one shared library makes to functions of other libraries.
#pragma once

#include <span>

#include "absl/status/status.h"

namespace sparsewire {

struct ImportRedirect {
  const char* symbol;  // The name of an imported function, without a version.
  void* replacement;   // A function with the same signature.
};

// Overwrites entries in the global offset table (GOT) of the loaded shared library that defines
// `exported_symbol`. Calls from all other code are unaffected. A symbol that the library does not
// import is skipped.
//
// Unlike symbol interposition, this does not depend on the load order, and so also works from a
// Python extension module.
absl::Status RedirectImports(const char* exported_symbol,
                             std::span<const ImportRedirect> redirects);

}  // namespace sparsewire
