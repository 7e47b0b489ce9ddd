// Implements statistics sampling. The terms strip, group, panel and run are defined in
// kernels/spgemm/kernel.h.
#include "core/spgemm/statistics.h"

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "core/dispatch/registry.h"

namespace sparsewire {
namespace {

using kernels::Csr;
using kernels::kStripRows;

// Limits on the entries that one sample reads: per row of A, in total from A, per row of B, and in
// total from B in each of the two passes over it.
constexpr int64_t kMaxEntriesPerARow = 64;
constexpr int64_t kMaxSampledAEntries = 256;
constexpr int64_t kMaxEntriesPerBRow = 64;
constexpr int64_t kMaxSampledBEntries = 384;

// The maximum number of strips in one sample.
constexpr int64_t kMaxSampledStrips = 7;

// A bitmap hash set. The error from its collisions is small compared to the sampling error.
class ApproximateSet {
 public:
  // Inserts `value`, and returns whether it was absent.
  bool Add(uint32_t value) {
    const size_t slot = (value + (value >> kBits) * 2531) % seen_.size();
    const bool is_new = !seen_[slot];
    seen_[slot] = true;
    return is_new;
  }

 private:
  static constexpr int kBits = 12;

  std::bitset<size_t{1} << kBits> seen_;
};

// Estimates the number of distinct values in a population from a sample.
class DistinctCounter {
 public:
  void Add(uint32_t value) {
    ++sample_size_;
    if (seen_once_.Add(value)) {
      ++distinct_;
    } else {
      repeated_ += seen_twice_.Add(value) ? 1 : 0;
    }
  }

  double sample_size() const { return sample_size_; }

  // Estimates the distinct count in a sample `factor` times as large. The fraction of values seen
  // exactly once gives the rate of new values. Returns the geometric mean of two growth models.
  double Extrapolate(double factor) const {
    const double singleton_fraction = 1 - static_cast<double>(repeated_) / distinct_;
    const double power_law_growth = std::pow(factor, singleton_fraction);
    const double saturating_growth = factor / (1 + (factor - 1) * (1 - singleton_fraction));
    return distinct_ * std::sqrt(power_law_growth * saturating_growth);
  }

 private:
  ApproximateSet seen_once_;
  ApproximateSet seen_twice_;
  int sample_size_ = 0;
  int distinct_ = 0;
  int repeated_ = 0;
};

int64_t GetRowLength(const Csr& matrix, int64_t row) {
  return matrix.offsets[row + 1] - matrix.offsets[row];
}

std::span<const uint32_t> GetRowColumns(const Csr& matrix, int64_t row) {
  return {matrix.columns + matrix.offsets[row], static_cast<size_t>(GetRowLength(matrix, row))};
}

std::span<const uint32_t> TakePrefix(std::span<const uint32_t> columns, size_t max_size) {
  return columns.first(std::min(columns.size(), max_size));
}

// Compares the length and four columns of `row` with those of the previous row.
bool LikelyRepeatsPreviousRow(const Csr& b, uint32_t row) {
  const int64_t length = GetRowLength(b, row);
  if (row == 0 || length == 0 || length != GetRowLength(b, row - 1)) return false;
  const uint32_t* columns = b.columns + b.offsets[row];
  const auto matches_at = [&](int64_t i) { return columns[i] == columns[i - length]; };
  return matches_at(0) && matches_at(length / 3) && matches_at(2 * length / 3) &&
         matches_at(length - 1);
}

// A sample of the column indices in the rows of B that a range of rows of A indexes.
class ColumnSample {
 public:
  // Samples evenly spaced entries in `rows` of A, which have `products` multiplications.
  ColumnSample(const kernels::SpGEMMArguments& args, kernels::RowRange rows, double products) {
    const int64_t first = args.a.offsets[rows.begin];
    const int64_t end = args.a.offsets[rows.end];
    const double max_columns =
        std::min(products, static_cast<double>((end - first) * kMaxEntriesPerBRow));
    const int64_t step = std::max(static_cast<int64_t>(max_columns) / kMaxSampledBEntries,
                                  (end - first) / kMaxSampledAEntries) +
                         1;
    for (int64_t entry = first; entry < end; entry += step)
      Add(GetRowColumns(args.b, args.a.columns[entry]));
  }

  bool empty() const { return columns_.sample_size() == 0; }
  double span() const { return max_column_ - min_column_ + 1; }
  double words_per_column() const { return words_.sample_size() / columns_.sample_size(); }
  double run_fraction() const { return run_entry_count_ / columns_.sample_size(); }

  // Estimate the distinct columns, and 32-column bitmap words, in `products` multiplications.
  double EstimateDistinctColumns(double products) const {
    return std::min(Extrapolate(columns_, products), span());
  }
  double EstimateDistinctWords(double products) const {
    return std::min(Extrapolate(words_, products), span() / 32 + 1);
  }

 private:
  void Add(std::span<const uint32_t> row) {
    if (row.empty()) return;
    min_column_ = std::min(min_column_, row.front());
    max_column_ = std::max(max_column_, row.back());
    total_row_length_ += static_cast<double>(row.size());
    if (row.size() <= kMaxEntriesPerBRow) return AddEntries(row);
    // Long rows often share their first columns, those of hubs, and differ in the others.
    AddEntries(row.first(kMaxEntriesPerBRow / 2));
    AddEntries(row.last(kMaxEntriesPerBRow / 2));
  }

  void AddEntries(std::span<const uint32_t> row) {
    for (size_t i = 0; i < row.size(); ++i) {
      columns_.Add(row[i]);
      if (i == 0 || row[i] / 32 != row[i - 1] / 32) words_.Add(row[i] / 32);
    }
    constexpr int64_t kRun = kernels::kRunLength;
    for (; std::ssize(row) >= kRun; row = row.subspan(kRun)) {
      run_entry_count_ += row[kRun - 1] - row[0] < kRun ? kRun : 0;
    }
  }

  // Assumes that the unread part of a long row is distributed like its two ends.
  double Extrapolate(const DistinctCounter& counter, double products) const {
    return counter.Extrapolate(std::max(products / total_row_length_, 1.0)) * total_row_length_ /
           columns_.sample_size();
  }

  DistinctCounter columns_;
  DistinctCounter words_;
  double total_row_length_ = 0;  // Includes the entries that were not read.
  double run_entry_count_ = 0;
  uint32_t min_column_ = ~0U;
  uint32_t max_column_ = 0;
};

// Measures how much the rows of one strip reuse rows of B, from a prefix of each row.
struct StripReuse {
  StripReuse(const kernels::SpGEMMArguments& args, kernels::RowRange strip) {
    ApproximateSet seen_b_rows;
    ApproximateSet seen_b_row_groups;
    for (int64_t row = strip.begin; row < strip.end; ++row) {
      uint32_t previous_k = ~0U;
      for (const uint32_t k : TakePrefix(GetRowColumns(args.a, row), kMaxEntriesPerARow)) {
        const int64_t length = GetRowLength(args.b, k);
        const bool is_consecutive = std::exchange(previous_k, k) + 1 == k;
        ++entries;
        products += length;
        if (!seen_b_rows.Add(k)) continue;
        panel_products += length;
        const bool is_near_seen_row =
            !seen_b_row_groups.Add(k / kernels::kGroupRows) || is_consecutive;
        if (is_near_seen_row && LikelyRepeatsPreviousRow(args.b, k)) continue;
        updates += length;
        ++groups;
      }
    }
  }

  int64_t entries = 0;
  int64_t products = 0;
  int64_t panel_products = 0;
  int64_t updates = 0;
  int64_t groups = 0;
};

using Strips = absl::InlinedVector<kernels::RowRange, kMaxSampledStrips>;

// Selects an odd number of strips, at evenly spaced quantiles of the multiplications in `rows`.
Strips SelectSampleStrips(const kernels::SpGEMMArguments& args, kernels::RowRange rows,
                          const kernels::Statistics& statistics) {
  const double max_strip_count =
      kMaxSampledAEntries * statistics.rows / (kStripRows * statistics.entries);
  const int64_t count =
      static_cast<int64_t>(std::min<double>(max_strip_count, kMaxSampledStrips)) | 1;
  Strips strips;
  int64_t strip = rows.begin / kStripRows;
  int64_t cumulative_products = args.strip_products[strip];
  for (int64_t i = 0; i < count; ++i) {
    const int64_t target_products =
        static_cast<int64_t>(statistics.products) / (2 * count) * (2 * i + 1);
    while (cumulative_products <= target_products)
      cumulative_products += args.strip_products[++strip];
    strips.push_back({strip * kStripRows, std::min((strip + 1) * kStripRows, args.a.rows)});
  }
  return strips;
}

void SampleStripReuse(const kernels::SpGEMMArguments& args, const Strips& sampled,
                      kernels::Statistics& statistics) {
  double strips = 0;
  double products = 0;
  double updates = 0;
  int64_t entries = 0;
  int64_t groups = 0;
  for (const kernels::RowRange rows : sampled) {
    const StripReuse strip(args, rows);
    entries += strip.entries;
    groups += strip.groups;
    if (strip.products == 0) continue;
    ++strips;
    products += static_cast<double>(strip.panel_products) / static_cast<double>(strip.products);
    updates += static_cast<double>(strip.updates) / static_cast<double>(strip.products);
  }
  if (strips == 0) return;
  statistics.panel_products = statistics.products * products / strips;
  statistics.panel_updates = std::max(statistics.products * updates / strips,
                                      statistics.panel_products / kernels::kGroupRows);
  statistics.panel_groups =
      statistics.entries * static_cast<double>(groups) / static_cast<double>(entries);
}

int64_t GetStripProducts(const kernels::SpGEMMArguments& args, kernels::RowRange strip) {
  return args.strip_products[strip.begin / kStripRows];
}

// Returns the row that contains the strip's median multiplication, and its multiplication count.
std::pair<int64_t, double> FindMedianRow(const kernels::SpGEMMArguments& args,
                                         kernels::RowRange strip) {
  std::array<int64_t, kStripRows> products{};
  GetKernelTable(Backend::kScalar).count_products(args, strip, 1, products.data());
  size_t row = 0;
  for (int64_t remaining = GetStripProducts(args, strip) / 2; remaining >= products[row];) {
    remaining -= products[row++];
  }
  return {strip.begin + row, products[row]};
}

void SampleColumns(const kernels::SpGEMMArguments& args, kernels::RowRange strip,
                   kernels::Statistics& statistics) {
  const auto strip_products = static_cast<double>(GetStripProducts(args, strip));
  const auto [row, row_products] = FindMedianRow(args, strip);
  statistics.row_products = row_products;
  const ColumnSample row_sample(args, {row, row + 1}, row_products);
  const ColumnSample strip_sample(args, strip, strip_products);
  if (row_sample.empty() || strip_sample.empty()) return;
  statistics.span = row_sample.span();
  statistics.outputs =
      statistics.products / row_products * row_sample.EstimateDistinctColumns(row_products);
  statistics.run_products = statistics.products * strip_sample.run_fraction();
  statistics.panel_words = statistics.panel_updates * strip_sample.words_per_column();
  const double strips = statistics.products / strip_products;
  const double outputs = strips * strip_sample.EstimateDistinctColumns(strip_products);
  // Limits the overlap between rows of C to twice that between rows of A, in case the strip is
  // atypical.
  statistics.strip_outputs =
      std::max(outputs, statistics.outputs * statistics.panel_products / statistics.products / 2);
  statistics.strip_words = strips * strip_sample.EstimateDistinctWords(strip_products) *
                           statistics.strip_outputs / outputs;
}

// Counts the products of shifted rows in a window of strips around `strip`, within `rows`.
void SampleShiftedRows(const kernels::SpGEMMArguments& args, kernels::RowRange rows,
                       kernels::RowRange strip, kernels::Statistics& statistics) {
  constexpr int64_t kMarginRows = 3 * kStripRows;
  const int64_t begin = std::max(strip.begin - kMarginRows, rows.begin / kStripRows * kStripRows);
  const int64_t end = std::min(strip.end + kMarginRows, args.a.rows);
  const int64_t products = std::reduce(args.strip_products + begin / kStripRows,
                                       args.strip_products + (end - 1) / kStripRows + 1);
  const int64_t shifted_products =
      GetKernelTable(Backend::kScalar).count_shifted_products(args, {begin, end});
  statistics.shifted_products =
      statistics.products * static_cast<double>(shifted_products) / static_cast<double>(products);
}

}  // namespace

kernels::Statistics MeasureStatistics(const kernels::SpGEMMArguments& args, kernels::RowRange rows,
                                      int64_t products) {
  const auto count_entries = [&](const Csr& matrix) {
    return static_cast<double>(matrix.offsets[rows.end] - matrix.offsets[rows.begin]);
  };
  // The defaults assume no reuse. The lower bounds of 1 keep ratios finite.
  const auto product_count = static_cast<double>(std::max<int64_t>(products, 1));
  kernels::Statistics statistics{
      .rows = static_cast<double>(std::max<int64_t>(rows.end - rows.begin, 1)),
      .entries = count_entries(args.a),
      .products = product_count,
      .row_products = 1,
      .span = static_cast<double>(args.b.cols + 1),
      .outputs = product_count,
      .panel_products = product_count,
      .panel_updates = product_count,
      .panel_groups = count_entries(args.a),
      .panel_words = product_count,
      .strip_outputs = product_count,
      .strip_words = product_count};
  if (args.mask.offsets != nullptr) {
    statistics.mask_entries = count_entries(args.mask);
    statistics.skipped_products =
        static_cast<double>(GetKernelTable(Backend::kScalar).count_skipped_products(args, rows));
    // Assumes that the mask indexes long columns of B as disproportionately as A indexes its long
    // rows.
    const double mean_column = static_cast<double>(args.b.nnz) / statistics.span;
    const double mean_row =
        static_cast<double>(args.b.nnz + 1) / static_cast<double>(args.b.rows + 1);
    statistics.inner_products = statistics.mask_entries * mean_column *
                                std::max(1.0, product_count / (statistics.entries + 1) / mean_row);
  }
  if (products == 0) return statistics;

  const Strips strips = SelectSampleStrips(args, rows, statistics);
  SampleStripReuse(args, strips, statistics);
  SampleColumns(args, strips[strips.size() / 2], statistics);
  SampleShiftedRows(args, rows, strips[strips.size() / 2], statistics);
  return statistics;
}

}  // namespace sparsewire
