// The scalar microbenchmark loops. Their accesses are volatile, so that the compiler can neither
// vectorize nor remove them.
#include "kernels/cpu.h"
#include "kernels/memory_loops/loops.h"

namespace sparsewire::kernels {

namespace rvv {
uint32_t GatherWords(std::byte* table, const uint32_t* offsets);
uint32_t ScatterWords(std::byte* table, const uint32_t* offsets);
}  // namespace rvv

namespace {

constexpr int64_t kWordsPerLine = kCacheLineBytes / sizeof(uint64_t);

volatile uint32_t& GetWord(std::byte* table, uint32_t offset) {
  return *reinterpret_cast<volatile uint32_t*>(table + offset);
}

uint32_t GatherWords(std::byte* table, const uint32_t* offsets) {
  uint32_t sum = 0;
  for (int64_t i = 0; i < kIndexedAccessCount; i += 4) {
    const uint32_t indices[] = {offsets[i], offsets[i + 1], offsets[i + 2], offsets[i + 3]};
    const uint32_t words[] = {GetWord(table, indices[0]), GetWord(table, indices[1]),
                              GetWord(table, indices[2]), GetWord(table, indices[3])};
    sum += (words[0] + words[1]) + (words[2] + words[3]);
  }
  return sum;
}

uint32_t ScatterWords(std::byte* table, const uint32_t* offsets) {
  for (int64_t i = 0; i < kIndexedAccessCount; i += 4) {
    const uint32_t indices[] = {offsets[i], offsets[i + 1], offsets[i + 2], offsets[i + 3]};
#pragma GCC unroll 4
    for (const uint32_t offset : indices) GetWord(table, offset) = offset;
  }
  return 0;
}

template <typename Prefetch>
uint32_t HashWords(std::byte* table, const uint32_t* offsets, const Prefetch& prefetch) {
  uint32_t hash = 1;
#pragma GCC unroll 1
  for (int64_t i = 0; i < kIndexedAccessCount; ++i) {
    prefetch(GetWord(table, offsets[i + kPrefetchDistance]));
    hash ^= GetWord(table, offsets[i]);
#pragma GCC unroll 4
    for (int round = 0; round < 4; ++round) hash = hash * hash + 1;
  }
  return hash;
}

}  // namespace

std::span<const BackendLoops> GetBackendLoops() {
  static constexpr BackendLoops kLoops[] = {
      {Backend::kScalar, GatherWords, ScatterWords},
#ifdef __riscv
      {Backend::kRvv, rvv::GatherWords, rvv::ScatterWords},
#endif
  };
  return {kLoops, GetCpuInfo().vlen > 0 ? std::size(kLoops) : 1};
}

uint32_t HashWithoutPrefetch(std::byte* table, const uint32_t* offsets) {
  return HashWords(table, offsets, [](volatile uint32_t& /*word*/) {});
}

uint32_t HashWithEarlyLoads(std::byte* table, const uint32_t* offsets) {
  return HashWords(table, offsets,
                   [](volatile uint32_t& word) { [[maybe_unused]] const uint32_t value = word; });
}

uint32_t HashWithPrefetchInstruction(std::byte* table, const uint32_t* offsets) {
  return HashWords(table, offsets, [](volatile uint32_t& word) {
#ifdef __riscv
    // The encoding of prefetch.r 0(%0). A core without Zicbop executes it as a no-op.
    asm volatile("ori x0, %0, 1" : : "r"(&word));
#else
    __builtin_prefetch(const_cast<uint32_t*>(&word));
#endif
  });
}

const void* FollowPointers(const void* node) {
#pragma GCC unroll 8
  for (int64_t i = 0; i < kIndexedAccessCount; ++i) {
    node = *static_cast<const void* const volatile*>(node);
  }
  return node;
}

uint64_t ReadLines(const std::byte* from, int64_t bytes) {
  const auto* words = reinterpret_cast<const volatile uint64_t*>(from);
  uint64_t sum = 0;
  for (int64_t i = 0; i < bytes / 8; i += 4 * kWordsPerLine) {
    const uint64_t values[] = {words[i], words[i + kWordsPerLine], words[i + 2 * kWordsPerLine],
                               words[i + 3 * kWordsPerLine]};
    sum += (values[0] + values[1]) + (values[2] + values[3]);
  }
  return sum;
}

void CopyLines(const std::byte* from, int64_t bytes, std::byte* to) {
  const auto* source = reinterpret_cast<const volatile uint64_t*>(from);
  auto* destination = reinterpret_cast<volatile uint64_t*>(to);
  for (int64_t i = 0; i < bytes / 8; i += kWordsPerLine) {
    uint64_t line[kWordsPerLine];
#pragma GCC unroll 8
    for (int64_t j = 0; j < kWordsPerLine; ++j) line[j] = source[i + j];
#pragma GCC unroll 8
    for (int64_t j = 0; j < kWordsPerLine; ++j) destination[i + j] = line[j];
  }
}

}  // namespace sparsewire::kernels
