// Implements kernel selection: samples statistics for groups of blocks, and minimizes the cost
// model over the candidate kernels.
#include "core/spgemm/selection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"

#include "core/base/status.h"
#include "core/spgemm/statistics.h"

namespace sparsewire {
namespace {

// Below this many multiplications, evaluating the cost model takes longer than it can save.
constexpr int64_t kMinProductsForSelection = 4096;

// Other kernels than the fallback initialize a workspace as wide as B. They run only up to this
// width per multiplication, so that the time of a small query does not grow with the size of B.
constexpr int64_t kMaxColumnsPerProduct = 32;

// Blocks join a group until it has kMinGroupProducts multiplications and either kGroupRowThreshold
// rows or kGroupProductThreshold multiplications. This keeps sampling below 3% of the run time. The
// number of groups is limited by kMaxSampleCount.
constexpr int64_t kGroupRowThreshold = 1024;
constexpr int64_t kMinGroupProducts = int64_t{1} << 17;
constexpr int64_t kGroupProductThreshold = int64_t{1} << 20;
constexpr int64_t kMaxSampleCount = 16;

// If no strip has more multiplications than this, all rows are short and favor the same kernel, so
// one sample is enough.
constexpr int64_t kMaxShortStripProducts = 32 * kernels::kStripRows;

// The typical error factor of one sample. A group uses a kernel other than the overall cheapest one
// only if its own sample favors that kernel by more than this factor.
constexpr double kSampleError = 1.5;

// A kernel without cost coefficients is selected only if there is no other candidate.
constexpr double kUnknownCost = 1e30;

// The KernelRequirement flags of the representations of B, of which selection builds at most one.
constexpr std::array<unsigned, 4> kFormatsOfB = {0, kernels::kPackedB, kernels::kRowRecords,
                                                 kernels::kTransposedB};

bool IsTooSmallForSelection(const kernels::SpGEMMArguments& args) {
  return args.products < std::max(kMinProductsForSelection, args.b.cols / kMaxColumnsPerProduct);
}

// Consecutive blocks that share one statistics sample, and therefore one kernel.
struct BlockGroup {
  std::span<Block> blocks;
  kernels::Statistics statistics;
};

std::vector<BlockGroup> MeasureBlockGroups(const kernels::SpGEMMArguments& args,
                                           Partition& partition) {
  std::vector<BlockGroup> groups;
  for (std::span<Block> remaining_blocks = partition.blocks; !remaining_blocks.empty();) {
    size_t count = 0;
    int64_t products = 0;
    const auto is_group_complete = [&] {
      if (args.max_strip_products <= kMaxShortStripProducts) return false;
      if (products < std::max(kMinGroupProducts, args.products / kMaxSampleCount + 1)) return false;
      return products >= kGroupProductThreshold ||
             remaining_blocks[count - 1].rows.end - remaining_blocks[0].rows.begin >=
                 kGroupRowThreshold;
    };
    while (count < remaining_blocks.size() && !is_group_complete())
      products += remaining_blocks[count++].products;
    const kernels::RowRange rows{remaining_blocks[0].rows.begin,
                                 remaining_blocks[count - 1].rows.end};
    std::vector<kernels::Statistics>& cache = partition.group_statistics;
    if (cache.size() == groups.size()) cache.push_back(MeasureStatistics(args, rows, products));
    groups.push_back({remaining_blocks.first(count), cache[groups.size()]});
    remaining_blocks = remaining_blocks.subspan(count);
  }
  return groups;
}

// With AVX2, `auto` means one backend for the whole SpGEMM: mixing it with the scalar backend,
// which has the same algorithms, would only double the workspace.
Backend ResolveBackend(Backend backend, const MachineProfile& profile) {
  if (backend != Backend::kAuto || !IsBackendSupported(Backend::kAvx2)) return backend;
  const bool has_avx2_rows =
      std::ranges::contains(profile.kernels, Backend::kAvx2, &KernelCostModel::backend);
  return has_avx2_rows ? Backend::kAvx2 : Backend::kScalar;
}

std::vector<KernelDescriptor> ListCandidates(Backend backend, const SpGEMMOptions& options,
                                             unsigned unmet_requirements) {
  std::vector<KernelDescriptor> candidates;
  for (const KernelDescriptor& descriptor : GetSpGEMMKernels()) {
    if ((backend == Backend::kAuto || backend == descriptor.backend) &&
        (options.policy == "auto" || options.policy == descriptor.kernel->policy) &&
        !descriptor.Requires(unmet_requirements)) {
      candidates.push_back(descriptor);
    }
  }
  return candidates;
}

class KernelSelector {
 public:
  KernelSelector(const kernels::SpGEMMArguments& args, const MachineProfile& profile,
                 Partition& partition)
      : args_(args), profile_(profile), groups_(MeasureBlockGroups(args, partition)) {}

  // Assigns each block its cheapest candidate. B is packed or transposed only if that lowers the
  // total cost.
  void AssignKernels(const std::vector<KernelDescriptor>& candidates) {
    std::vector<CostEstimate> estimates;
    for (const KernelDescriptor& descriptor : candidates)
      estimates.push_back(EstimateKernelCost(descriptor));
    std::optional<double> min_total_cost;
    for (const unsigned b_format : kFormatsOfB) {
      const unsigned other_formats = std::reduce(kFormatsOfB.begin(), kFormatsOfB.end()) - b_format;
      const auto needs_other_format = [&](const CostEstimate& estimate) {
        return estimate.descriptor.Requires(other_formats);
      };
      std::vector<CostEstimate> eligible = estimates;
      std::erase_if(eligible, needs_other_format);
      if (eligible.empty()) continue;
      const CostEstimate& overall = *std::ranges::min_element(eligible, {}, &CostEstimate::total);
      std::array<KernelDescriptor, kMaxSampleCount + 1> descriptors;
      double total = GetPreprocessingCost(b_format);
      for (size_t i = 0; i < groups_.size(); ++i) {
        const auto get_cost = [&](const CostEstimate& estimate) {
          return estimate.group_costs[i] * (&estimate == &overall ? 1 : kSampleError);
        };
        const CostEstimate& cheapest = *std::ranges::min_element(eligible, {}, get_cost);
        descriptors[i] = cheapest.descriptor;
        total += get_cost(cheapest);
      }
      if (min_total_cost && total >= *min_total_cost) continue;
      min_total_cost = total;
      for (size_t i = 0; i < groups_.size(); ++i) {
        for (Block& block : groups_[i].blocks) block.descriptor = descriptors[i];
      }
    }
  }

  // Returns the estimated time of the assigned kernels and of preparing B for them.
  double EstimateAssignedCost() const {
    double total = 0;
    unsigned requirements = 0;
    for (size_t i = 0; i < groups_.size(); ++i) {
      const KernelDescriptor& descriptor = groups_[i].blocks[0].descriptor;
      total += EstimateKernelCost(descriptor).group_costs[i];
      requirements |= descriptor.kernel->requirements;
    }
    for (const unsigned format : kFormatsOfB) total += GetPreprocessingCost(requirements & format);
    return total;
  }

  // If the assigned kernels' workspaces exceed GetWorkspaceLimit(), returns the kernel with the
  // largest one.
  std::optional<KernelDescriptor> FindOversizedKernel() const {
    // The masked kernel is exempt from the limit if it skips most products, because any replacement
    // could take quadratic time. WorkingBytes() accounts for its workspace.
    double skipped_products = 0;
    for (const BlockGroup& group : groups_) skipped_products += group.statistics.skipped_products;
    const bool skips_over_half = 2 * skipped_products > static_cast<double>(args_.products);
    std::vector<const kernels::Workspace*> counted;
    int64_t total = 0;
    std::pair<int64_t, KernelDescriptor> largest;
    for (const BlockGroup& group : groups_) {
      const KernelDescriptor& descriptor = group.blocks[0].descriptor;
      const kernels::Workspace* workspace = descriptor.kernel->workspace;
      if (descriptor.kernel->requirements == 0 || std::ranges::count(counted, workspace) > 0)
        continue;
      if (skips_over_half && descriptor.kernel->requirements == kernels::kMask) continue;
      counted.push_back(workspace);
      const int64_t bytes = workspace->get_bytes(args_);
      total += bytes;
      if (bytes > largest.first) largest = {bytes, descriptor};
    }
    return total > GetWorkspaceLimit(args_.b) ? std::optional(largest.second) : std::nullopt;
  }

  // Describes the largest group that uses the dominant kernel.
  std::string DescribeStatistics() const {
    const auto get_dominance = [&](const BlockGroup& group) {
      double products = 0;
      for (const BlockGroup& other : groups_) {
        if (other.blocks[0].descriptor == group.blocks[0].descriptor)
          products += other.statistics.products;
      }
      return std::pair(products, group.statistics.products);
    };
    const kernels::Statistics& statistics = std::ranges::max(groups_, {}, get_dominance).statistics;
    const auto round = [](double x) { return std::llround(x); };
    return absl::StrCat(
        round(statistics.products / statistics.rows), " multiplications per row, rows of B with ",
        round(statistics.products / (statistics.entries + 1e-9)), " entries, ",
        round(100 * statistics.run_products / statistics.products), "% in long runs and ",
        round(100 - 100 * statistics.panel_products / statistics.products),
        "% shared with adjacent rows, spanning ", round(statistics.span), " columns");
  }

 private:
  struct CostEstimate {
    KernelDescriptor descriptor;
    // Indexed by group. The last group may have no multiplications.
    std::array<double, kMaxSampleCount + 1> group_costs{};
    double total = 0;
  };

  CostEstimate EstimateKernelCost(const KernelDescriptor& descriptor) const {
    CostEstimate estimate{descriptor};
    const bool needs_mask_filter =
        args_.mask.offsets != nullptr && !descriptor.Requires(kernels::kMask);
    for (size_t i = 0; i < groups_.size(); ++i) {
      const kernels::Statistics& statistics = groups_[i].statistics;
      estimate.total += estimate.group_costs[i] =
          EstimateGroupCost(descriptor, statistics) +
          (needs_mask_filter ? EstimateMaskFilterCost(statistics) : 0);
    }
    return estimate;
  }

  double EstimateGroupCost(const KernelDescriptor& descriptor,
                           const kernels::Statistics& statistics) const {
    const kernels::CostFeatures* coefficients = profile_.FindCoefficients(descriptor, args_.type);
    if (coefficients == nullptr) return kUnknownCost;
    const kernels::CostFeatures features =
        descriptor.kernel->estimate_cost_features(statistics, args_);
    return std::inner_product(features.begin(), features.end(), coefficients->begin(), 0.0);
  }

  // The mask operator costs about as much as the scalar masked kernel scanning each output entry
  // twice, in as many segments as the mask has entries.
  double EstimateMaskFilterCost(const kernels::Statistics& statistics) const {
    const KernelDescriptor masked =
        *std::ranges::find(GetSpGEMMKernels(), unsigned{kernels::kMask},
                           [](const KernelDescriptor& c) { return c.kernel->requirements; });
    if (profile_.FindCoefficients(masked, args_.type) == nullptr) return 0;
    return EstimateGroupCost(masked, {.rows = statistics.rows,
                                      .entries = statistics.mask_entries,
                                      .products = 2 * statistics.outputs,
                                      .outputs = 1});
  }

  double GetPreprocessingCost(unsigned b_format) const {
    if (b_format == 0) return 0;
    const double cost_per_element = b_format == kernels::kPackedB ? profile_.pack_nanoseconds
                                    : b_format == kernels::kRowRecords
                                        ? profile_.record_nanoseconds
                                        : profile_.transpose_nanoseconds;
    return cost_per_element * static_cast<double>(args_.b.nnz + args_.b.rows);
  }

  const kernels::SpGEMMArguments& args_;
  const MachineProfile& profile_;
  std::vector<BlockGroup> groups_;
};

}  // namespace

int64_t GetWorkspaceLimit(const kernels::Csr& b) {
  constexpr int64_t kMinLimitBytes = int64_t{6} << 20;
  return std::max(kMinLimitBytes, 4 * b.nnz);
}

absl::StatusOr<std::string> SelectKernels(const kernels::SpGEMMArguments& args,
                                          const SpGEMMOptions& options, unsigned unmet_requirements,
                                          const MachineProfile& profile, Partition& partition) {
  const Backend backend = ResolveBackend(options.backend, profile);
  const auto use_fallback = [&](std::string reason) {
    for (Block& block : partition.blocks) block.descriptor = GetFallbackKernel(backend);
    return reason;
  };
  const bool forced = options.policy != "auto";
  if (!forced && IsTooSmallForSelection(args)) {
    return use_fallback("too few multiplications to amortize kernel selection");
  }
  std::vector<KernelDescriptor> candidates = ListCandidates(backend, options, unmet_requirements);
  if (candidates.empty()) {
    if (ListCandidates(backend, options, unmet_requirements & ~unsigned{kernels::kFinitePlusTimes})
            .empty()) {
      return InvalidArgument("the policy ", options.policy, " does not support a B with ",
                             args.b.cols, " columns; use the policy auto");
    }
    return use_fallback(absl::StrCat(options.policy, " was forced, but B contains Inf or NaN"));
  }
  if (candidates.size() == 1) {
    for (Block& block : partition.blocks) block.descriptor = candidates[0];
    return "forced";
  }
  KernelSelector selector(args, profile, partition);
  selector.AssignKernels(candidates);
  while (const auto oversized = forced ? std::nullopt : selector.FindOversizedKernel()) {
    std::erase(candidates, *oversized);
    selector.AssignKernels(candidates);
  }
  const auto has_coefficients = [&](const KernelDescriptor& candidate) {
    return profile.FindCoefficients(candidate, args.type) != nullptr;
  };
  if (std::ranges::none_of(candidates, has_coefficients)) {
    return absl::StrCat(forced ? "forced; " : "", "the profile \"", profile.name,
                        "\" has no coefficients for any eligible kernel of type ", Name(args.type));
  }
  if (forced)
    return absl::StrCat("forced, on the cheaper backend by the profile \"", profile.name, "\"");
  return absl::StrCat("cheapest by the profile \"", profile.name, "\" for ",
                      selector.DescribeStatistics());
}

double ComputeModelledSpeedup(const kernels::SpGEMMArguments& args, const SpGEMMOptions& options,
                              unsigned unmet_requirements, const MachineProfile& profile,
                              const Partition& partition) {
  if (args.products == 0) return 1;
  if (options.policy == "auto" && IsTooSmallForSelection(args)) return 1;
  Partition copy{.blocks = partition.blocks, .group_statistics = partition.group_statistics};
  KernelSelector selector(args, profile, copy);
  const double selected_cost = selector.EstimateAssignedCost();
  selector.AssignKernels(ListCandidates(Backend::kScalar, {}, unmet_requirements));
  const double scalar_cost = selector.EstimateAssignedCost();
  return std::max(selected_cost, scalar_cost) < kUnknownCost ? scalar_cost / selected_cost : 1;
}

}  // namespace sparsewire
