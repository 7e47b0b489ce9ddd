// Lists the tuning cases, and generates their operands.
#include "core/tuning/cases.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "core/base/random.h"

namespace sparsewire {
namespace {

using Graph = GraphPattern;
using Mesh = MeshPattern;

constexpr TuningCase kTuningCases[] = {
    // Uniformly random columns, from narrow to wider than any cache.
    {Graph{2500, 4}, 0, 12},
    {Graph{1500, 12}, 0},
    {Graph{3000, 40}, 0, 4},
    {Graph{300, 150}, 0, 20},
    {Graph{.cols = 6000, .mean_row_length = 40, .a_row_length = 3}, 0, 16},
    {Graph{.cols = 6000, .mean_row_length = 3, .a_row_length = 40}, 0, 2},
    {Graph{12000, 8}, 0},
    {Graph{20000, 24}},
    {Graph{.cols = 30000, .mean_row_length = 80, .b_rows = 1500}},
    {Graph{40000, 3}, 0},
    {Graph{.cols = 200000, .mean_row_length = 5, .b_rows = 20000}, 0},
    {Graph{.cols = 120000, .mean_row_length = 16, .b_rows = 8000}},
    {Graph{.cols = 150000, .mean_row_length = 150, .a_row_length = 24, .b_rows = 1000}},
    {Graph{.cols = 1 << 19, .mean_row_length = 12, .a_row_length = 6, .b_rows = 10000}, 0},
    {Graph{.cols = 1 << 19, .mean_row_length = 800, .a_row_length = 30, .b_rows = 200}},
    {Graph{.cols = 300000, .mean_row_length = 500, .skew = 2, .a_row_length = 16, .b_rows = 150}},
    // Power-law graphs: rows of hubs, of typical vertices, and of both.
    {Graph{3000, 4, 2, 0, 0, true}, 0, kMaskIsA},
    {Graph{8000, 12, 2}, 1},
    {Graph{8000, 12, 3}, 20, kMaskIsA},
    {Graph{5000, 30, 2, 0, 0, true}, 30},
    {Graph{20000, 8, 2, 0, 0, true}},
    {Graph{25000, 8, 2, 50, 30, true}},
    {Graph{35000, 10, 3}, 1},
    {Graph{35000, 10, 2}, 3},
    {Graph{35000, 10, 3}, 40},
    {Graph{50000, 3, 2, 0, 0, true}, 0},
    {Graph{70000, 12, 2, 30, 200, true}},
    // Circuits and optimization: bands, with or without hubs and runs.
    {Graph{20000, 3, 1, 100, 12}, 0},
    {Graph{10000, 5, 1, 100, 200}, 0, kMaskIsA},
    {Graph{10000, 8, 1, 100, 30}},
    {Graph{12000, 14, 1, 100, 600}},
    {Graph{12000, 14, 1, 90, 60}},
    {Graph{4000, 40, 1, 100, 120}, 30, kMaskIsA},
    {Graph{18000, 6, 5, 70, 20}},
    {Graph{18000, 8, 9, 50, 20}, 5},
    {Graph{30000, 20, 7, 20, 20}},
    {Graph{12000, 4, 3, 85, 50, true}, 0},
    {Graph{2000, 30, 3, 30, 100}, 10},
    {Graph{.cols = 8000, .mean_row_length = 4, .run_length = 4, .a_row_length = 4}},
    {Graph{.cols = 2000, .mean_row_length = 12, .skew = 2, .run_length = 3, .a_row_length = 30}},
    {Graph{.cols = 8000, .mean_row_length = 5, .run_length = 24, .a_row_length = 5, .b_rows = 500}},
    {Graph{
        .cols = 16000, .mean_row_length = 4, .run_length = 90, .a_row_length = 4, .b_rows = 300}},
    {Graph{.cols = 500, .mean_row_length = 6, .run_length = 100, .a_row_length = 100}},
    {Graph{.cols = 900, .mean_row_length = 3, .run_length = 40, .a_row_length = 60, .b_rows = 400}},
    // Stencils.
    {Mesh{110, 2, false}, 0},
    {Mesh{26, 3, false}},
    {Mesh{24, 3}},
    // Road networks and unstructured meshes, with good and bad numberings.
    {Mesh{200, 2, false, 40}, 0},
    {Mesh{200, 2, false, 55, 100, 300}, 0},
    {Mesh{120, 2, true, 70}, 0, kMaskIsA},
    {Mesh{200, 2, true, 75, 100, 60}},
    {Mesh{200, 2, true, 70, 10, 40000}},
    {Mesh{22, 3, true, 45}},
    {Mesh{36, 3, true, 45, 100, 100}},
    {Mesh{36, 3, true, 50, 8, 40000}},
    {Mesh{28, 3, true, 50, 100, 20000}},
    {Mesh{20, 3, true, 80, 30, 1000}},
    // Finite elements with several unknowns for each node, and full or uneven blocks.
    {Mesh{60, 2, true, 75, 100, 50, 2}},
    {Mesh{50, 2, true, 100, 0, 0, 3, 70}},
    {Mesh{14, 3, true, 55, 100, 2000, 3}},
    {Mesh{12, 3, true, 100, 0, 0, 3}, 30, kMaskIsA},
    {Mesh{12, 3, true, 85, 0, 0, 3, 85}},
    {Mesh{45, 2, true, 100, 20, 300, 6}},
    {Mesh{20, 2, true, 100, 0, 0, 6, 55}},
    {Mesh{8, 3, true, 60, 30, 100, 6, 60}},
    {Mesh{10, 2, false, 60, 100, 100, 32}},
    // The cores of power-law graphs, whose long rows accumulate many products in each entry.
    {Graph{4000, 30, 3}, 0},
    {Graph{6000, 16, 3}, 2},
    {Graph{.cols = 9000, .mean_row_length = 50, .skew = 2, .a_row_length = 160, .b_rows = 1500}},
    {Graph{7000, 70, 4, 0, 0, true, 1, 150, 2000}},
    {Graph{16000, 12, 4}, 0},
    {Graph{.cols = 24000, .mean_row_length = 60, .skew = 5, .a_row_length = 120, .b_rows = 3000}},
    {Graph{45000, 8, 5}, 0},
    {Graph{.cols = 14000, .mean_row_length = 90, .skew = 3, .a_row_length = 50, .b_rows = 800}},
    // Wide meshes in which a few neighbors have distant indices.
    {Mesh{40, 3, true, 45, 3, 64000}},
    {Mesh{44, 3, true, 55, 15, 85000}},
    {Mesh{30, 3, true, 65, 5, 27000}},
    {Mesh{260, 2, true, 90, 4, 67000}},
};

using ColumnIndices = std::vector<int32_t>;

class GraphSampler {
 public:
  explicit GraphSampler(const GraphPattern& graph) : graph_(graph) {}

  int64_t rows() const { return graph_.b_rows; }
  int64_t cols() const { return graph_.cols; }

  // Appends the columns of `row` in any order, and possibly with duplicates.
  void AppendRow(int64_t row, bool is_in_a, ColumnIndices& columns) const {
    const bool has_own_length = is_in_a && graph_.a_row_length > 0;
    const int64_t width = is_in_a ? rows() : cols();
    const int64_t run_length = is_in_a ? 1 : graph_.run_length;
    const auto mean_length =
        static_cast<double>(has_own_length ? graph_.a_row_length : graph_.mean_row_length);
    Random random(cols(), 2 * row + (has_own_length ? 1 : 0));
    const double local_fraction = graph_.local_percent / 100.0;
    const int64_t diagonal = std::max<int64_t>(width - graph_.band_width, 0) * row / rows();
    for (int64_t i = SampleCount(mean_length * local_fraction, random); i > 0; --i) {
      columns.push_back(static_cast<int32_t>(diagonal + random.NextBelow(graph_.band_width)));
    }
    const double mean_count = mean_length * (1 - local_fraction) * GetRelativeDegree(row);
    for (int64_t i = SampleCount(mean_count, random); i > 0; --i) {
      const int64_t first = SampleColumn(width, random) / run_length * run_length;
      for (int64_t column = first; column < std::min(first + run_length, width); ++column) {
        columns.push_back(static_cast<int32_t>(column));
      }
    }
  }

 private:
  // Returns an integer from 0.4 to 1.6 times `mean`, rounded at random.
  static int64_t SampleCount(double mean, Random& random) {
    const auto scaled_mean = static_cast<int64_t>(mean * 100);
    return (scaled_mean * (40 + random.NextBelow(121)) + random.NextBelow(10000)) / 10000;
  }

  // An involution of [0, width): transposes the indices as a square matrix.
  int64_t ShuffleIndex(int64_t index, int64_t width) const {
    if (!graph_.shuffled) return index;
    const auto side = static_cast<int64_t>(std::sqrt(width));
    return index < side * side ? index % side * side + index / side : index;
  }

  // The density of SampleColumn() at `row`, so that in-degrees and out-degrees correspond.
  double GetRelativeDegree(int64_t row) const {
    if (graph_.skew == 1) return 1;
    constexpr double kHubCount = 8;  // The degree levels off over this many indices.
    const double position =
        (static_cast<double>(ShuffleIndex(row, rows())) + kHubCount) / static_cast<double>(rows());
    return std::pow(position, 1.0 / graph_.skew - 1) / graph_.skew;
  }

  int64_t SampleColumn(int64_t width, Random& random) const {
    const uint64_t fraction = random.Next() >> 40;  // Fixed point, with 24 bits.
    uint64_t power = fraction;
    for (int i = 1; i < graph_.skew; ++i) power = power * fraction >> 24;
    return ShuffleIndex(static_cast<int64_t>(power * width >> 24), width);
  }

  GraphPattern graph_;
};

class MeshSampler {
 public:
  explicit MeshSampler(const MeshPattern& mesh)
      : mesh_(mesh),
        depth_(mesh.dimensions == 3 ? mesh.side : 1),
        point_of_node_(mesh.side * mesh.side * depth_),
        node_of_point_(point_of_node_.size()) {
    const int64_t count = std::ssize(point_of_node_);
    std::iota(point_of_node_.begin(), point_of_node_.end(), 0);
    Random random(count, count);
    for (int64_t node = 0; node < count; ++node) {
      if (random.NextBelow(100) < mesh.swap_percent) {
        const int64_t distance = random.NextBelow(std::min(mesh.swap_distance, count - node));
        std::swap(point_of_node_[node], point_of_node_[node + distance]);
      }
      node_of_point_[point_of_node_[node]] = static_cast<int32_t>(node);
    }
  }

  int64_t rows() const { return std::ssize(point_of_node_) * mesh_.node_size; }
  int64_t cols() const { return rows(); }

  void AppendRow(int64_t row, bool /*is_in_a*/, ColumnIndices& columns) const {
    const int64_t side = mesh_.side;
    const int64_t point = point_of_node_[row / mesh_.node_size];
    const std::array position = {point % side, point / side % side, point / side / side};
    const auto get_min = [&](int axis) { return position[axis] > 0 ? -1 : 0; };
    const auto get_max = [&](int axis, int64_t size) { return position[axis] + 1 < size ? 1 : 0; };
    Random fill_random(1, row / 2);
    for (int z = get_min(2); z <= get_max(2, depth_); ++z) {
      for (int y = get_min(1); y <= get_max(1, side); ++y) {
        for (int x = get_min(0); x <= get_max(0, side); ++x) {
          if (!mesh_.corners && std::abs(x) + std::abs(y) + std::abs(z) > 1) continue;
          const int64_t neighbor = point + (z * side + y) * side + x;
          if (!AreCoupled(point, neighbor)) continue;
          for (int64_t i = 0; i < mesh_.node_size; ++i) {
            if (fill_random.NextBelow(100) >= mesh_.fill_percent) continue;
            columns.push_back(static_cast<int32_t>(node_of_point_[neighbor] * mesh_.node_size + i));
          }
        }
      }
    }
  }

 private:
  bool AreCoupled(int64_t point, int64_t neighbor) const {
    const auto [low, high] = std::minmax(point, neighbor);
    return low == high || Random(low, high).NextBelow(100) < mesh_.edge_percent;
  }

  MeshPattern mesh_;
  int64_t depth_;
  ColumnIndices point_of_node_;
  ColumnIndices node_of_point_;
};

GraphSampler MakeSampler(const GraphPattern& graph) { return GraphSampler(graph); }
MeshSampler MakeSampler(const MeshPattern& mesh) { return MeshSampler(mesh); }

// Collects the rows of a matrix in any order.
class RowCollector {
 public:
  RowCollector(int64_t row_count, int64_t cols) : cols_(cols), extents_(row_count) {}

  // Returns the columns of `row`, which are valid until the next call. If it is new,
  // `append_row(columns)` generates them.
  std::span<const int32_t> GetOrAddRow(int64_t row, const auto& append_row) {
    Extent& extent = extents_[row];
    if (extent.first < 0) {
      extent.first = static_cast<int32_t>(columns_.size());
      append_row(columns_);
      const auto first = columns_.begin() + extent.first;
      if (!std::is_sorted(first, columns_.end())) std::sort(first, columns_.end());
      columns_.erase(std::unique(first, columns_.end()), columns_.end());
      extent.length = static_cast<int32_t>(columns_.size()) - extent.first;
    }
    return std::span(columns_).subspan(extent.first, extent.length);
  }

  // Returns the first `row_count` rows.
  CsrMatrix BuildMatrix(int64_t row_count) const {
    CsrArrays arrays({row_count, cols_, std::ssize(columns_), ValueType::kF64});
    int64_t nnz = arrays.row_offsets[0] = 0;
    for (int64_t row = 0; row < row_count; ++row) {
      const auto [first, length] = extents_[row];
      for (int64_t i = 0; i < length; ++i) arrays.columns[nnz++] = columns_[first + i];
      arrays.row_offsets[row + 1] = nnz;
    }
    double value = 1;
    for (double& element : arrays.values.mutable_view().as<double>()) {
      element = ++value;
    }
    return CsrMatrix::AdoptCanonical(std::move(arrays));
  }

 private:
  struct Extent {
    int32_t first = -1;
    int32_t length = 0;
  };

  int64_t cols_;
  std::vector<Extent> extents_;
  ColumnIndices columns_;
};

CsrMatrix GenerateMask(int64_t rows, int64_t cols, int64_t mean_row_length) {
  const GraphSampler sampler({.cols = cols, .mean_row_length = mean_row_length, .b_rows = rows});
  RowCollector mask(rows, cols);
  for (int64_t row = 0; row < rows; ++row) {
    mask.GetOrAddRow(row, [&](ColumnIndices& columns) { sampler.AppendRow(row, false, columns); });
  }
  return mask.BuildMatrix(rows);
}

Operands SampleOperands(const auto& sampler, const TuningCase& tuning_case, int64_t product_count) {
  const int64_t first_row = sampler.rows() * tuning_case.first_row_percent / 100;
  RowCollector a(sampler.rows() - first_row, sampler.rows());
  RowCollector b(sampler.rows(), sampler.cols());
  int64_t row = first_row;
  for (; row < sampler.rows() && product_count > 0; ++row) {
    const auto append_a_row = [&](ColumnIndices& columns) {
      sampler.AppendRow(row, true, columns);
    };
    for (const int32_t k : a.GetOrAddRow(row - first_row, append_a_row)) {
      const auto append_b_row = [&](ColumnIndices& columns) {
        sampler.AppendRow(k, false, columns);
      };
      product_count -= std::ssize(b.GetOrAddRow(k, append_b_row));
    }
  }
  Operands operands{a.BuildMatrix(row - first_row), b.BuildMatrix(sampler.rows())};
  if (tuning_case.mask_row_length == kMaskIsA) operands.mask = operands.a;
  if (tuning_case.mask_row_length > 0) {
    operands.mask = GenerateMask(operands.a.rows(), sampler.cols(), tuning_case.mask_row_length);
  }
  return operands;
}

}  // namespace

std::span<const TuningCase> GetTuningCases() { return kTuningCases; }

Operands GenerateOperands(const TuningCase& tuning_case, int64_t product_count) {
  return std::visit(
      [&](const auto& pattern) {
        return SampleOperands(MakeSampler(pattern), tuning_case, product_count);
      },
      tuning_case.pattern);
}

}  // namespace sparsewire
