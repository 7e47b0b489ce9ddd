// Sends hand-built requests through the generated gRPC stub.
#include "tests/service/raw_call.h"

#include <google/protobuf/text_format.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <array>
#include <cerrno>
#include <stdexcept>
#include <utility>

#include "sparsewire/v1/sparsewire.grpc.pb.h"

namespace sparsewire {
namespace {

std::shared_ptr<grpc::Channel> CreateTestChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // With a fixed flow-control window, the server's writes block soon after the client stops
  // reading.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

std::unique_ptr<v1::Sparsewire::Stub> CreateStub(const std::string& address) {
  return v1::Sparsewire::NewStub(CreateTestChannel(address));
}

absl::Status ConvertStatus(const grpc::Status& status) {
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace

v1::SpGEMMRequest ParseRequest(const std::string& text) {
  v1::SpGEMMRequest request;
  if (!google::protobuf::TextFormat::ParseFromString(text, &request)) {
    throw std::invalid_argument("cannot parse the request: " + text);
  }
  return request;
}

absl::Status CallUnarySpGEMM(const std::string& address, const v1::SpGEMMRequest& request,
                             v1::Reply& reply) {
  grpc::ClientContext context;
  return ConvertStatus(CreateStub(address)->SpGEMM(&context, request, &reply));
}

absl::Status CallTimeSpMM(const std::string& address, const v1::TimeSpMMRequest& request) {
  const auto stub = CreateStub(address);
  grpc::ClientContext context;
  const auto reader = stub->TimeSpMM(&context, request);
  for (v1::Reply reply; reader->Read(&reply);) {
  }
  return ConvertStatus(reader->Finish());
}

absl::Status CallMethodByPath(const std::string& address, const std::string& path,
                              const std::string& request, std::string& reply) {
  grpc::GenericStub stub(CreateTestChannel(address));
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  grpc::Slice slice(request);
  const auto call = stub.PrepareUnaryCall(&context, path, grpc::ByteBuffer(&slice, 1), &queue);
  grpc::ByteBuffer received;
  grpc::Status status;
  call->StartCall();
  call->Finish(&received, &status, &context);
  void* tag = nullptr;
  bool ok = false;
  queue.Next(&tag, &ok);
  if (received.DumpToSingleSlice(&slice).ok()) reply.assign(slice.begin(), slice.end());
  return ConvertStatus(status);
}

struct RawCall::State {
  std::unique_ptr<v1::Sparsewire::Stub> stub;
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientReaderWriter<v1::SpGEMMRequest, v1::Reply>> stream;
};

RawCall::RawCall(const std::string& address, Method method)
    : state_(new State{CreateStub(address)}) {
  using Stub = v1::Sparsewire::Stub;
  constexpr std::array kMethods = {&Stub::SpGEMMStream, &Stub::Estimate, &Stub::Analyze};
  state_->stream = (*state_->stub.*kMethods[std::to_underlying(method)])(&state_->context);
}

RawCall::~RawCall() { state_->context.TryCancel(); }

bool RawCall::Write(const v1::SpGEMMRequest& request) { return state_->stream->Write(request); }

void RawCall::WritesDone() { state_->stream->WritesDone(); }

absl::Status RawCall::Finish(v1::Reply* last_reply) {
  for (v1::Reply reply; state_->stream->Read(&reply);) {
    if (last_reply != nullptr) last_reply->Swap(&reply);
  }
  return ConvertStatus(state_->stream->Finish());
}

std::vector<wire::Socket> OpenIdleConnections(const std::string& address, int count) {
  const auto peer = wire::SocketAddress::FromNumeric(wire::ParseAddress(address).value());
  if (!peer) throw std::invalid_argument("not a numeric address: " + address);
  std::vector<wire::Socket> sockets;
  for (int i = 0; i < count; ++i) {
    const wire::Socket& socket = sockets.emplace_back(peer->storage.ss_family);
    if (connect(socket.fd(), peer->data(), peer->size) != 0 && errno != EINPROGRESS) {
      throw std::runtime_error("cannot connect to " + address);
    }
  }
  return sockets;
}

}  // namespace sparsewire
