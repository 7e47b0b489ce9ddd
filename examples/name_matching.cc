// Finds the 10 names in a list that are most similar to each query, by the cosine similarity of
// their TF-IDF vectors. The list is stored on the server, which returns only the top matches.
#include <cstdio>
#include <exception>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "examples/inputs.h"
#include "sparsewire/client.h"

static std::vector<std::string> ReadLines(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) {
    lines.emplace_back(absl::StripAsciiWhitespace(line));
  }
  return lines;
}

int main(int argc, char** argv) try {
  if (argc < 4) {
    std::fputs("usage: example-name-matching HOST:PORT NAMES.txt QUERIES.txt...\n", stderr);
    return 2;
  }
  const auto client = sparsewire::Client::Connect(argv[1]).value();
  const std::vector<std::string> names = ReadLines(argv[2]);
  const sparsewire::examples::TfIdf tf_idf(names);

  // Uploaded once, and released when `stored_names` is destroyed.
  const auto stored_names = client.Store(tf_idf.Vectorize(names).Transposed().value()).value();
  for (int argument = 3; argument < argc; ++argument) {
    const std::vector<std::string> queries = ReadLines(argv[argument]);
    const auto matches =
        client.SpGEMM(tf_idf.Vectorize(queries), stored_names, {.top_k = 10}).value().matrix;

    for (int64_t row = 0; row < matches.rows(); ++row) {
      for (int64_t i = matches.row_offsets()[row]; i < matches.row_offsets()[row + 1]; ++i) {
        std::printf("%s\t%s\t%.6f\n", queries[row].c_str(), names[matches.columns()[i]].c_str(),
                    matches.values().as<float>()[i]);
      }
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
