// A gRPC server and client that transfer bytes and compute nothing.
#include "tests/bench/wire/plain_grpc.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <stdexcept>

#include "proto/codec/limits.h"
#include "sparsewire/v1/sparsewire.grpc.pb.h"

namespace sparsewire {
namespace {

// Resizes `chunk` to the next part of `remaining_bytes`, and returns the bytes that remain.
int64_t FillChunk(int64_t remaining_bytes, v1::Matrix& chunk) {
  const int64_t bytes = std::min(remaining_bytes, wire::kChunkBytes);
  chunk.mutable_f64()->Resize(static_cast<int>(bytes / sizeof(double)), 1);
  return remaining_bytes - bytes;
}

void ThrowIfError(const grpc::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.error_message());
}

// Replies with as many bytes of filler values as the request's max_result_bytes.
class PlainService : public v1::Sparsewire::Service {
  grpc::Status Release(grpc::ServerContext* /*context*/, const v1::HandleRequest* /*request*/,
                       v1::ReleaseReply* /*reply*/) override {
    return grpc::Status::OK;
  }

  grpc::Status SpGEMM(grpc::ServerContext* /*context*/, const v1::SpGEMMRequest* request,
                      v1::Reply* reply) override {
    FillChunk(request->max_result_bytes(), *reply->mutable_matrix());
    return grpc::Status::OK;
  }

  grpc::Status SpGEMMStream(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::Reply, v1::SpGEMMRequest>* stream) override {
    v1::SpGEMMRequest request;
    int64_t remaining_bytes = 0;
    while (stream->Read(&request)) remaining_bytes = request.max_result_bytes();
    for (v1::Reply reply; remaining_bytes > 0; stream->Write(reply))
      remaining_bytes = FillChunk(remaining_bytes, *reply.mutable_matrix());
    return grpc::Status::OK;
  }
};

}  // namespace

void ServePlainGrpc() {
  PlainService service;
  int port = 0;
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  std::cout << port << '\n' << std::flush;
  server->Wait();
}

struct PlainGrpcClient::Stub {
  v1::Sparsewire::Stub generated;
};

PlainGrpcClient::PlainGrpcClient(const std::string& address)
    : stub_(new Stub{
          v1::Sparsewire::Stub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()))}) {
}

PlainGrpcClient::~PlainGrpcClient() = default;

void PlainGrpcClient::CallEmpty() {
  grpc::ClientContext context;
  v1::ReleaseReply reply;
  ThrowIfError(stub_->generated.Release(&context, {}, &reply));
}

void PlainGrpcClient::TransferBytes(const Traffic& traffic, std::byte* memory) {
  grpc::ClientContext context;
  v1::SpGEMMRequest request;
  request.set_max_result_bytes(traffic.received_bytes);
  v1::Reply reply;
  if (std::max(traffic.sent_bytes, traffic.received_bytes) <= wire::kChunkBytes) {
    FillChunk(traffic.sent_bytes, *request.mutable_chunk());
    return ThrowIfError(stub_->generated.SpGEMM(&context, request, &reply));
  }
  const auto stream = stub_->generated.SpGEMMStream(&context);
  for (int64_t remaining_bytes = traffic.sent_bytes; remaining_bytes > 0; stream->Write(request)) {
    remaining_bytes = FillChunk(remaining_bytes, *request.mutable_chunk());
  }
  stream->WritesDone();
  while (stream->Read(&reply)) {
    if (memory == nullptr) continue;
    const size_t bytes = reply.matrix().f64_size() * sizeof(double);
    std::memcpy(memory, reply.matrix().f64().data(), bytes);
    memory += bytes;
  }
  ThrowIfError(stream->Finish());
}

}  // namespace sparsewire
