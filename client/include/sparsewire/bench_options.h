// The options of Bench(), and their field list.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "sparsewire/field_list.h"

namespace sparsewire {

struct BenchOptions {
  // A comma-separated subset of spgemm, masked, spmv, spmm and microbenchmarks. Empty selects all.
  std::string operations;

  // Comma-separated value types, each of which runs at every thread count. If empty, f64 runs at
  // every thread count, and every other operand type on one thread.
  std::string dtypes;

  int threads = 0;  // The thread counts are 1, 2, 4 and so on, up to this. 0 selects all threads.

  // The number of rounds. 0 selects 5, or as few as 3 to finish the built-in suite in two minutes.
  int repeat = 0;

  int64_t vectors = 8;
  double scale = 1;  // Multiplies the sizes of the built-in matrices and the microbenchmark table.
  std::string label;
};

template <>
struct Fields<BenchOptions> {
  using S = BenchOptions;
  static constexpr std::tuple kList = {
      Field{"operations", &S::operations,
            "A comma-separated subset of spgemm, masked, spmv, spmm and microbenchmarks"},
      Field{"dtypes", &S::dtypes, "Comma-separated value types; by default, all"},
      Field{"threads", &S::threads, "The largest thread count"},
      Field{"repeat", &S::repeat, "The number of runs of each kernel; by default, 3 to 5"},
      Field{"vectors", &S::vectors, "The number of dense vectors in the operation spmm"},
      Field{"scale", &S::scale, "The size factor of the built-in suite and the microbenchmarks"},
      Field{"label", &S::label, "The machine's name in the report"},
  };
};

}  // namespace sparsewire
