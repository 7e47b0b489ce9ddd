// Times each stage that a server runs for a compressed SpGEMM call, on one thread, and prints JSON.
// usage: wire_stages FILE file|random
#include <functional>
#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/runtime/phase_timer.h"
#include "core/runtime/thread_group.h"
#include "proto/codec/byte_buffer.h"
#include "proto/codec/chunks.h"
#include "proto/codec/compression.h"
#include "proto/codec/matrix_assembler.h"
#include "sparsewire/spgemm.h"
#include "tests/bench/wire/operand.h"

namespace sparsewire::wire {
namespace {

void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

// The timing model runs one thread. This executor has the threads of a K1, but runs each task on
// the calling thread, and records the time that other cores would have spent.
class InlineExecutor : public Executor {
 public:
  int concurrency() const override { return 8; }

  void Submit(std::function<void()> task) override {
    const PhaseTimer timer(task_seconds_);
    task();
  }

  // Returns the duration of a stage that took `seconds` here, if `thread_count` threads share its
  // tasks.
  double GetParallelSeconds(double seconds, int thread_count) const {
    return seconds - task_seconds_ + task_seconds_ / thread_count;
  }

 private:
  double task_seconds_ = 0;
};

// Returns the number of threads that the library gives to `work` entries or multiplications.
int GetThreadCount(int64_t work) {
  InlineExecutor executor;
  const Context context{.executor = &executor};
  return ThreadGroup(context, /*threads=*/0).LimitThreadCount(work).threads();
}

// Parsing, decompressing and validating the operand.
void MeasureUpload(const CsrMatrix& a, nlohmann::json& result) {
  std::vector<grpc::ByteBuffer> messages;
  int64_t bytes = 0;
  const auto serialize = [&](const ArraySpans& /*arrays*/, std::string runs) {
    messages.push_back(RunsToBytes(std::move(runs), kChunkField));
    bytes += static_cast<int64_t>(messages.back().Length());
    return absl::OkStatus();
  };
  InlineExecutor executor;
  ThrowIfError(WriteChunks(
      ArraySpans::FromMatrix(a), 0, Compression::kOn, executor, [] { return 1; }, serialize));
  double seconds = 0;
  {
    const PhaseTimer timer(seconds);
    MatrixAssembler assembler(a.shape(), /*values_only=*/false, "A");
    assembler.SetThreads(executor, executor.concurrency());
    for (grpc::ByteBuffer& serialized : messages) {
      v1::LaterRequest message;
      ParseMessage(serialized, message);
      ThrowIfError(assembler.AppendChunk(message));
      assembler.ValidateReceived();
    }
    GetValueOrThrow(std::move(assembler).TakeMatrix());
  }
  // A full message has at least this many runs, and the calling thread is charged for the first.
  constexpr int kRunsPerMessage = 4;
  result.update({{"upload_plain_bytes", a.shape().bytes()},
                 {"upload_bytes", bytes},
                 {"decode_seconds", executor.GetParallelSeconds(seconds, kRunsPerMessage)}});
}

// Transposing and analyzing the operands.
void MeasureSetup(const CsrMatrix& a, nlohmann::json& result) {
  InlineExecutor executor;
  double seconds = 0;
  {
    const PhaseTimer timer(seconds);
    GetValueOrThrow(ProductStream::Open({a, a}, GetSquareOptions(a), {.executor = &executor}));
  }
  result["setup_seconds"] = executor.GetParallelSeconds(seconds, GetThreadCount(a.nnz()));
}

// Computing, compressing and serializing the result.
void MeasureDownload(const CsrMatrix& a, nlohmann::json& result) {
  SpGEMMOptions options = GetSquareOptions(a);
  options.threads = 1;
  const auto stream = GetValueOrThrow(ProductStream::Open({a, a}, options));
  stream->SetBlockEncoder([](const RowBlock& block) {
    return CompressArrays({block.row_ends, block.columns, block.values});
  });
  double serialize_seconds = 0;
  int64_t bytes = 0;
  while (std::optional<RowBlock> block = GetValueOrThrow(stream->Next())) {
    const PhaseTimer timer(serialize_seconds);
    bytes += static_cast<int64_t>(
        RunsToBytes(std::move(block->encoded), v1::Reply::kMatrixFieldNumber).Length());
  }
  const Report& report = stream->report();
  result.update({{"threads", GetThreadCount(report.products)},
                 {"download_plain_bytes", stream->shape().bytes()},
                 {"download_bytes", bytes},
                 {"multiply_seconds", report.seconds(Phase::kMultiply)},
                 {"encode_seconds", report.seconds(Phase::kSend)},
                 {"serialize_seconds", serialize_seconds}});
}

// Returns a small matrix with an LZ4 block among its planes.
CsrMatrix MakeWarmUpOperand() {
  std::vector<int32_t> indices(100);
  std::iota(indices.begin(), indices.end(), 0);
  std::vector<double> values(indices.size());
  values[0] = 1;
  return GetValueOrThrow(CsrMatrix::FromTriplets({100, 100, indices, indices, values}));
}

}  // namespace
}  // namespace sparsewire::wire

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto measure_stages = [](const sparsewire::CsrMatrix& a) {
    nlohmann::json result = nlohmann::json::object();
    sparsewire::wire::MeasureUpload(a, result);
    sparsewire::wire::MeasureSetup(a, result);
    sparsewire::wire::MeasureDownload(a, result);
    return result;
  };
  // The first call of a process also resolves symbols and builds protobuf's descriptors.
  measure_stages(sparsewire::wire::MakeWarmUpOperand());
  std::cout << measure_stages(sparsewire::LoadOperand(argv[1], argv[2])) << "\n";
}
