// Estimates the cost of an SpMM configuration from a sample of A's rows, as SPARSITY does (Im,
// Yelick and Vuduc, 2004).
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "core/dispatch/cost_model.h"
#include "core/spmm/config.h"

namespace sparsewire::spmm {

// The cache model: apart from streamed data, the L1 cache holds MachineProfile::tile_bytes, and the
// L2 cache this many times as much.
inline constexpr int64_t kTilesInL2Cache = 16;

// The cost features of one multiplication.
struct WorkEstimate {
  // 0, 1: steps and groups executed.
  // 2, 3: the same, weighted by their lanes (for a panel kernel, by the cache lines of a strip).
  // 4: steps that prefetch a row of X.
  // 5: f64 steps of a single-vector kernel, which may have as many lanes as its f32 steps.
  kernels::CostFeatures instructions{};

  // Cache lines that are 0: streamed sequentially, 1: L1 misses, 2: L2 misses.
  kernels::CostFeatures traffic{};

  double fill = 1;  // Values in register blocks, including padding zeros, per entry of A.
};

// Returns the estimated time of `work`. Instructions and memory traffic partly overlap, so their
// times are combined as the Euclidean norm, which lies between their maximum and their sum.
double EstimateNanoseconds(const SpMMKernelDescriptor& descriptor, const WorkEstimate& work,
                           const MachineProfile& profile);

// Estimates configurations for one matrix, and caches the samples that they have in common.
class WorkEstimator {
 public:
  // `a` must have entries and outlive the estimator. `l1_bytes` is MachineProfile::tile_bytes.
  WorkEstimator(const CsrMatrix& a, int64_t l1_bytes) : a_(a), l1_bytes_(l1_bytes) {}

  WorkEstimate EstimateWork(const SpMMConfig& config);

 private:
  // The register blocks of the sampled rows, for one block size.
  struct BlockSample {
    std::vector<int32_t> block_columns;
    std::vector<size_t> block_row_ends;  // Indices into block_columns; empty block rows have none.
    double entry_count = 0;
    double row_count = 0;
  };

  // Totals extrapolated to the whole matrix.
  struct BlockCounts {
    double blocks;
    double segments;
    double shared_steps;  // The steps needed if every segment were a shared group.
  };

  const BlockSample& SampleBlocks(int block_rows, int block_cols);
  BlockCounts EstimateBlockCounts(const SpMMConfig& config);
  kernels::CostFeatures EstimateTraffic(const SpMMConfig& config, const BlockCounts& counts,
                                        double layout_bytes);

  // Returns the fraction of A's entries that `config` stores in diagonal groups.
  double EstimateDiagonalFraction(const SpMMConfig& config) const;

  // Returns the number of A's entries whose row of X misses a direct-mapped cache of `cache_bytes`.
  double EstimateCacheMisses(int64_t x_row_bytes, int64_t cache_bytes);

  const CsrMatrix& a_;
  const int64_t l1_bytes_;

  // Memoized results of SampleBlocks() and EstimateCacheMisses(), keyed by their arguments.
  std::map<std::pair<int, int>, BlockSample> block_samples_;
  std::map<std::pair<int64_t, int64_t>, double> cache_misses_;
};

}  // namespace sparsewire::spmm
