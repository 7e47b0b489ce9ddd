// Tests reading and writing SciPy's .npz format.
#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sparsewire/generate.h"
#include "sparsewire/matrix_market.h"
#include "tests/formats/zip_file.h"
#include "tests/support/status_matchers.h"
#include "tests/support/temporary_directory.h"

namespace sparsewire::testing {
namespace {

using Arrays = std::map<std::string, std::string>;  // The content of NAME.npy, by name.

// Returns a .npy file of version 1.0. `shape` is the inside of a tuple; by default, the length.
template <typename T>
std::string MakeNpy(const char* dtype, const std::vector<T>& elements, const char* shape = nullptr,
                    const char* fortran_order = "False") {
  const std::string header =
      absl::StrCat("{'descr': '", dtype, "', 'fortran_order': ", fortran_order, ", 'shape': (",
                   shape != nullptr ? shape : absl::StrCat(elements.size(), ","), "), }\n");
  return std::string("\x93NUMPY\1") + '\0' + static_cast<char>(header.size()) + '\0' + header +
         std::string(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T));
}

std::string MakeIndices(const std::vector<int32_t>& indices) { return MakeNpy("<i4", indices); }

std::string MakeFormat(const std::string& name) {
  return MakeNpy<char>("|S3", {name.begin(), name.end()}, "");
}

// Returns the arrays of the 2×4 CSR matrix kExpectedEntries, except for those in `overrides`.
Arrays MakeArrays(Arrays overrides) {
  overrides.insert({{"format", MakeFormat("csr")},
                    {"shape", MakeNpy<int64_t>("<i8", {2, 4})},
                    {"indptr", MakeIndices({0, 2, 3})},
                    {"indices", MakeIndices({1, 0, 2})},
                    {"data", MakeNpy<double>("<f8", {2, 1, 3})}});
  return overrides;
}

constexpr char kExpectedEntries[] = "2 4 3\n1 1 1\n1 2 2\n2 3 3\n";

class NpzTest : public ::testing::Test {
 protected:
  absl::StatusOr<CsrMatrix> ReadArrays(const Arrays& overrides, ValueType type = ValueType::kF64) {
    ZipMembers members;
    for (const auto& [name, content] : MakeArrays(overrides)) {
      members.emplace_back(name + ".npy", content);
    }
    WriteZipFile(path_, members);
    return ReadMatrixFile(path_, type);
  }

  // Returns the matrix as Matrix Market text without the banner.
  std::string ReadEntries(const Arrays& overrides) {
    const std::string text = FormatMatrixMarket(ReadArrays(overrides).value());
    return text.substr(text.find('\n') + 1);
  }

  const TemporaryDirectory directory_;
  const std::string path_ = directory_ / "a.npz";
};

TEST_F(NpzTest, RoundTripIsBitwiseExact) {
  using enum ValueType;
  for (const ValueType type : {kF32, kF64, kI8, kI32, kPattern, kI64, kC64, kC128, kBool}) {
    for (const int64_t row_count : {0, 300}) {
      const CsrMatrix matrix = Generate(Uniform{row_count, 500, 7}, {type}).value();
      ASSERT_TRUE(WriteMatrixFile(matrix, path_).ok());
      EXPECT_TRUE(ReadFile(path_).starts_with("PK"));
      EXPECT_TRUE(IsBitwiseEqual(ReadMatrixFile(path_, type).value(), matrix)) << Name(type);
      EXPECT_EQ(ReadMatrixFile(path_, std::nullopt).value().type() == kF64,
                type == kF32 || type == kF64);
    }
  }
}

TEST_F(NpzTest, ReadsEverySparseFormat) {
  EXPECT_EQ(ReadEntries({}), kExpectedEntries);
  EXPECT_EQ(ReadEntries({{"format", MakeFormat("csc")},
                         {"indptr", MakeIndices({0, 1, 2, 3, 3})},
                         {"indices", MakeIndices({0, 0, 1})},
                         {"data", MakeNpy<float>("<f4", {1, 2, 3})}}),
            kExpectedEntries);
  EXPECT_EQ(ReadEntries({{"format", MakeFormat("coo")},
                         {"row", MakeIndices({0, 0, 1})},
                         {"col", MakeIndices({1, 0, 2})}}),
            kExpectedEntries);
  EXPECT_EQ(ReadEntries({{"format", MakeNpy<int32_t>("<U3", {'c', 'o', 'o'}, "")},
                         {"coords", MakeNpy<int64_t>("<i8", {0, 0, 1, 1, 0, 2}, "2, 3")}}),
            kExpectedEntries);
  // Each 9 is outside the matrix.
  EXPECT_EQ(ReadEntries({{"format", MakeFormat("dia")},
                         {"offsets", MakeIndices({0, 1})},
                         {"data", MakeNpy<double>("<f8", {1, 0, 9, 9, 2, 3}, "2, 3")}}),
            kExpectedEntries);
  EXPECT_EQ(ReadEntries({{"format", MakeFormat("bsr")},
                         {"indptr", MakeIndices({0, 1})},
                         {"indices", MakeIndices({1})},
                         {"data", MakeNpy<double>("<f8", {1, 0, 2, 3}, "1, 2, 2", "True")}}),
            "2 4 4\n1 3 1\n1 4 2\n2 3 0\n2 4 3\n");
}

TEST_F(NpzTest, ReadsEveryRealDtype) {
  for (const std::string& data : {
           MakeNpy<int8_t>("|i1", {2, 1, 3}),
           MakeNpy<uint16_t>("<u2", {2, 1, 3}),
           MakeNpy<int16_t>(">i2", {0x200, 0x100, 0x300}),
           MakeNpy<uint64_t>("<u8", {2, 1, 3}),
           MakeNpy<uint16_t>("<f2", {0x4000, 0x3c00, 0x4200}),
           MakeNpy<long double>("<f16", {2, 1, 3}),
       }) {
    EXPECT_EQ(ReadEntries({{"data", data}}), kExpectedEntries) << data;
  }
  // Duplicate booleans are combined with logical or.
  EXPECT_EQ(
      ReadEntries({{"indices", MakeIndices({1, 1, 2})}, {"data", MakeNpy<char>("|b1", {1, 1, 0})}}),
      "2 4 2\n1 2 1\n2 3 0\n");
}

TEST_F(NpzTest, ErrorsNameTheArrayAndTheCause) {
  struct Case {
    Arrays overrides;
    std::string error;
    ValueType type = ValueType::kF64;
  };
  for (const auto& [overrides, error, type] : std::vector<Case>{
           {{{"format", MakeFormat("lil")}}, "unknown sparse format \"lil\""},
           {{{"format", MakeFormat("coo")}}, "has no row.npy"},
           {{{"format", MakeFormat("bsr")}}, "data has 1 dimensions; expected 3"},
           {{{"shape", MakeIndices({4})}}, "has 1 dimensions; reshape"},
           {{{"shape", MakeIndices({1 << 29, 4})}}, "536870912 rows"},
           {{{"indptr", MakeIndices({0, 3})}}, "indptr has length 2; expected 3"},
           {{{"indptr", MakeIndices({0, 3, 2})}}, "indptr decreases at element 2"},
           {{{"indptr", MakeIndices({0, 2, 4})}}, "indptr: element 2 is 4"},
           {{{"indices", MakeIndices({0, 1})}}, "indices has length 2"},
           {{{"indices", MakeNpy<int64_t>("<i8", {0, 1, 1LL << 32})}}, "element 2 is 4294967296"},
           {{{"data", "text"}}, "data: the member is not in NumPy's .npy format"},
           {{{"data", MakeNpy<double>("<f8", {1}, "4611686018427387905,")}}, "8 bytes follow"},
           {{{"data", MakeNpy<double>("<c8", {1, 2, 3})}}, "complex"},
           {{{"data", MakeNpy<double>("|O", {1, 2, 3})}}, "unsupported dtype \"|O\""},
           {{{"data", MakeNpy<int64_t>("<i8", {1, 2, (1LL << 53) + 1})}},
            "f64 cannot exactly represent the value 9007199254740993 at row 1, column 2"},
           {{{"data", MakeNpy<uint64_t>("<u8", {1, 2, UINT64_MAX})}}, "cannot exactly represent"},
           {{{"data", MakeNpy<double>("<f8", {1, 2, 1e300})}}, "f32 cannot", ValueType::kF32},
           {{{"data", MakeNpy<double>("<f8", {1, 2, 0.5})}}, "i8 cannot", ValueType::kI8},
           {{{"data", MakeNpy<uint8_t>("|u1", {1, 2, 200})}}, "i8 cannot", ValueType::kI8},
       }) {
    EXPECT_TRUE(
        HasStatus(ReadArrays(overrides, type), absl::StatusCode::kInvalidArgument, path_, error));
  }
}

TEST_F(NpzTest, FailedWritesAreReportedAndLeaveNoFile) {
  const CsrMatrix matrix = Generate(Uniform{}).value();
  const FileOptions cancelling{.on_progress = [](double) { return absl::CancelledError(""); }};
  EXPECT_TRUE(absl::IsCancelled(WriteMatrixFile(matrix, path_, cancelling)));
  EXPECT_EQ(directory_.CountFiles(), 0);
  std::filesystem::create_symlink("/dev/full", path_);
  EXPECT_TRUE(absl::IsResourceExhausted(WriteMatrixFile(matrix, path_)));
}

}  // namespace
}  // namespace sparsewire::testing
