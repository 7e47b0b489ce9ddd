// Tests the example programs against results computed directly from their definitions.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <random>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tests/cli/shell.h"

namespace sparsewire::testing {
namespace {

class ExamplesTest : public ShellTest {
 protected:
  std::string RunExample(const std::string& name, const std::string& arguments = "") const {
    return RunAndGetOutput(absl::StrCat("example-", name, " ", server_.address(), " ", arguments));
  }

  ServerProcess server_;
};

TEST_F(ExamplesTest, ClientSnippetsOfTheManualRun) {
  EXPECT_TRUE(RunExample("manual").starts_with("3 entries by "));
}

TEST_F(ExamplesTest, TriangleCountMatchesBruteForce) {
  constexpr int kVertexCount = 60;
  constexpr int kEdgeCount = 700;  // Includes self-loops and duplicates, in either direction.
  std::mt19937 random(1);
  std::set<std::pair<int, int>> edges;
  std::string text =
      absl::StrFormat("%%%%MatrixMarket matrix coordinate pattern general\n%d %d %d\n",
                      kVertexCount, kVertexCount, kEdgeCount);
  for (int i = 0; i < kEdgeCount; ++i) {
    const int from = static_cast<int>(random() % kVertexCount);
    const int to = static_cast<int>(random() % kVertexCount);
    edges.insert(std::minmax(from, to));
    absl::StrAppend(&text, from + 1, " ", to + 1, "\n");
  }
  size_t triangles = 0;
  for (const auto& [i, j] : edges) {
    for (int k = j + 1; i < j && k < kVertexCount; ++k)
      triangles += edges.count({i, k}) * edges.count({j, k});
  }
  EXPECT_EQ(RunExample("triangles", directory_.Write("g.mtx", text)),
            absl::StrCat(triangles, " triangles\n"));
}

TEST_F(ExamplesTest, EnronTriangleCountMatchesThePublishedValue) {
  if (std::getenv("SPARSEWIRE_MATRICES") == nullptr)
    GTEST_SKIP() << "SPARSEWIRE_MATRICES is not set";
  EXPECT_EQ(RunExample("triangles", "\"$SPARSEWIRE_MATRICES/email-Enron.mtx.gz\""),
            "727044 triangles\n");
}

// In one dimension, pᵀ·[-1 2 -1]·p is [-1/2 1 -1/2] and pᵀ·p is [1/4 3/2 1/4]. The two-dimensional
// operators are Kronecker products of these.
TEST_F(ExamplesTest, MultigridMatchesTheClosedForm) {
  const std::vector<double> stiffness = {-0.5, 1, -0.5};
  const std::vector<double> mass = {0.25, 1.5, 0.25};
  std::string expected;
  for (const double shift : {0, 1, 4}) {
    absl::StrAppend(&expected, "shift ", shift, ", middle row:");
    for (int y = 0; y < 3; ++y) {
      for (int x = 0; x < 3; ++x) {
        absl::StrAppend(
            &expected, " ",
            stiffness[y] * mass[x] + mass[y] * stiffness[x] + shift * mass[y] * mass[x]);
      }
    }
    expected += "\n";
  }
  EXPECT_EQ(RunExample("multigrid"), expected);
}

using TrigramVector = std::map<std::string, double>;

// Returns the TF-IDF weights of the trigrams of `name`, with `names` as the corpus.
TrigramVector ComputeTfIdf(const std::string& name, const std::vector<std::string>& names) {
  TrigramVector vector;
  for (size_t i = 0; i < name.size(); ++i) {
    const std::string trigram = (" " + name + " ").substr(i, 3);
    const double document_frequency =
        static_cast<double>(std::ranges::count_if(names, [&](const std::string& other) {
          return absl::StrContains(" " + other + " ", trigram);
        }));
    if (document_frequency > 0)
      vector[trigram] +=
          1 + std::log(static_cast<double>(names.size() + 1) / (document_frequency + 1));
  }
  return vector;
}

double ComputeDotProduct(const TrigramVector& x, TrigramVector y) {
  double sum = 0;
  for (const auto& [trigram, weight] : x) sum += weight * y[trigram];
  return sum;
}

TEST_F(ExamplesTest, NameMatchingMatchesBruteForce) {
  std::vector<std::string> names;
  for (const char* first : {"north", "northern", "southern", "banana", "pacific", "atlas"}) {
    for (const char* second : {" rail inc", " railway ltd", " trading inc", " bank"}) {
      names.push_back(absl::StrCat(first, second));
    }
  }
  const std::vector<std::string> queries = {"nothern railway inc", "bananas trading inc"};
  directory_.Write("names", absl::StrJoin(names, "\n"));
  directory_.Write("one", queries[0] + "\r\n");
  directory_.Write("two", "zzz\n" + queries[1]);
  std::map<std::string, std::map<std::string, double>> scores_by_query;
  for (const auto line :
       absl::StrSplit(RunExample("name-matching", "names one two"), '\n', absl::SkipEmpty())) {
    const std::vector<std::string> cells = absl::StrSplit(line, '\t');
    scores_by_query[cells.at(0)][cells.at(1)] = std::stod(cells.at(2));
  }
  EXPECT_EQ(scores_by_query.size(), queries.size());
  for (const std::string& query : queries) {
    const auto& matches = scores_by_query[query];
    ASSERT_EQ(matches.size(), 10);
    double min_score = 1;
    for (const auto& [name, score] : matches) min_score = std::min(min_score, score);
    for (const std::string& name : names) {
      const TrigramVector x = ComputeTfIdf(query, names);
      const TrigramVector y = ComputeTfIdf(name, names);
      const double cosine =
          ComputeDotProduct(x, y) / std::sqrt(ComputeDotProduct(x, x) * ComputeDotProduct(y, y));
      if (matches.contains(name)) {
        EXPECT_NEAR(matches.at(name), cosine, 1e-5) << name;
      } else {
        EXPECT_LE(cosine, min_score + 1e-5) << name;
      }
    }
  }
}

}  // namespace
}  // namespace sparsewire::testing
