// Implements Client, except for the methods in array_requests.cc and remote_objects.cc.
#include "sparsewire/client.h"

#include <set>
#include <type_traits>
#include <utility>

#include "client/rpc/lease.h"
#include "client/rpc/product_request.h"
#include "core/base/status.h"
#include "proto/codec/field_codec.h"
#include "proto/codec/messages.h"
#include "sparsewire/client_fields.h"

namespace sparsewire {

using internal::Connection;
using internal::Lease;
using internal::ProductRequest;
using internal::ReplyAssembler;
using internal::Route;

namespace {

// Returns a StoredMatrix or a StoredArray whose destructor does not release the object.
template <typename Stored>
absl::StatusOr<Stored> DecodeBorrowed(const std::shared_ptr<Connection>& connection,
                                      const v1::Matrix& message) {
  ASSIGN_OR_RETURN(const Shape shape, wire::DecodeShape(message, "the stored matrix"));
  auto lease = Lease::Borrow(connection, message.handle());
  if constexpr (std::is_same_v<Stored, StoredArray>) {
    return StoredArray(std::move(lease), {shape.rows, shape.cols, shape.type});
  } else {
    return StoredMatrix(std::move(lease), shape);
  }
}

// Returns the concatenated List replies of all reachable servers.
absl::StatusOr<v1::ListReply> ListOnAllServers(Connection& connection, const CallOptions& call) {
  v1::ListRequest request;
  request.set_owner(connection.options().owner);
  v1::ListReply all_objects;
  std::set<std::string> handles;  // Two addresses may belong to the same server.
  const auto append_new = [&](const auto& objects, auto& destination) {
    for (const auto& object : objects) {
      if (handles.insert(object.handle()).second) *destination.Add() = object;
    }
  };
  RETURN_IF_ERROR(connection.CallAllServers(call, [&](internal::Attempt& attempt) {
    v1::ListReply reply;
    RETURN_IF_ERROR(attempt.CallUnary("List", request, reply));
    append_new(reply.matrices(), *all_objects.mutable_matrices());
    append_new(reply.arrays(), *all_objects.mutable_arrays());
    append_new(reply.plans(), *all_objects.mutable_plans());
    return absl::OkStatus();
  }));
  return all_objects;
}

template <typename Stored>
absl::StatusOr<std::vector<Stored>> ListStored(const std::shared_ptr<Connection>& connection,
                                               const CallOptions& call) {
  ASSIGN_OR_RETURN(const v1::ListReply reply, ListOnAllServers(*connection, call));
  std::vector<Stored> objects;
  for (const v1::Matrix& message :
       std::is_same_v<Stored, StoredArray> ? reply.arrays() : reply.matrices()) {
    ASSIGN_OR_RETURN(Stored object, DecodeBorrowed<Stored>(connection, message));
    objects.push_back(std::move(object));
  }
  return objects;
}

}  // namespace

Shape GetShape(const Operand& operand) {
  return std::visit([](const auto& matrix) -> Shape { return matrix.shape(); }, operand);
}

RemoteOperands ToRemote(const Operands& operands) {
  return {operands.a, operands.b, operands.third, operands.mask, operands.addend};
}

absl::StatusOr<Client> Client::Connect(const std::string& address, const ClientOptions& options) {
  ASSIGN_OR_RETURN(auto connection, Connection::Open(address, options));
  return Client(std::move(connection));
}

absl::StatusOr<Product> Client::SpGEMM(const Operand& a, const Operand& b,
                                       const SpGEMMOptions& options,
                                       const CallOptions& call) const {
  return SpGEMM(RemoteOperands{a, b}, options, call);
}

absl::StatusOr<Product> Client::SpGEMM(const RemoteOperands& operands, const SpGEMMOptions& options,
                                       const CallOptions& call) const {
  ProductRequest request(connection_);
  request.SetProduct(operands, options);
  ASSIGN_OR_RETURN(ReplyAssembler reply, request.Multiply(call));
  ASSIGN_OR_RETURN(CsrMatrix matrix, reply.TakeMatrix());
  ASSIGN_OR_RETURN(Report report, wire::Decode(reply.last().report()));
  return Product{std::move(matrix), std::move(report)};
}

absl::StatusOr<UnsortedProduct> Client::SpGEMMUnsorted(const RemoteOperands& operands,
                                                       const SpGEMMOptions& options,
                                                       const CallOptions& call) const {
  ProductRequest request(connection_);
  request.SetProduct(operands, options);
  request.AllowUnsortedRows();
  ASSIGN_OR_RETURN(ReplyAssembler reply, request.Multiply(call));
  ASSIGN_OR_RETURN(wire::ValidatedArrays result, reply.TakeValidatedArrays());
  ASSIGN_OR_RETURN(Report report, wire::Decode(reply.last().report()));
  const bool is_sorted = result.order == RowOrder::kCanonical;
  return UnsortedProduct{std::move(result.arrays),
                         is_sorted ? IndexOrder::kSorted : IndexOrder::kUnsorted,
                         std::move(report)};
}

absl::StatusOr<StoredProduct> Client::SpGEMMAndStore(const RemoteOperands& operands,
                                                     const SpGEMMOptions& options,
                                                     const CallOptions& call) const {
  ProductRequest request(connection_);
  request.SetProduct(operands, options);
  return request.MultiplyAndStore(call);
}

absl::StatusOr<ProductSize> Client::Estimate(const RemoteOperands& operands,
                                             const SpGEMMOptions& options,
                                             const CallOptions& call) const {
  ProductRequest request(connection_);
  request.SetProduct(operands, options);
  ASSIGN_OR_RETURN(const ReplyAssembler reply, request.Estimate(call));
  const v1::ProductSize& size = reply.last().size();
  ASSIGN_OR_RETURN(const Shape result, wire::DecodeShape(size.result(), "the result"));
  return ProductSize{size.products(), result};
}

absl::StatusOr<SpMMReport> Client::TimeSpMM(const StoredMatrix& a, const DenseShape& x,
                                            const SpMMOptions& options,
                                            const CallOptions& call) const {
  v1::TimeSpMMRequest request;
  request.set_handle(a.handle());
  request.set_x_rows(x.rows);
  request.set_x_cols(x.cols);
  request.set_x_type(wire::Encode(x.type));
  wire::Encode(options.layout, *request.mutable_layout());
  wire::Encode(options.run, *request.mutable_run());
  ASSIGN_OR_RETURN(
      const ReplyAssembler reply,
      internal::RequestWriter(request).Send(*connection_, {"TimeSpMM"}, Route::kPinned, call));
  return wire::DecodeSpMMReport(reply.last().report());
}

absl::StatusOr<MicrobenchmarkReport> Client::RunMicrobenchmarks(
    const MicrobenchmarkOptions& options, const CallOptions& call) const {
  v1::MicrobenchmarkOptions request;
  wire::FieldEncoder(request).EncodeFields(options);
  ASSIGN_OR_RETURN(const ReplyAssembler reply,
                   internal::RequestWriter(request).Send(*connection_, {"RunMicrobenchmarks"},
                                                         Route::kPinned, call));
  return wire::DecodeStruct<MicrobenchmarkReport>(reply.last().microbenchmarks(),
                                                  wire::UnknownEnums::kIgnore);
}

absl::StatusOr<StoredMatrix> Client::Store(const CsrMatrix& matrix, const CallOptions& call) const {
  v1::StoreRequest first;
  internal::RequestWriter request(first);
  first.set_owner(connection_->options().owner);
  request.AddMatrix(*first.mutable_matrix(), matrix);
  ASSIGN_OR_RETURN(const ReplyAssembler reply,
                   request.Send(*connection_, {"Store"}, Route::kStore, call));
  return StoredMatrix(Lease::Own(connection_, reply.last().matrix().handle()), reply.shape());
}

absl::StatusOr<std::variant<StoredMatrix, StoredArray>> Client::FindAny(
    const std::string& handle, const CallOptions& call) const {
  v1::HandleRequest request;
  request.set_handle(handle);
  v1::Matrix reply;
  RETURN_IF_ERROR(connection_->CallUnary("Describe", request, reply, call));
  if (reply.stored_dense()) return DecodeBorrowed<StoredArray>(connection_, reply);
  return DecodeBorrowed<StoredMatrix>(connection_, reply);
}

absl::StatusOr<StoredMatrix> Client::Find(const std::string& handle,
                                          const CallOptions& call) const {
  const auto object = FindAny(handle, call);
  RETURN_IF_ERROR(object.status());
  if (const auto* matrix = std::get_if<StoredMatrix>(&*object)) return *matrix;
  return InvalidArgument("the handle refers to a dense array, not a sparse matrix");
}

absl::StatusOr<std::vector<StoredMatrix>> Client::List(const CallOptions& call) const {
  return ListStored<StoredMatrix>(connection_, call);
}

absl::StatusOr<std::vector<StoredArray>> Client::ListArrays(const CallOptions& call) const {
  return ListStored<StoredArray>(connection_, call);
}

absl::StatusOr<std::vector<ListedPlan>> Client::ListPlans(const CallOptions& call) const {
  ASSIGN_OR_RETURN(const v1::ListReply reply, ListOnAllServers(*connection_, call));
  std::vector<ListedPlan> plans;
  for (const v1::StoredPlan& message : reply.plans()) {
    ASSIGN_OR_RETURN(const Shape shape, wire::DecodeShape(message.result(), "the plan's result"));
    plans.emplace_back(Lease::Borrow(connection_, message.handle()), shape);
  }
  return plans;
}

absl::Status Client::Release(const std::string& handle, const CallOptions& call) const {
  return connection_->Release(handle, call);
}

absl::StatusOr<ServerInfo> Client::Info(const CallOptions& call) const {
  v1::ServerInfo reply;
  RETURN_IF_ERROR(connection_->CallUnary("GetServerInfo", v1::ServerInfoRequest(), reply, call));
  ASSIGN_OR_RETURN(ServerInfo info,
                   wire::DecodeStruct<ServerInfo>(reply, wire::UnknownEnums::kIgnore));
  // This client cannot request a kernel whose backend it does not know.
  for (std::vector<KernelInfo>* kernels : {&info.machine.kernels, &info.spmm_kernels}) {
    std::erase_if(*kernels,
                  [](const KernelInfo& kernel) { return kernel.backend == Backend::kAuto; });
  }
  return info;
}

absl::StatusOr<TunedProfile> Client::Tune(const CallOptions& call) const {
  const v1::TuneRequest request;
  ASSIGN_OR_RETURN(const ReplyAssembler reply, internal::RequestWriter(request).Send(
                                                   *connection_, {"Tune"}, Route::kPinned, call));
  return wire::DecodeStruct<TunedProfile>(reply.last().profile(), wire::UnknownEnums::kIgnore);
}

std::string Client::GetPinnedAddress() const { return connection_->GetPinnedAddress(); }

Traffic Client::traffic() const { return connection_->traffic(); }

void Client::Close() const { connection_->Close(); }

}  // namespace sparsewire
