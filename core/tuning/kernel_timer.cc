// Implements KernelTimer, with a workspace and an output for each thread.
#include "core/tuning/kernel_timer.h"

#include <algorithm>
#include <array>

#include "core/base/status.h"
#include "core/tuning/load.h"

namespace sparsewire {

// Runs a kernel on one thread. Its memory is reused, so that timings include no page faults.
class KernelTimer::KernelRunner {
 public:
  // Allocates the workspace, and an output for all of A·B. `args` must outlive the runs.
  void Allocate(const kernels::SpGEMMKernel& kernel, const kernels::SpGEMMArguments& args) {
    kernel_ = &kernel;
    args_ = &args;
    const int64_t capacity = args.products + args.mask.nnz + kernels::kOutputPadding;
    const std::array sizes = {kernel.workspace->get_bytes(args), args.a.rows * 8, capacity * 4,
                              capacity * BytesPerValue(args.type)};
    std::array<std::byte*, sizes.size()> arrays{};
    for (size_t i = 0; i < sizes.size(); ++i) {
      std::vector<std::byte>& buffer = buffers_[i];
      buffer.resize(std::max<size_t>(buffer.size(), sizes[i] + kernels::kCacheLineBytes));
      arrays[i] = buffer.data() + GetAlignmentPadding(buffer.data(), kernels::kCacheLineBytes);
    }
    workspace_ = arrays[0];
    output_ = {reinterpret_cast<int64_t*>(arrays[1]), reinterpret_cast<uint32_t*>(arrays[2]),
               arrays[3], 0};
  }

  void InitializeWorkspace() { kernel_->workspace->initialize(*args_, workspace_); }

  // Appends to the output, as a real SpGEMM does. The first block restarts it.
  void RunBlock(const Block& block) {
    if (block.rows.begin == 0) output_.size = 0;
    kernel_->multiply(*args_, block.rows, workspace_, output_);
  }

 private:
  const kernels::SpGEMMKernel* kernel_ = nullptr;
  const kernels::SpGEMMArguments* args_ = nullptr;
  std::array<std::vector<std::byte>, 4> buffers_;
  std::byte* workspace_ = nullptr;
  kernels::Output output_{};
};

KernelTimer::KernelTimer(const Context& context, int threads)
    : thread_group_(context, threads), runners_(thread_group_.threads()) {}
KernelTimer::KernelTimer(KernelTimer&&) noexcept = default;
KernelTimer::~KernelTimer() = default;

absl::StatusOr<KernelTimer::Result> KernelTimer::TimeKernel(const kernels::SpGEMMKernel& kernel,
                                                            const kernels::SpGEMMArguments& args,
                                                            std::span<const Block> blocks,
                                                            size_t max_block_count,
                                                            double max_nanoseconds) {
  for (KernelRunner& runner : runners_) runner.Allocate(kernel, args);
  Result result;
  const auto measure = [&] {
    const double initialization_start = GetThreadNanoseconds();
    runners_[0].InitializeWorkspace();
    const double start = GetThreadNanoseconds();
    double nanoseconds = 0;
    int64_t products = 0;
    while (result.block_count < max_block_count && nanoseconds < max_nanoseconds) {
      runners_[0].RunBlock(blocks[result.block_count]);
      products += blocks[result.block_count++].products;
      nanoseconds = std::max(GetThreadNanoseconds() - start, 1.0);
    }
    result.nanoseconds_per_product =
        nanoseconds / static_cast<double>(products) +
        (start - initialization_start) / static_cast<double>(args.products);
  };
  const auto load = [&](int thread_index, int64_t iteration) {
    if (iteration == 0) return runners_[thread_index].InitializeWorkspace();
    const size_t first_block = thread_index * blocks.size() / runners_.size();
    runners_[thread_index].RunBlock(blocks[(first_block + iteration - 1) % blocks.size()]);
  };
  RETURN_IF_ERROR(RunUnderLoad(thread_group_, measure, load));
  return result;
}

}  // namespace sparsewire
