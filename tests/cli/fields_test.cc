// Tests that the field lists agree with the .proto, and the codec's handling of unknown enum
// values.
#include <gtest/gtest.h>

#include <concepts>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>

#include "proto/codec/field_codec.h"
#include "proto/codec/messages.h"
#include "sparsewire/client_fields.h"

namespace sparsewire {
namespace {

struct PartlyListed {
  int listed = 0;
  std::optional<Speedup> unlisted;
};

}  // namespace

template <>
struct Fields<PartlyListed> {
  static constexpr std::tuple kList = {Field{"listed", &PartlyListed::listed, ""}};
};

// This condition is what makes ForEachField() fail to compile for an incomplete list.
static_assert(!internal::ListsEveryMember<PartlyListed>());

namespace wire {
namespace {

using google::protobuf::Message;

// Sets every data member, recursively, to a non-zero value. Numbers and strings are all distinct.
template <typename T>
void FillValue(T& value, int& counter) {
  if constexpr (HasFields<T>) {
    ForEachField<T>([&]<typename Member>(const Field<Member>& field) {
      if constexpr (!Field<Member>::kIsDerived) FillValue(field.GetValue(value), counter);
    });
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(Names<T>::kNames.size() - 1);
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = static_cast<T>(++counter);
  } else if constexpr (std::same_as<T, std::string>) {
    value = std::to_string(++counter);
  } else if constexpr (std::same_as<T, PhaseSeconds>) {
    for (double& seconds : value) FillValue(seconds, counter);
  } else if constexpr (requires { value.emplace_back(); }) {
    FillValue(value.emplace_back(), counter);
  } else {
    FillValue(value.emplace(), counter);
  }
}

template <typename Struct>
Struct MakeFilledStruct() {
  Struct object;
  int counter = 0;
  FillValue(object, counter);
  return object;
}

// Fails for a field of the .proto that no field list has.
void ExpectEveryFieldIsSet(const Message& message) {
  const auto* reflection = message.GetReflection();
  for (int index = 0; index < message.GetDescriptor()->field_count(); ++index) {
    const FieldDescriptor* field = message.GetDescriptor()->field(index);
    ASSERT_TRUE(field->is_repeated() ? reflection->FieldSize(message, field) > 0
                                     : reflection->HasField(message, field))
        << field->full_name();
    if (field->message_type() == nullptr) continue;
    ExpectEveryFieldIsSet(field->is_repeated() ? reflection->GetRepeatedMessage(message, field, 0)
                                               : reflection->GetMessage(message, field));
  }
}

// Encoding aborts for a listed field that the .proto lacks.
template <typename Struct, typename ProtoMessage>
void ExpectRoundTrip() {
  ProtoMessage message;
  FieldEncoder(message).EncodeFields(MakeFilledStruct<Struct>());
  ExpectEveryFieldIsSet(message);
  ProtoMessage reencoded;
  FieldEncoder(reencoded).EncodeFields(
      DecodeStruct<Struct>(message, UnknownEnums::kReject).value());
  EXPECT_EQ(reencoded.DebugString(), message.DebugString());
}

TEST(FieldsTest, EveryOptionRoundTrips) {
  ExpectRoundTrip<SpGEMMOptions, v1::SpGEMMOptions>();
  ExpectRoundTrip<SpMMLayoutOptions, v1::SpMMLayoutOptions>();
  ExpectRoundTrip<SpMMRunOptions, v1::SpMMRunOptions>();
  ExpectRoundTrip<MicrobenchmarkOptions, v1::MicrobenchmarkOptions>();
}

TEST(FieldsTest, EveryServerInfoFieldRoundTrips) { ExpectRoundTrip<ServerInfo, v1::ServerInfo>(); }

TEST(FieldsTest, EveryTunedProfileFieldRoundTrips) {
  ExpectRoundTrip<TunedProfile, v1::TunedProfile>();
}

TEST(FieldsTest, EveryReportFieldRoundTrips) {
  v1::Report message;
  Encode(MakeFilledStruct<SpMMReport>(), message);
  ExpectEveryFieldIsSet(message);
  v1::Report reencoded;
  Encode(DecodeSpMMReport(message).value(), reencoded);
  EXPECT_EQ(reencoded.DebugString(), message.DebugString());
}

TEST(FieldsDeathTest, FieldMissingFromTheProtoAborts) {
  EXPECT_DEATH(GetFieldDescriptor(*v1::Report::descriptor(), "joules"), "joules.*v1.Report");
}

TEST(FieldsTest, AbsentOptionsKeepTheirDefaultsButZeroDoesNot) {
  EXPECT_EQ(Decode(v1::SpMMLayoutOptions()).value(), SpMMLayoutOptions());
  EXPECT_EQ(Decode(v1::SpMMRunOptions()).value().iterations, 1);
  v1::SpGEMMOptions message;
  EXPECT_EQ(Decode(message).value().alpha, 1);
  EXPECT_EQ(Decode(message).value().policy, "auto");
  Encode(SpGEMMOptions{.alpha = 0}, message);
  EXPECT_EQ(Decode(message).value().alpha, 0);
}

TEST(FieldsTest, UnknownEnumIsRejectedInOptionsAndIgnoredInReports) {
  constexpr auto kUnknownBackend = static_cast<v1::Backend>(99);
  v1::SpGEMMOptions options;
  options.set_backend(kUnknownBackend);
  EXPECT_TRUE(absl::IsInvalidArgument(Decode(options).status()));

  v1::Report message;
  message.set_backend(kUnknownBackend);
  message.add_kernels()->set_backend(kUnknownBackend);
  message.mutable_spmm()->set_reorder(static_cast<v1::Reorder>(99));
  message.set_nnz(7);
  const SpMMReport report = DecodeSpMMReport(message).value();
  EXPECT_EQ(report.backend, Backend::kAuto);
  EXPECT_EQ(report.kernels.at(0).backend, Backend::kAuto);
  EXPECT_EQ(report.nnz, 7);
}

}  // namespace
}  // namespace wire
}  // namespace sparsewire
