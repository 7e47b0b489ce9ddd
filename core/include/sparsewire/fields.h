// The field list of each options and report struct. These lists drive the proto codec, Python's
// keywords and report objects, and the CLI's flags and JSON.
//
// To add a field, add it to its struct, to its list and to sparsewire.proto. A data member that is
// not listed fails to compile, and a listed field that the .proto lacks fails the codec's tests.
// A field is a bool, int, int64_t, double, std::string, enumeration with Names, PhaseSeconds or
// struct with a list, a std::optional of one of these, or a std::vector of such a struct.
#pragma once

#include <tuple>

#include "sparsewire/field_list.h"
#include "sparsewire/machine.h"
#include "sparsewire/measurement.h"
#include "sparsewire/options.h"
#include "sparsewire/report.h"
#include "sparsewire/spmm.h"

namespace sparsewire {

// Durations indexed by Phase. The interfaces show them as an object with the keys Names<Phase>.
using PhaseSeconds = decltype(Report::phase_seconds);

template <>
struct Fields<SpGEMMOptions> {
  using S = SpGEMMOptions;
  static constexpr std::tuple kList = {
      Field{"transpose_a", &S::transpose_a, "Use the transpose of A"},
      Field{"transpose_b", &S::transpose_b, "Use the transpose of B"},
      Field{"conjugate_a", &S::conjugate_a, "Use the complex conjugate of A"},
      Field{"conjugate_b", &S::conjugate_b, "Use the complex conjugate of B"},
      Field{"semiring", &S::semiring, "The add and multiply operators"},
      Field{"similarity", &S::similarity, "Compare each row of A with each column of B"},
      Field{"complement_mask", &S::complement_mask, "Keep only the entries that the mask lacks"},
      Field{"alpha", &S::alpha, "The scale factor of A*B"},
      Field{"beta", &S::beta, "The scale factor of the addend"},
      Field{"alpha_imag", &S::alpha_imag, "The imaginary part of alpha"},
      Field{"beta_imag", &S::beta_imag, "The imaginary part of beta"},
      Field{"triangle", &S::triangle, "Compute only this triangle of the result"},
      Field{"drop_diagonal", &S::drop_diagonal, "Drop the entries on the diagonal"},
      Field{"diagonal_offset", &S::diagonal_offset, "The column of the diagonal in the first row"},
      Field{"threshold", &S::threshold, "Keep only entries of at least this magnitude"},
      Field{"drop_zeros", &S::drop_zeros, "Drop entries whose value is zero"},
      Field{"top_k", &S::top_k, "Keep only this many of the largest entries of each row"},
      Field{"smallest",
            &S::smallest,
            "Keep the k smallest entries of each row instead",
            {.python_negation = "largest"}},
      Field{"sort_by_value", &S::sort_by_value, "Order each row's top k by value, best first"},
      Field{"sum", &S::sum, "Compute only the sum of all entries"},
      Field{"backend", &S::backend, "The instruction set of the kernels"},
      Field{"policy", &S::policy, "The SpGEMM algorithm: auto, or a policy that info lists"},
      Field{"tile_width", &S::tile_width, "The number of columns in a tile of the tiled policy"},
      Field{"threads", &S::threads, "The maximum number of threads"},
      Field{"baseline",
            &S::baseline,
            "How to measure the speedup over scalar code",
            {.cli = "speedup"}},
  };
};

template <>
struct Fields<SpMMLayoutOptions> {
  using S = SpMMLayoutOptions;
  static constexpr std::tuple kList = {
      ReuseField<SpGEMMOptions>("transpose_a", &S::transpose_a),
      ReuseField<SpGEMMOptions>("backend", &S::backend),
      Field{"policy", &S::policy, "The SpMM algorithm: auto, or a policy that info lists"},
      Field{"block_rows", &S::block_rows, "The number of rows in a register block"},
      Field{"block_cols", &S::block_cols, "The number of columns in a register block"},
      Field{"tile_width", &S::tile_width, "The number of columns of A in a cache block"},
      Field{"stationary", &S::stationary, "The operand whose tile stays in the cache"},
      Field{"reorder", &S::reorder, "The permutation applied to the rows and columns of A"},
      ReuseField<SpGEMMOptions>("conjugate_a", &S::conjugate_a),
      ReuseField<SpGEMMOptions>("semiring", &S::semiring),
  };
};

template <>
struct Fields<SpMMRunOptions> {
  using S = SpMMRunOptions;
  static constexpr std::tuple kList = {
      Field{"iterations", &S::iterations, "Multiply by A this many times"},
      Field{"split", &S::split, "The quantity that is divided equally among threads"},
      ReuseField<SpGEMMOptions>("threads", &S::threads),
      ReuseField<SpGEMMOptions>("baseline", &S::baseline),
      Field{"alpha", &S::alpha, "The scale factor of A*X"},
      ReuseField<SpGEMMOptions>("beta", &S::beta),
      ReuseField<SpGEMMOptions>("alpha_imag", &S::alpha_imag),
      ReuseField<SpGEMMOptions>("beta_imag", &S::beta_imag),
  };
};

template <>
struct Fields<KernelShare> {
  using S = KernelShare;
  static constexpr std::tuple kList = {
      Field{"backend", &S::backend, "The kernel's instruction set"},
      Field{"policy", &S::policy, "The kernel's algorithm"},
      Field{"products", &S::products, "The scalar multiplications that the kernel computed"},
  };
};

template <>
struct Fields<Speedup> {
  using S = Speedup;
  static constexpr std::tuple kList = {
      Field{"ratio", &S::ratio,
            "The best scalar code's time divided by the selected kernels' time"},
      Field{"baseline", &S::baseline, "How the scalar code was timed"},
  };
};

template <>
struct Fields<Report> {
  using S = Report;
  static constexpr std::tuple kList = {
      Field{"nnz", &S::nnz, "The number of entries in the result"},
      Field{"products", &S::products, "The number of scalar multiplications"},
      Field{"type",
            &S::type,
            "The value type that the operands were multiplied in",
            {.cli = "dtype"}},
      Field{"backend", &S::backend, "The backend of the kernel that computed the most products"},
      Field{"policy", &S::policy, "The policy of the kernel that computed the most products"},
      Field{"reason", &S::reason, "Why that kernel was selected"},
      Field{"threads", &S::threads, "The number of threads used"},
      Field{"compute_seconds", &S::compute_seconds, "The time of the analyze and multiply phases"},
      Field{"gflops", &S::gflops, "Billions of operations per second, at two per product"},
      Field{"speedup", &S::speedup, "The speedup over the best scalar code, if it was measured"},
      Field{"estimated_speedup", &S::estimated_speedup,
            "The cost model's estimate of the speedup, if none was measured"},
      Field{"estimated_speedup_error", &S::estimated_speedup_error,
            "The mean relative error of recent estimates for this kernel"},
      Field{"cycles", &S::cycles, "The processor cycles of the kernels, on all threads"},
      Field{"instructions", &S::instructions, "The instructions that the kernels retired"},
      Field{"cache_misses", &S::cache_misses, "The cache misses of the kernels"},
      Field{"device", &S::device, "The GPU that ran the operation, if any"},
      Field{"transfer_seconds", &S::transfer_seconds,
            "The time of the copies to and from that GPU, which compute_seconds excludes"},
      Field{"profile", &S::profile, "The machine profile that the kernels were selected under"},
      Field{"server", &S::server, "The address of the server that ran the operation, if any"},
      Field{"emulated", &S::emulated, "Whether the times were measured under an emulator"},
      Field{"phase_seconds", &S::phase_seconds, "The time of each phase", {.proto = "seconds"}},
      Field{"kernels", &S::kernels, "The kernels that ran, in decreasing order of products"},
  };
};

template <>
struct Fields<SpMMReport> {
  using S = SpMMReport;
  using Base = Report;
  static constexpr std::tuple kList = {
      Field{"vectors", &S::vectors, "The number of columns of X"},
      Field{"iterations", &S::iterations, "The number of multiplications by A"},
      Field{"block_rows", &S::block_rows, "The number of rows in the register block"},
      Field{"block_cols", &S::block_cols, "The number of columns in the register block"},
      Field{"fill", &S::fill, "Stored values, including padding zeros, per entry of A"},
      Field{"tile_width", &S::tile_width, "The columns of A in a cache block; 0 without tiling"},
      Field{"reorder", &S::reorder, "The permutation applied to A"},
      Field{"load_variation", &S::load_variation,
            "The coefficient of variation of the threads' nonzero counts"},
      Field{"prepare_seconds", &S::prepare_seconds,
            "The time to prepare A, which compute_seconds excludes"},
      Field{"prepare_multiplies", &S::prepare_multiplies,
            "prepare_seconds divided by the time of one multiplication by A"},
  };
};

template <>
struct Fields<MicrobenchmarkOptions> {
  using S = MicrobenchmarkOptions;
  static constexpr std::tuple kList = {
      Field{"table_bytes", &S::table_bytes, "The working set that measures main memory"},
      Field{"threads", &S::threads, "The number of threads for the parallel bandwidth"},
  };
};

template <>
struct Fields<Microbenchmark> {
  using S = Microbenchmark;
  static constexpr std::tuple kList = {
      Field{"name", &S::name, "The measured property"},
      Field{"backend", &S::backend, "The instruction set of the loop"},
      Field{"threads", &S::threads, "The number of threads used"},
      Field{"table_bytes", &S::table_bytes, "The working set"},
      Field{"value", &S::value, "The result of the fastest repetition"},
      Field{"unit", &S::unit, "The unit of value: ns for each access, or GB/s"},
      Field{"spread_percent", &S::spread_percent,
            "The excess of the upper quartile of the times over their minimum"},
  };
};

template <>
struct Fields<MicrobenchmarkReport> {
  static constexpr std::tuple kList = {
      Field{"results", &MicrobenchmarkReport::results, "One result for each microbenchmark"},
  };
};

template <>
struct Fields<KernelInfo> {
  using S = KernelInfo;
  static constexpr std::tuple kList = {
      Field{"backend", &S::backend, "The kernel's instruction set"},
      Field{"policy", &S::policy, "The kernel's algorithm"},
      Field{"summary", &S::summary, "A description of the algorithm"},
  };
};

template <>
struct Fields<MachineInfo> {
  using S = MachineInfo;
  static constexpr std::tuple kList = {
      Field{"version", &S::version, "The sparsewire version"},
      Field{"cpu_model", &S::cpu_model, "The processor's model name"},
      Field{"isa", &S::isa, "The best supported instruction set that kernels are built for"},
      Field{"vlen", &S::vlen, "The bits in an RVV register; 0 without RVV"},
      Field{"threads", &S::threads, "The maximum number of threads for one call"},
      Field{"memory_bytes", &S::memory_bytes, "The RAM, or the cgroup limit if that is lower"},
      Field{"kernels", &S::kernels, "The SpGEMM kernels that the processor supports"},
  };
};

}  // namespace sparsewire
