// The matrix generators. Each row has its own random streams, so rows are generated independently.
#include "sparsewire/generate.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <type_traits>
#include <vector>

#include "core/base/random.h"
#include "core/base/status.h"

namespace sparsewire {
namespace {

using Columns = std::vector<int32_t>;

// Appends the column indices of `row` to the empty `columns`, in strictly increasing order.
using RowPattern = std::function<void(int64_t row, Columns& columns)>;

// A row's pattern uses the random stream with the row's index. These streams are above all rows.
constexpr uint64_t kValueStreams = uint64_t{1} << 32;
constexpr uint64_t kKeyStream = uint64_t{1} << 33;

constexpr int kMaxRmatScale = 24;

// The largest side lengths whose grids have at most kMaxRows points.
constexpr int64_t kMaxSide2d = 16384;
constexpr int64_t kMaxSide3d = 645;

absl::Status CheckRange(const char* parameter, int64_t value, int64_t min, int64_t max) {
  if (value >= min && value <= max) return absl::OkStatus();
  return InvalidArgument(parameter, " is ", value, ", but must be from ", min, " to ", max);
}

absl::Status CheckSize(int64_t rows, int64_t cols) {
  return CheckShape({rows, cols}, "the generated matrix");
}

// `max_shape.nnz` is an upper bound on the number of entries. The values are left uninitialized.
CsrArrays BuildPattern(const Shape& max_shape, const RowPattern& pattern) {
  CsrArrays arrays(max_shape);
  Columns columns;
  int64_t nnz = arrays.row_offsets[0] = 0;
  for (int64_t row = 0; row < max_shape.rows; ++row) {
    columns.clear();
    pattern(row, columns);
    std::ranges::copy(columns, arrays.columns.begin() + nnz);
    arrays.row_offsets[row + 1] = nnz += std::ssize(columns);
  }
  arrays.columns.resize(nnz);
  arrays.values.resize(nnz);
  return arrays;
}

// Calls `fill(row, columns, values)` for each row. `values` is a span of the matrix's value type.
template <typename FillRow>
CsrMatrix FillValues(CsrArrays arrays, const FillRow& fill) {
  const MutableValues values = arrays.values.mutable_view();
  if (values.type != ValueType::kPattern) {
    WithType(values.type, [&]<typename T>(T) {
      for (int64_t row = 0; row < arrays.rows; ++row) {
        const int64_t begin = arrays.row_offsets[row];
        const int64_t length = arrays.row_offsets[row + 1] - begin;
        fill(row, arrays.columns.data() + begin, values.as<T>().subspan(begin, length));
      }
    });
  }
  return CsrMatrix::AdoptCanonical(std::move(arrays));
}

template <typename T>
T SampleValue(Random& random) {
  if constexpr (kIsComplex<T>) {
    return T{SampleValue<RealOf<T>>(random), SampleValue<RealOf<T>>(random)};
  } else if constexpr (std::is_same_v<T, Boolean>) {
    return 1;
  } else if constexpr (std::is_integral_v<T>) {
    const int64_t value = random.NextBelow(16) - 8;
    return static_cast<T>(value < 0 ? value : value + 1);
  } else {
    // An odd multiple of 2^-24, which f32 represents exactly.
    return static_cast<T>(2 * random.NextBelow(1 << 24) + 1 - (1 << 24)) * T{0x1p-24};
  }
}

CsrMatrix FillRandomValues(CsrArrays arrays, uint64_t seed, int64_t first_row = 0) {
  return FillValues(std::move(arrays), [&]<typename T>(int64_t row, auto, std::span<T> values) {
    Random random(seed, kValueStreams + first_row + row);
    for (T& value : values) value = SampleValue<T>(random);
  });
}

void SortAndDeduplicate(Columns& columns) {
  std::ranges::sort(columns);
  columns.erase(std::unique(columns.begin(), columns.end()), columns.end());
}

// Fills the empty `samples` with `count` distinct random integers in [0, bound), sorted.
void SampleDistinct(int64_t count, int64_t bound, Random random, Columns& samples) {
  // Above a density of 1/16, one pass over all candidates (selection sampling) is faster than
  // resampling duplicates.
  constexpr int64_t kInverseDensityThreshold = 16;
  if (count * kInverseDensityThreshold >= bound) {
    for (int32_t candidate = 0; std::ssize(samples) < count; ++candidate) {
      if (random.NextBelow(bound - candidate) < count - std::ssize(samples)) {
        samples.push_back(candidate);
      }
    }
  }
  while (std::ssize(samples) < count) {
    while (std::ssize(samples) < count) {
      samples.push_back(static_cast<int32_t>(random.NextBelow(bound)));
    }
    SortAndDeduplicate(samples);
  }
}

void AppendStencilRow(const Stencil& stencil, int64_t row, Columns& columns) {
  const int64_t side = stencil.side;
  const int64_t depth = stencil.dimensions == 3 ? side : 1;
  const std::array point = {row % side, row / side % side, row / (side * side)};
  const auto get_min = [&](int axis) { return std::max<int64_t>(point[axis] - 1, 0); };
  const auto get_max = [&](int axis, int64_t size) { return std::min(point[axis] + 1, size - 1); };
  for (int64_t z = get_min(2); z <= get_max(2, depth); ++z) {
    for (int64_t y = get_min(1); y <= get_max(1, side); ++y) {
      for (int64_t x = get_min(0); x <= get_max(0, side); ++x) {
        const auto manhattan_distance =
            std::abs(x - point[0]) + std::abs(y - point[1]) + std::abs(z - point[2]);
        if (manhattan_distance > 1 && !stencil.corners) continue;
        columns.push_back(static_cast<int32_t>((z * side + y) * side + x));
      }
    }
  }
}

// R-MAT selects one quadrant for each bit of an edge's indices. The bits of a row index therefore
// determine the row's expected edge count, and each determines the probability that the same bit
// of a column index is 1.
class RmatSampler {
 public:
  RmatSampler(const Rmat& rmat, uint64_t seed) : scale_(rmat.scale), seed_(seed) {
    for (int one_bits = 0; one_bits <= scale_; ++one_bits) {
      auto edges = static_cast<double>(rmat.edge_factor << scale_);
      for (int bit = 0; bit < scale_; ++bit) edges *= bit < one_bits ? kC + kD : kA + kB;
      expected_edges_[one_bits] = static_cast<int64_t>(edges * kFixedPointOne);
    }
  }

  int64_t CountEdges(int64_t row) const {
    Random random(seed_, row);
    return SampleEdgeCount(row, random);
  }

  void SampleRow(int64_t row, Columns& columns) const {
    Random random(seed_, row);
    columns.resize(SampleEdgeCount(row, random));
    for (int32_t& column : columns) column = SampleColumn(row, random);
    SortAndDeduplicate(columns);
  }

 private:
  // The probabilities of the top-left, top-right, bottom-left and bottom-right quadrants.
  static constexpr double kA = 0.57, kB = 0.19, kC = 0.19, kD = 0.05;

  // Probabilities use fixed point, so that fused multiply-add on some platforms cannot change them.
  static constexpr int kFractionBits = 16;
  static constexpr int64_t kFixedPointOne = int64_t{1} << kFractionBits;
  static constexpr std::array kRightHalfProbabilities = {
      static_cast<uint64_t>(kB / (kA + kB) * kFixedPointOne),
      static_cast<uint64_t>(kD / (kC + kD) * kFixedPointOne)};

  int64_t SampleEdgeCount(int64_t row, Random& random) const {
    return (expected_edges_[std::popcount(static_cast<uint64_t>(row))] +
            random.NextBelow(kFixedPointOne)) /
           kFixedPointOne;
  }

  int32_t SampleColumn(int64_t row, Random& random) const {
    int32_t column = 0;
    uint64_t random_bits = 0;
    for (int bit = 0; bit < scale_; ++bit, random_bits >>= kFractionBits) {
      if (bit % (64 / kFractionBits) == 0) random_bits = random.Next();
      column |= static_cast<int32_t>(random_bits % kFixedPointOne <
                                     kRightHalfProbabilities[(row >> bit) & 1])
                << bit;
    }
    return column;
  }

  int scale_;
  uint64_t seed_;
  std::array<int64_t, kMaxRmatScale + 1> expected_edges_{};  // Indexed by popcount(row).
};

// The noise in an attention score lies in [0, kNoiseRange), and the other terms are scaled to it.
constexpr int64_t kNoiseRange = 1 << 16;

// Returns the term that each key adds to the score of every query: the maximum for the first few
// keys (attention sinks), and a heavy-tailed random value for the others.
std::vector<int64_t> SampleKeyBiases(int64_t key_count, uint64_t seed) {
  constexpr int64_t kSinkKeyCount = 4;
  std::vector<int64_t> biases(key_count);
  Random random(seed, kKeyStream);
  for (int64_t key = 0; key < key_count; ++key) {
    biases[key] =
        key < kSinkKeyCount ? 2 * kNoiseRange : 2 * kNoiseRange / (1 + random.NextBelow(64));
  }
  return biases;
}

}  // namespace

absl::StatusOr<CsrMatrix> Generate(const Stencil& stencil, const GeneratorOptions& options) {
  RETURN_IF_ERROR(CheckRange("dimensions", stencil.dimensions, 2, 3));
  const bool is_3d = stencil.dimensions == 3;
  RETURN_IF_ERROR(CheckRange("side", stencil.side, 1, is_3d ? kMaxSide3d : kMaxSide2d));
  const int64_t rows = stencil.side * stencil.side * (is_3d ? stencil.side : 1);
  const int box_point_count = is_3d ? 27 : 9;
  const int point_count = stencil.corners ? box_point_count : 2 * stencil.dimensions + 1;
  CsrArrays arrays =
      BuildPattern({rows, rows, rows * point_count, options.type},
                   [&](int64_t row, Columns& columns) { AppendStencilRow(stencil, row, columns); });
  const auto fill_row = [&]<typename T>(int64_t row, const int32_t* columns, std::span<T> values) {
    for (T& value : values) {
      const int coefficient = *columns++ == row ? point_count - 1 : -1;
      value = T(std::is_same_v<T, Boolean> ? 1 : coefficient);
    }
  };
  return FillValues(std::move(arrays), fill_row);
}

absl::StatusOr<CsrMatrix> Generate(const Rmat& rmat, const GeneratorOptions& options) {
  RETURN_IF_ERROR(CheckRange("scale", rmat.scale, 0, kMaxRmatScale));
  RETURN_IF_ERROR(CheckRange("edge_factor", rmat.edge_factor, 0, 1 << 16));
  const int64_t vertices = int64_t{1} << rmat.scale;
  RETURN_IF_ERROR(CheckRange("first_row", rmat.first_row, 0, vertices - 1));
  RETURN_IF_ERROR(CheckRange("rows", rmat.rows, 0, vertices - rmat.first_row));
  Shape max_shape{rmat.rows == 0 ? vertices - rmat.first_row : rmat.rows, vertices, 0,
                  options.type};
  const RmatSampler sampler(rmat, options.seed);
  for (int64_t row = 0; row < max_shape.rows; ++row) {
    max_shape.nnz += sampler.CountEdges(rmat.first_row + row);
  }
  const auto pattern = [&](int64_t row, Columns& columns) {
    sampler.SampleRow(rmat.first_row + row, columns);
  };
  return FillRandomValues(BuildPattern(max_shape, pattern), options.seed, rmat.first_row);
}

absl::StatusOr<CsrMatrix> Generate(const Uniform& uniform, const GeneratorOptions& options) {
  return Generate(DenseColumns{uniform.rows, uniform.cols, uniform.per_row, 0}, options);
}

absl::StatusOr<CsrMatrix> Generate(const Blocks& blocks, const GeneratorOptions& options) {
  RETURN_IF_ERROR(CheckSize(blocks.rows, blocks.cols));
  RETURN_IF_ERROR(CheckRange("block_size", blocks.block_size, 1, kMaxCols));
  const int64_t size = blocks.block_size;
  const int64_t block_column_count = (blocks.cols + size - 1) / size;
  RETURN_IF_ERROR(CheckRange("blocks_per_row", blocks.blocks_per_row, 0, block_column_count));
  Columns samples;
  const auto pattern = [&](int64_t row, Columns& columns) {
    if (row % size == 0) {
      samples.clear();
      SampleDistinct(blocks.blocks_per_row, block_column_count, Random(options.seed, row), samples);
    }
    for (const int32_t block_column : samples) {
      const int64_t end = std::min((block_column + 1) * size, blocks.cols);
      for (auto column = static_cast<int32_t>(block_column * size); column < end; ++column) {
        columns.push_back(column);
      }
    }
  };
  const int64_t nnz = blocks.rows * std::min(blocks.blocks_per_row * size, blocks.cols);
  return FillRandomValues(BuildPattern({blocks.rows, blocks.cols, nnz, options.type}, pattern),
                          options.seed);
}

absl::StatusOr<CsrMatrix> Generate(const TopKAttention& attention,
                                   const GeneratorOptions& options) {
  const int64_t rows = attention.rows;
  const int64_t cols = attention.cols;
  const int64_t k = attention.k;
  RETURN_IF_ERROR(CheckSize(rows, cols));
  RETURN_IF_ERROR(CheckRange("k", k, 0, cols));
  const std::vector<int64_t> biases = SampleKeyBiases(cols, options.seed);
  const int64_t window = k / 4 + 1;  // The distance at which the locality term is halved.
  std::vector<int64_t> scores(cols);
  const auto pattern = [&](int64_t row, Columns& keys) {
    Random random(options.seed, row);
    for (int64_t key = 0; key < cols; ++key) {
      const int64_t distance = std::abs(key - row * cols / rows);
      scores[key] =
          biases[key] + kNoiseRange * window / (window + distance) + random.NextBelow(kNoiseRange);
    }
    keys.resize(cols);
    std::iota(keys.begin(), keys.end(), 0);
    std::ranges::nth_element(keys, keys.begin() + k, {},
                             [&](int32_t key) { return std::pair(-scores[key], key); });
    keys.resize(k);
    std::ranges::sort(keys);
  };
  return FillRandomValues(BuildPattern({rows, cols, rows * k, options.type}, pattern),
                          options.seed);
}

absl::StatusOr<CsrMatrix> Generate(const DenseColumns& dense, const GeneratorOptions& options) {
  RETURN_IF_ERROR(CheckSize(dense.rows, dense.cols));
  RETURN_IF_ERROR(CheckRange("per_row", dense.per_row, 0, dense.cols));
  RETURN_IF_ERROR(CheckRange("dense_columns", dense.dense_columns, 0, dense.cols));
  const auto pattern = [&](int64_t row, Columns& columns) {
    SampleDistinct(dense.per_row, dense.cols, Random(options.seed, row), columns);
    for (int64_t i = 0; i < dense.dense_columns; ++i) {
      columns.push_back(static_cast<int32_t>(i * dense.cols / dense.dense_columns));
    }
    if (dense.dense_columns > 0) SortAndDeduplicate(columns);
  };
  const int64_t nnz = dense.rows * (dense.per_row + dense.dense_columns);
  return FillRandomValues(BuildPattern({dense.rows, dense.cols, nnz, options.type}, pattern),
                          options.seed);
}

}  // namespace sparsewire
