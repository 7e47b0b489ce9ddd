// Enumerates SpMM configurations and selects the cheapest.
#include "core/spmm/selection.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "absl/strings/str_format.h"
#include "core/base/status.h"

namespace sparsewire::spmm {
namespace {

// Packing X is amortized if each of its rows is then read this many times from a cache.
constexpr int64_t kMinUsesToPackX = 4;

// Building a layout takes about as long as it saves on kVectorsToAmortizeLayout vectors. A
// multiplication by up to kMinCountedVectors vectors costs little more than one by a single vector.
constexpr int64_t kVectorsToAmortizeLayout = 512;
constexpr int64_t kMinCountedVectors = 16;

// Limits of a single-vector chunk for any cache size. Its byte offsets into y have 16 bits, and
// each thread needs several chunks.
constexpr int64_t kMaxSliceChunkRows = 2048;
constexpr int64_t kMaxSliceChunkEntries = 16384;

// Compacting the rows of y costs a pass over them, which is amortized from this percentage of empty
// rows on.
constexpr int64_t kMinEmptyRowPercent = 20;

// The cores of a board, which share a DRAM bandwidth that one of them can nearly saturate.
constexpr double kBoardCoreCount = 8;

// A forced tile_width may create this many (chunk, tile) pairs even if A has fewer entries.
constexpr int64_t kMinForcedPairLimit = int64_t{1} << 22;

// Every (chunk, tile) pair costs memory and time even if it is empty. Returns the smallest tile
// width for which there are no more pairs than entries, or than `min_pair_limit`. A chunk has about
// 64 rows or 8192 entries, and a tile's fixed overhead equals that of 64 chunks.
int64_t GetMinTileWidth(const CsrMatrix& a, int64_t min_pair_limit = 0) {
  const int64_t pair_limit = std::max(a.nnz() + 64, min_pair_limit);
  const int64_t max_tile_count = 1 + 64 * pair_limit / (a.rows() + a.nnz() / 128 + 4096);
  return CeilDiv(a.cols(), max_tile_count);
}

// Checks that `config` has exactly the forced `tile_width`, and that its layout is affordable.
absl::Status CheckForcedTileWidth(const SpMMConfig& config, const CsrMatrix& a,
                                  int64_t tile_width) {
  if (const int64_t min_width = GetMinTileWidth(a, kMinForcedPairLimit); tile_width < min_width) {
    return InvalidArgument("tile_width (", tile_width, ") must be at least ", min_width, " for a ",
                           a.rows(), "×", a.cols(), " matrix with ", a.nnz(),
                           " entries, or its layout would consist mostly of empty tiles");
  }
  if (config.tile_width < std::min(tile_width, a.cols())) {
    return InvalidArgument("tile_width (", tile_width, ") must be at most ", config.tile_width,
                           " for this X, because a tile of X is limited to 2 GiB");
  }
  return absl::OkStatus();
}

int64_t CountNonemptyRows(const CsrMatrix& a) {
  const std::span<const int64_t> offsets = a.row_offsets();
  return std::transform_reduce(offsets.begin() + 1, offsets.end(), offsets.begin(), int64_t{0},
                               std::plus(), std::not_equal_to());
}

// Sets the chunk and band sizes of a single-vector kernel. The lines that a chunk prefetches must
// stay in the L1 cache while its steps in one tile stream through that cache.
void SetSliceChunkSize(SpMMConfig& config, const CsrMatrix& a, int64_t l1_bytes) {
  const int64_t tile_count = CeilDiv(a.cols(), config.tile_width);
  const int64_t value_bytes = config.y_value_bytes();
  const int64_t entry_bytes = value_bytes + int64_t{sizeof(uint32_t)};  // With indices and rows.
  config.chunk_rows = std::clamp<int64_t>(l1_bytes / 2 / value_bytes, 1, kMaxSliceChunkRows);
  config.chunk_entries = std::min(l1_bytes / entry_bytes * tile_count, kMaxSliceChunkEntries);
  if (config.is_sliced() && tile_count > 1) {
    const int64_t nonempty_rows = CountNonemptyRows(a);
    if (100 * (a.rows() - nonempty_rows) >= kMinEmptyRowPercent * a.rows()) {
      config.compacted_rows = nonempty_rows;
    }
  }
  if (config.stationary != Stationary::kInput) return;
  // While a tile passes, it shares a quarter of the L2 cache with the band's rows of y and their
  // steps. That is half of the capacity that one core has while all cores are busy.
  const int64_t y_rows = config.compacted_rows > 0 ? config.compacted_rows : a.rows();
  const int64_t bytes = y_rows * value_bytes + a.nnz() * entry_bytes / tile_count;
  config.band_rows = CeilDiv((kTilesInL2Cache / 4 - 1) * l1_bytes * a.rows(), bytes);
}

// Returns `config` with tiles of at most `tile_width` columns, and with a loop order and band
// height for them.
SpMMConfig ApplyCacheBlocking(SpMMConfig config, const CsrMatrix& a, int64_t tile_width,
                              Stationary stationary, int64_t l1_bytes) {
  tile_width = std::min(tile_width, a.cols());
  const int64_t x_tile_bytes = tile_width * config.GetStripRowBytes();
  const bool reuses_x =
      x_tile_bytes <= kTilesInL2Cache * l1_bytes && a.nnz() > kMinUsesToPackX * a.cols();
  if (stationary != Stationary::kAuto) {
    config.stationary = stationary;
  } else if (tile_width < a.cols() || (config.uses_panels() && reuses_x)) {
    config.stationary = Stationary::kInput;
  } else {
    config.stationary = config.uses_panels() ? Stationary::kWeight : Stationary::kOutput;
  }
  // The format stores byte offsets into a tile of X in 32 bits.
  config.tile_width = std::min(tile_width, (int64_t{1} << 31) / config.GetXStrideBytes());
  config.tile_fits_l1 = config.tile_width * config.GetXStrideBytes() <= l1_bytes;
  if (!config.uses_panels()) {
    SetSliceChunkSize(config, a, l1_bytes);
  } else if (config.GetStripCount() == 1 && config.tile_width == a.cols()) {
    // All loop orders are equal here. Bands only amortize the overhead of a kernel call.
    config.band_rows = l1_bytes / config.GetStripRowBytes();
  } else if (config.stationary == Stationary::kInput) {
    // The band's strip of Y gets only a quarter of the L2 cache, because its strided rows map to
    // few cache sets.
    const int64_t y_row_bytes = config.GetStripWidth() * config.y_value_bytes();
    config.band_rows = kTilesInL2Cache / 4 * std::max(l1_bytes, x_tile_bytes) / y_row_bytes;
  }
  return config;
}

// Returns the kernels with a layout that match `options` and whose register block fits in `a`.
std::vector<SpMMKernelDescriptor> ListEligibleKernels(const CsrMatrix& a, int64_t vectors,
                                                      const SpMMLayoutOptions& options) {
  std::vector<SpMMKernelDescriptor> descriptors;
  for (const SpMMKernelDescriptor& descriptor : GetSpMMKernels()) {
    const kernels::spmm::Kernel& kernel = *descriptor.kernel;
    const bool block_fits = kernel.block_rows <= a.rows() && kernel.block_cols <= a.cols();
    if (block_fits && kernel.lane_mapping != LaneMapping::kCsr &&
        MatchesOptions(descriptor, options)) {
      descriptors.push_back(descriptor);
    }
  }
  // Panel kernels are tuned for several vectors and the others for one, so a kernel is used outside
  // that range only if `options` allow no other.
  const auto is_unsuited = [&](const SpMMKernelDescriptor& descriptor) {
    return (descriptor.kernel->lane_mapping == LaneMapping::kPanels) != (vectors > 1);
  };
  if (!std::ranges::all_of(descriptors, is_unsuited)) std::erase_if(descriptors, is_unsuited);
  return descriptors;
}

// Returns the time by which candidates are compared. A board runs an SpMV on one core or on all,
// and the fastest layouts of these cases differ, so there it is the geometric mean of both.
double EstimateSelectionNanoseconds(const Candidate& candidate, const MachineProfile& profile) {
  const SpMMKernelDescriptor& descriptor = candidate.config.descriptor;
  const double nanoseconds = EstimateNanoseconds(descriptor, candidate.work, profile);
  if (candidate.config.uses_panels() || !GetKernelTable(descriptor.backend).spmm->is_in_order) {
    return nanoseconds;
  }
  WorkEstimate busy_work = candidate.work;
  busy_work.traffic[0] *= kBoardCoreCount;
  return std::sqrt(nanoseconds * EstimateNanoseconds(descriptor, busy_work, profile));
}

}  // namespace

bool MatchesOptions(const SpMMKernelDescriptor& descriptor, const SpMMLayoutOptions& options) {
  const kernels::spmm::Kernel& kernel = *descriptor.kernel;
  return (options.backend == Backend::kAuto || options.backend == descriptor.backend) &&
         (options.policy == "auto" || options.policy == kernel.policy) &&
         (options.block_rows == 0 || options.block_rows == kernel.block_rows) &&
         (options.block_cols == 0 || options.block_cols == kernel.block_cols);
}

Shape GetPaddedShape(Shape a, const SpMMLayoutOptions& options) {
  // The first match has the smallest block.
  const auto matches = [&](const auto& descriptor) { return MatchesOptions(descriptor, options); };
  const kernels::spmm::Kernel& kernel = *std::ranges::find_if(GetSpMMKernels(), matches)->kernel;
  const bool is_square = a.rows == a.cols;
  a.rows = std::max<int64_t>(a.rows, kernel.block_rows);
  a.cols = std::max<int64_t>(a.cols, kernel.block_cols);
  if (is_square) a.rows = a.cols = std::max(a.rows, a.cols);
  return a;
}

std::vector<Candidate> ListCandidates(const CsrMatrix& a, int64_t vectors,
                                      const SpMMLayoutOptions& options,
                                      const MachineProfile& profile) {
  WorkEstimator estimator(a, profile.tile_bytes);
  std::vector<Candidate> candidates;
  for (const SpMMKernelDescriptor& descriptor : ListEligibleKernels(a, vectors, options)) {
    const SpMMConfig untiled(descriptor, a, vectors);
    const auto add_candidate = [&](int64_t tile_width) {
      const SpMMConfig config =
          ApplyCacheBlocking(untiled, a, tile_width, options.stationary, profile.tile_bytes);
      candidates.push_back({config, estimator.EstimateWork(config)});
    };
    add_candidate(options.tile_width > 0 ? options.tile_width : a.cols());
    // Tiles that fit the L1 cache are a second candidate if X is at least 1.5 tiles. A
    // single-vector kernel also keeps its chunk of y there.
    const int64_t x_bytes = untiled.uses_panels() ? profile.tile_bytes : profile.tile_bytes * 3 / 4;
    const int64_t l1_width = std::max<int64_t>(x_bytes / untiled.GetStripRowBytes(), 1);
    if (options.tile_width == 0 && 3 * l1_width <= 2 * a.cols()) {
      add_candidate(std::max(l1_width, GetMinTileWidth(a)));
    }
  }
  return candidates;
}

absl::StatusOr<Selection> SelectConfig(const CsrMatrix& a, int64_t vectors,
                                       const SpMMLayoutOptions& options,
                                       const MachineProfile& profile, int64_t use_count) {
  SpMMConfig csr_config(GetCsrKernel(options.backend), a, vectors);
  csr_config.semiring = GetTraits(options.semiring).kernel_semiring;
  if (csr_config.is_general()) {
    // For one vector, the general kernel has no SIMD form.
    if (vectors == 1 && options.backend == Backend::kAuto) {
      csr_config.descriptor = GetCsrKernel(Backend::kScalar);
    }
    return Selection{csr_config, absl::StrFormat("the only kernel for %s in %s",
                                                 Name(csr_config.semiring), Name(a.type()))};
  }
  if (options.policy == csr_config.kernel().policy) return Selection{csr_config, "forced"};
  if (!options.ForcesLayout() &&
      use_count < kVectorsToAmortizeLayout / std::max(vectors, kMinCountedVectors)) {
    return Selection{csr_config, "too few uses to amortize a layout"};
  }
  const std::vector<Candidate> candidates = ListCandidates(a, vectors, options, profile);
  std::vector<double> nanoseconds;
  for (const Candidate& candidate : candidates) {
    nanoseconds.push_back(EstimateSelectionNanoseconds(candidate, profile));
  }
  const Candidate& best = candidates[std::ranges::min_element(nanoseconds) - nanoseconds.begin()];
  const kernels::spmm::Kernel& kernel = best.config.kernel();
  if (options.tile_width > 0) {
    RETURN_IF_ERROR(CheckForcedTileWidth(best.config, a, options.tile_width));
  }
  const SpMMKernelDescriptor& descriptor = best.config.descriptor;
  const bool is_in_profile = profile.FindRow(descriptor.backend, GetInstructionRowName(descriptor),
                                             ValueType::kF32) != nullptr;
  return Selection{
      best.config,
      absl::StrFormat("%scheapest by the profile \"%s\" for %.1f entries per row, in %d×%d "
                      "blocks with an estimated fill of %.2f",
                      options.policy == "auto" ? "" : "forced, and ",
                      (is_in_profile ? profile : GetDefaultProfile()).name,
                      static_cast<double>(a.nnz()) / static_cast<double>(a.rows()),
                      kernel.block_rows, kernel.block_cols, best.work.fill)};
}

}  // namespace sparsewire::spmm
