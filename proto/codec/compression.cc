// Compresses and decompresses matrix arrays with delta coding, a byte shuffle and LZ4.
#include "proto/codec/compression.h"

#include <lz4.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "core/base/status.h"
#include "sparsewire/buffer.h"

namespace sparsewire::wire {
namespace {

static_assert(std::endian::native == std::endian::little);

// A run's header is kArrayKindRadix * length + ArrayKind.
constexpr uint32_t kArrayKindRadix = 4;

// An upper bound on the size of a run's varints.
constexpr int64_t kMaxRunOverheadBytes = 13 + 3 * kMaxElementBytes;

// Planes are split and joined in tiles of this length, which stay in the L1 cache from one plane to
// the next. Constant planes, which are most planes of indices and of counts, are skipped.
constexpr int64_t kTileLength = 512;

// LZ4 must remove 1/8 of a plane, or of a sample; a smaller saving costs more time than it gains.
constexpr int64_t kMinSavingDivisor = 8;

constexpr int64_t kSampleLength = 1024;

constexpr int64_t GetMaxUsefulSize(int64_t bytes) { return bytes - bytes / kMinSavingDivisor - 1; }

// Calls `function(Word{})`, where Word is the unsigned integer type of `bytes` bytes.
template <typename Function>
void WithWordType(int64_t bytes, const Function& function) {
  if (bytes == sizeof(uint8_t)) return function(uint8_t{});
  if (bytes == sizeof(uint32_t)) return function(uint32_t{});
  if (bytes == sizeof(uint64_t)) return function(uint64_t{});
  if (bytes == sizeof(__uint128_t)) return function(__uint128_t{});
  std::abort();
}

// Zigzag coding maps differences of small magnitude and either sign to small unsigned words.
template <typename Word>
Word EncodeZigzag(Word difference) {
  return (difference << 1) ^ -(difference >> (8 * sizeof(Word) - 1));
}

template <typename Word>
Word DecodeZigzag(Word word) {
  return (word >> 1) ^ -(word & 1);
}

// Without the alignment, riscv64 code would access each byte separately.
template <typename Word, typename Byte>
Byte* GetWordAddress(Byte* words, int64_t index) {
  return std::assume_aligned<std::min(sizeof(Word), sizeof(double))>(words + index * sizeof(Word));
}

template <typename Word>
Word LoadWord(const char* words, int64_t index) {
  Word word;
  std::memcpy(&word, GetWordAddress<Word>(words, index), sizeof(Word));
  return word;
}

template <typename Word>
void StoreWord(Word word, char* words, int64_t index) {
  std::memcpy(GetWordAddress<Word>(words, index), &word, sizeof(Word));
}

template <typename Word>
char GetByte(Word word, size_t index) {
  return static_cast<char>(word >> (8 * index));
}

template <size_t kFromStride, size_t kToStride>
void CopyStrided(const char* __restrict from, int64_t count, char* __restrict to) {
#ifdef __riscv
#pragma GCC unroll 16
#endif
  for (int64_t i = 0; i < count; ++i) to[i * kToStride] = from[i * kFromStride];
}

// Splits the words of a run into byte planes, one tile at a time.
template <typename Word>
class PlaneSplitter {
 public:
  PlaneSplitter(Word first, int64_t length)
      : first_(first), length_(length), planes_(length * sizeof(Word)) {}

  void AddTile(const char* words, int64_t count) {
    const Word earlier_varying_bits = varying_bits_;
    Word varying_bits = varying_bits_;
#ifdef __riscv
#pragma GCC unroll 8
#endif
    for (int64_t i = 0; i < count; ++i) varying_bits |= LoadWord<Word>(words, i) ^ first_;
    for (size_t p = 0; p < sizeof(Word); ++p) {
      if (GetByte(varying_bits, p) == 0) continue;
      char* plane = planes_.data() + p * length_;
      if (GetByte(earlier_varying_bits, p) == 0) std::memset(plane, GetByte(first_, p), size_);
      CopyStrided<sizeof(Word), 1>(words + p, count, plane + size_);
    }
    varying_bits_ = varying_bits;
    size_ += count;
  }

  // A constant plane is returned as one byte.
  std::string_view GetPlane(size_t p) const {
    if (GetByte(varying_bits_, p) == 0) return {reinterpret_cast<const char*>(&first_) + p, 1};
    return {planes_.data() + p * length_, static_cast<size_t>(length_)};
  }

 private:
  const Word first_;
  const int64_t length_;
  Buffer<char> planes_;
  Word varying_bits_ = 0;  // The bits in which any word so far differs from the first.
  int64_t size_ = 0;
};

// Writes runs to a buffer that is large enough for them.
class RunEncoder {
 public:
  explicit RunEncoder(char* output) : output_(output) {}

  char* end() const { return output_; }

  // `previous` is the row offset before the first element.
  template <typename Index>
  void AddIndices(ArrayKind array, std::span<const Index> indices, int64_t previous) {
    using Word = std::make_unsigned_t<Index>;
    while (!indices.empty()) {
      const int64_t length = std::min(kMaxRunLength, std::ssize(indices));
      AddVarint(kArrayKindRadix * length + array);
      AddVarint(static_cast<Word>(indices[0]) - static_cast<Word>(previous));
      PlaneSplitter<Word> splitter(0, length);
      auto last = static_cast<Word>(indices[0]);
      for (int64_t begin = 0; begin < length; begin += kTileLength) {
        const int64_t count = std::min(kTileLength, length - begin);
        Word differences[kTileLength];
        differences[0] = EncodeZigzag<Word>(indices[begin] - last);
#ifdef __riscv
#pragma GCC unroll 8
#endif
        for (int64_t i = 1; i < count; ++i) {
          differences[i] =
              EncodeZigzag<Word>(static_cast<Word>(indices[begin + i]) - indices[begin + i - 1]);
        }
        last = indices[begin + count - 1];
        splitter.AddTile(reinterpret_cast<const char*>(differences), count);
      }
      AddPlanes(splitter);
      if (array == kRowOffsets) previous = indices[length - 1];
      indices = indices.subspan(length);
    }
  }

  template <typename Word>
  void AddValues(const char* words, int64_t count) {
    for (; count > 0; count -= kMaxRunLength) {
      const int64_t length = std::min(kMaxRunLength, count);
      AddVarint(kArrayKindRadix * length + kValues);
      PlaneSplitter<Word> splitter(LoadWord<Word>(words, 0), length);
      for (int64_t begin = 0; begin < length; begin += kTileLength) {
        splitter.AddTile(words + begin * sizeof(Word), std::min(kTileLength, length - begin));
      }
      AddPlanes(splitter);
      words += length * sizeof(Word);
    }
  }

 private:
  template <typename Word>
  void AddPlanes(const PlaneSplitter<Word>& splitter) {
    for (size_t p = 0; p < sizeof(Word); ++p) AddPlane(splitter.GetPlane(p));
  }

  void AddPlane(std::string_view plane) {
    // LZ4 returns 0 if its output exceeds the capacity. No block of a non-empty plane is one byte.
    const auto capacity = static_cast<int>(GetMaxUsefulSize(std::ssize(plane)));
    const int block_size = plane.size() > 1
                               ? LZ4_compress_default(plane.data(), block_.data(),
                                                      static_cast<int>(plane.size()), capacity)
                               : 0;
    if (block_size > 0) plane = {block_.data(), static_cast<size_t>(block_size)};
    AddVarint(plane.size());
    std::memcpy(output_, plane.data(), plane.size());
    output_ += plane.size();
  }

  void AddVarint(uint64_t value) {
    output_ = reinterpret_cast<char*>(google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(
        value, reinterpret_cast<uint8_t*>(output_)));
  }

  Buffer<char> block_{kMaxRunLength};
  char* output_;
};

absl::Status MakeCorruptRunError(int length) {
  return InvalidArgument("a compressed run of length ", length, " is truncated or corrupt");
}

// Each plane of `run` has one byte or run.length bytes. `index` is the first element of an array of
// indices.
template <typename Word>
void JoinPlanes(const Run& run, Word index, char* words) {
  Word constant_bytes = 0;
  for (size_t p = 0; p < sizeof(Word); ++p) {
    constant_bytes |= static_cast<Word>(static_cast<uint8_t>(run.planes[p][0])) << (8 * p);
  }
  for (int64_t begin = 0; begin < run.length; begin += kTileLength) {
    const int64_t count = std::min(kTileLength, run.length - begin);
    char* tile = words + begin * sizeof(Word);
    for (int64_t i = 0; i < count; ++i) StoreWord(constant_bytes, tile, i);
    for (size_t p = 0; p < sizeof(Word); ++p) {
      const std::string_view plane = run.planes[p];
      if (plane.size() > 1) CopyStrided<1, sizeof(Word)>(plane.data() + begin, count, tile + p);
    }
    if (run.array == kValues) continue;
    for (int64_t i = 0; i < count; ++i) {
      StoreWord<Word>(index += DecodeZigzag(LoadWord<Word>(tile, i)), tile, i);
    }
  }
}

}  // namespace

std::string CompressArrays(const ArraySpans& arrays, int64_t previous_row_offset) {
  const int64_t element_count =
      std::ssize(arrays.row_offsets) + std::ssize(arrays.columns) + arrays.values.size;
  const int64_t max_run_count = element_count / kMaxRunLength + 3;
  // The encoder allocates, so it cannot run inside resize_and_overwrite(), which must not throw.
  std::string runs;
  runs.resize_and_overwrite(arrays.bytes() + max_run_count * kMaxRunOverheadBytes,
                            [](char* /*data*/, size_t size) { return size; });
  RunEncoder encoder(runs.data());
  encoder.AddIndices(kRowOffsets, arrays.row_offsets, previous_row_offset);
  encoder.AddIndices(kColumns, arrays.columns, 0);
  if (arrays.values.size > 0) {
    WithWordType(BytesPerValue(arrays.values.type), [&]<typename Word>(Word) {
      encoder.AddValues<Word>(static_cast<const char*>(arrays.values.data), arrays.values.size);
    });
  }
  runs.resize(encoder.end() - runs.data());
  return runs;
}

bool IsCompressible(const Values& values) {
  const int64_t length = std::min(kSampleLength, values.size);
  const int64_t begin = (values.size - length) / 2;
  const Values sample = values.slice(begin, begin + length);
  return std::ssize(CompressArrays({.values = sample})) <= GetMaxUsefulSize(sample.bytes());
}

RunReader::RunReader(std::string_view runs, int64_t value_bytes)
    : runs_(runs),
      value_bytes_(value_bytes),
      input_(reinterpret_cast<const uint8_t*>(runs.data()), static_cast<int>(runs.size())) {}

absl::StatusOr<Run> RunReader::ReadRun() {
  uint64_t header = 0;
  const bool has_header = input_.ReadVarint64(&header);
  const uint64_t array = header % kArrayKindRadix;
  const uint64_t length = header / kArrayKindRadix;
  if (!has_header || array > kValues || length < 1 || length > kMaxRunLength) {
    return InvalidArgument("a compressed run has array ", array, " and length ", length,
                           "; expected 0 to 2 and 1 to ", kMaxRunLength);
  }
  Run run{.array = static_cast<ArrayKind>(array), .length = static_cast<int>(length)};
  run.element_bytes = static_cast<int>(GetElementBytes(run.array, value_bytes_));
  if (run.array != kValues && !input_.ReadVarint64(&run.first_index)) {
    return MakeCorruptRunError(run.length);
  }
  for (std::string_view& plane : std::span(run.planes).first(run.element_bytes)) {
    int size = 0;
    if (!input_.ReadVarintSizeAsInt(&size) || !input_.Skip(size)) {
      return MakeCorruptRunError(run.length);
    }
    plane = runs_.substr(input_.CurrentPosition() - size, size);
  }
  return run;
}

absl::Status DecodeRun(const Run& run, int64_t previous_row_offset, void* destination) {
  Run decompressed = run;
  Buffer<char> buffer(int64_t{run.length} * run.element_bytes);
  char* output = buffer.data();
  for (std::string_view& plane : std::span(decompressed.planes).first(run.element_bytes)) {
    if (plane.size() == 1 || std::ssize(plane) == run.length) continue;
    if (LZ4_decompress_safe(plane.data(), output, static_cast<int>(plane.size()), run.length) !=
        run.length) {
      return MakeCorruptRunError(run.length);
    }
    plane = {std::exchange(output, output + run.length), static_cast<size_t>(run.length)};
  }
  const uint64_t first_index =
      run.first_index + (run.array == kRowOffsets ? previous_row_offset : 0);
  WithWordType(run.element_bytes, [&]<typename Word>(Word) {
    JoinPlanes(decompressed, static_cast<Word>(first_index), static_cast<char*>(destination));
  });
  return absl::OkStatus();
}

}  // namespace sparsewire::wire
