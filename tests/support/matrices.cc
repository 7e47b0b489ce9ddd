// Builds test matrices from lists of entries.
#include "tests/support/matrices.h"

#include <algorithm>
#include <set>

namespace sparsewire {

CsrMatrix MakeSparse(int64_t cols, const std::vector<Entries>& rows, ValueType type) {
  std::vector<int64_t> offsets = {0};
  std::vector<int32_t> columns;
  std::vector<double> values;
  for (const Entries& row : rows) {
    for (const auto& [column, value] : row) {
      columns.push_back(column);
      values.push_back(value);
    }
    offsets.push_back(std::ssize(columns));
  }
  return GetValueOrThrow(
      GetValueOrThrow(CsrMatrix::Copy({std::ssize(rows), cols, offsets, columns, values}))
          .As(type));
}

CsrMatrix MakeDense(const std::vector<std::vector<double>>& rows, ValueType type) {
  std::vector<Entries> entries;
  for (const std::vector<double>& row : rows) {
    Entries& stored = entries.emplace_back();
    for (const double value : row) stored.emplace_back(stored.size(), value);
  }
  return MakeSparse(std::ssize(rows[0]), entries, type);
}

CsrMatrix MakeIdentity(int32_t size) {
  std::vector<Entries> rows(size);
  for (int32_t i = 0; i < size; ++i) rows[i] = {{i, 1}};
  return MakeSparse(size, rows);
}

CsrMatrix MakeMixedRows(std::mt19937& random, int32_t rows, int32_t cols, int32_t max_row_length,
                        ValueType type) {
  const auto draw_below = [&](int32_t limit) { return static_cast<int32_t>(random() % limit); };
  std::vector<Entries> entries(rows);
  std::set<int32_t> columns;
  for (Entries& row : entries) {
    const int32_t kind = draw_below(8);
    if (kind >= 3) columns.clear();
    if (kind == 4 || kind == 5) {
      const int32_t count =
          draw_below(kind == 4 ? max_row_length : std::min(max_row_length, 5)) + 1;
      for (int32_t i = 0; i < count; ++i) columns.insert(draw_below(cols));
    } else if (kind >= 6) {
      const int32_t first = kind == 6 ? draw_below(cols) : 0;
      const int32_t count = std::min(draw_below(max_row_length) + 1, cols - first);
      for (int32_t i = 0; i < count; ++i) columns.insert(first + i);
      columns.insert(cols - 1);
    }
    for (const int32_t column : columns) row.emplace_back(column, draw_below(7) - 3);
  }
  return MakeSparse(cols, entries, type);
}

}  // namespace sparsewire
