// Selects the SpMM configuration (kernel, register block, tiles and loop order) with the lowest
// estimated time under the machine profile.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/dispatch/cost_model.h"
#include "core/spmm/config.h"
#include "core/spmm/estimate.h"

namespace sparsewire::spmm {

// Returns whether the backend, policy and block size in `options` allow this kernel.
bool MatchesOptions(const SpMMKernelDescriptor& descriptor, const SpMMLayoutOptions& options);

// Returns `a` enlarged, if necessary, to the smallest register block that `options` allow. A square
// shape stays square, so that it can be iterated. At least one kernel must match `options`.
Shape GetPaddedShape(Shape a, const SpMMLayoutOptions& options);

struct Candidate {
  SpMMConfig config;
  WorkEstimate work;
};

// Returns the configurations that `options` allow, except those of the `csr` kernel. `a` must have
// entries, and the value type of X.
std::vector<Candidate> ListCandidates(const CsrMatrix& a, int64_t vectors,
                                      const SpMMLayoutOptions& options,
                                      const MachineProfile& profile);

struct Selection {
  SpMMConfig config;
  std::string reason;  // For Report::reason.
};

// Returns the cheapest candidate, or the `csr` kernel if `use_count` multiplications would not
// amortize a layout. Rejects a forced tile_width that is out of range for `a` and X. `a` must
// already have the shape that GetPaddedShape() returns.
absl::StatusOr<Selection> SelectConfig(const CsrMatrix& a, int64_t vectors,
                                       const SpMMLayoutOptions& options,
                                       const MachineProfile& profile,
                                       int64_t use_count = kMaxIterations);

}  // namespace sparsewire::spmm
