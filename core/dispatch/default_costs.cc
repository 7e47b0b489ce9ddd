// The built-in machine profile: the cost coefficients that `sparsewire tune` measured on one
// reference machine for each architecture.
#include <vector>

#include "core/dispatch/cost_model.h"

namespace sparsewire {
namespace {

constexpr Backend kScalar = Backend::kScalar;

// `profile` is an included file, which `./dev bench selection --refit` writes. It has no SpMM rows.
MachineProfile AppendSpMMRows(MachineProfile profile, const std::vector<KernelCostModel>& rows) {
  profile.kernels.insert(profile.kernels.end(), rows.begin(), rows.end());
  return profile;
}

#ifdef __riscv
MachineProfile MakeDefaultProfile() {
  constexpr Backend kRvv = Backend::kRvv;
  return AppendSpMMRows(
#include "core/dispatch/x60_costs.inc"
      , {
            {kScalar, "spmm/inner/1x1", {11.9, 27.6, 0, 0, 0, 1.83}},
            {kScalar, "spmm/sliced/1x1", {11.8, 22.8, 0, 0, 0, 1.56}},
            {kScalar, "spmm/traffic/slices", {13.8, 25.1, 46.6}},
            {kScalar, "spmm/blocked/2x1", {15.2, 33.8, 0, 0, 0, 3.12}},
            {kScalar, "spmm/blocked/2x2", {25.3, 42.6, 0, 0, 0, 5.32}},
            {kScalar, "spmm/blocked/3x1", {11.3, 28.1, 0, 0, 0, 2.74}},
            {kScalar, "spmm/blocked/3x3", {23.6, 44.4, 0, 0, 0, 5.77}},
            {kScalar, "spmm/blocked/4x1", {13.1, 31.2, 0, 0, 0, 3.44}},
            {kScalar, "spmm/blocked/4x2", {20.3, 41.5, 0, 0, 0, 5.83}},
            {kScalar, "spmm/blocked/6x1", {16.5, 43.8, 0, 0, 0, 4.57}},
            {kScalar, "spmm/gustavson/1x1", {3.65, 18, 11.1, 17.5, 0.243}},
            {kScalar, "spmm/traffic/panels", {38.9, 12.5, 22.6}},
            {kScalar, "spmm/outer/2x1", {4.17, 28.7, 18.6, 34.1, 0.0624}},
            {kScalar, "spmm/outer/3x1", {11.7, 51.5, 0, 0, 0.322}},
            {kScalar, "spmm/outer/4x1", {14.2, 61.3, 0, 0, 0.0775}},
            {kRvv, "spmm/inner/1x1", {29.4, 30.8, 0.756}},
            {kRvv, "spmm/sliced/1x1", {22.9, 77.9, 0.912}},
            {kRvv, "spmm/traffic/slices", {9.47, 27.9, 113}},
            {kRvv, "spmm/blocked/2x1", {35.2, 92, 0, 0, 0, 22}},
            {kRvv, "spmm/blocked/2x2", {63.2, 122, 0, 0, 0, 36.4}},
            {kRvv, "spmm/blocked/3x1", {32.1, 114, 0.739}},
            {kRvv, "spmm/blocked/3x3", {81.5, 155, 2.53}},
            {kRvv, "spmm/blocked/4x1", {44, 148, 0.564}},
            {kRvv, "spmm/blocked/4x2", {80, 125, 1.39, 4.55, 0, 0.638}},
            {kRvv, "spmm/blocked/6x1", {61.8, 151, 1.06, 3.63, 0, 0.361}},
            {kRvv, "spmm/gustavson/1x1", {1.53, 0, 3.44, 20.9, 0.738}},
            {kRvv, "spmm/traffic/panels", {28.5, 8.85, 34.2}},
            {kRvv, "spmm/outer/2x1", {1.49, 0, 4.5, 35.6, 0.584}},
            {kRvv, "spmm/outer/3x1", {1.58, 17.3, 5.78, 26.9, 0.469}},
            {kRvv, "spmm/outer/4x1", {1.59, 19, 7.48, 33.2, 0.177}},
        });
}
#else
MachineProfile MakeDefaultProfile() {
  return AppendSpMMRows(
#include "core/dispatch/x86_64_costs.inc"
      , {
            {kScalar, "spmm/inner/1x1", {0.811, 1.1, 0.0777}},
            {kScalar, "spmm/sliced/1x1", {0.778, 1.24, 0.11, 0.0316}},
            {kScalar, "spmm/traffic/slices", {2.38, 0.403, 0.132}},
            {kScalar, "spmm/blocked/2x1", {0.461, 0.396, 0.183, 0.269}},
            {kScalar, "spmm/blocked/2x2", {0.63, 1.28, 0.367}},
            {kScalar, "spmm/blocked/3x1", {0.693, 0, 0.171, 0.482}},
            {kScalar, "spmm/blocked/3x3", {2.03, 0, 0.411, 0.388}},
            {kScalar, "spmm/blocked/4x1", {0.88, 0.76, 0.184, 0.347}},
            {kScalar, "spmm/blocked/4x2", {1.72, 0, 0.324, 0.484}},
            {kScalar, "spmm/blocked/6x1", {1.52, 0, 0.204, 0.537}},
            {kScalar, "spmm/gustavson/1x1", {0.61, 0.226, 0.0177}},
            {kScalar, "spmm/traffic/panels", {4.08, 0, 0.197}},
            {kScalar, "spmm/outer/2x1", {0.507, 0, 0.321, 0.356}},
            {kScalar, "spmm/outer/3x1", {0.579, 0.202, 0.547}},
            {kScalar, "spmm/outer/4x1", {0.907, 0, 0.339, 0.716}},
        });
}
#endif

}  // namespace

const MachineProfile& GetDefaultProfile() {
  static const MachineProfile profile = MakeDefaultProfile();
  return profile;
}

}  // namespace sparsewire
