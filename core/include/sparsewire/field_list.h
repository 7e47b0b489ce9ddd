// Compile-time lists of a struct's fields, and iteration over them. fields.h holds the lists.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace sparsewire {

// The names of a field in the interfaces that do not use Field::name.
struct FieldAliases {
  const char* proto = nullptr;  // The field's name in the .proto.
  const char* cli = nullptr;    // The JSON key, or the flag with underscores in place of dashes.

  // The Python keyword of a bool field, which has the opposite value.
  const char* python_negation = nullptr;

  // The field is a struct whose own fields appear directly in the enclosing message or object.
  bool flatten = false;
};

// One field of a struct. `Member` is a pointer to a data member, or to a const member function
// that derives a read-only value from the data members.
template <typename Member>
struct Field {
  static constexpr bool kIsDerived = std::is_member_function_pointer_v<Member>;

  // Returns a reference to the data member of `object`, or the derived value.
  template <typename Struct>
  constexpr decltype(auto) GetValue(Struct& object) const {
    return std::invoke(member, object);
  }

  constexpr const char* proto_name() const { return aliases.proto ? aliases.proto : name; }
  constexpr const char* cli_name() const { return aliases.cli ? aliases.cli : name; }
  constexpr const char* python_name() const {
    return aliases.python_negation ? aliases.python_negation : name;
  }

  const char* name;  // The name in C++ and Python.
  Member member;
  const char* help;  // One line without a final period, for --help and docstrings.
  FieldAliases aliases = {};
};

// Specialized for each struct, with `kList`: a tuple of Fields, in display order. The list of a
// derived struct names its base class as `Base`, and omits the inherited fields.
template <typename Struct>
struct Fields;

template <typename Struct>
concept HasFields = requires { Fields<std::remove_cvref_t<Struct>>::kList; };

template <typename Struct>
concept HasBaseFields = requires { typename Fields<Struct>::Base; };

namespace internal {

// Converts to any type, so it can initialize any one member of an aggregate.
template <size_t Index>
struct AnyInitializer {
  template <typename T>
  operator T() const;  // NOLINT(google-explicit-constructor)
};

template <typename Struct, size_t... Indices>
consteval bool AcceptsInitializers(std::index_sequence<Indices...> /*indices*/) {
  return requires { Struct{AnyInitializer<Indices>()...}; };
}

// Returns whether Fields<Struct> lists as many data members as the aggregate `Struct` has.
template <typename Struct>
consteval bool ListsEveryMember() {
  constexpr size_t kListedCount = std::apply(
      [](auto... fields) { return (size_t{HasBaseFields<Struct>} + ... + !fields.kIsDerived); },
      Fields<Struct>::kList);
  return AcceptsInitializers<Struct>(std::make_index_sequence<kListedCount>()) &&
         !AcceptsInitializers<Struct>(std::make_index_sequence<kListedCount + 1>());
}

}  // namespace internal

// Calls `visitor(field)` for each field in the list of `Struct`, without the inherited fields.
template <HasFields Struct, typename Visitor>
constexpr void ForEachOwnField(Visitor&& visitor) {
  static_assert(internal::ListsEveryMember<Struct>(),
                "a data member of this struct is missing from its Fields<> list");
  std::apply([&](const auto&... fields) { (visitor(fields), ...); }, Fields<Struct>::kList);
}

// Calls `visitor(field)` for each field of `Struct`, the inherited fields first.
template <HasFields Struct, typename Visitor>
constexpr void ForEachField(Visitor&& visitor) {
  if constexpr (HasBaseFields<Struct>) ForEachField<typename Fields<Struct>::Base>(visitor);
  ForEachOwnField<Struct>(visitor);
}

// Returns a field for `member` with the help text and aliases of the field `name` of `Source`. It
// is a compile error if `Source` has no such field.
template <HasFields Source, typename Member>
consteval Field<Member> ReuseField(const char* name, Member member) {
  Field<Member> reused{name, member, ""};
  ForEachField<Source>([&](const auto& field) {
    if (std::string_view(field.name) == name) reused = {name, member, field.help, field.aliases};
  });
  if (std::string_view(reused.help).empty()) std::abort();
  return reused;
}

// Calls `visitor(field, value)` for each field of `object`. `value` refers to the data member, and
// is writable unless `object` is const; for a derived field it is a temporary.
template <HasFields Struct, typename Visitor>
constexpr void ForEachField(Struct& object, Visitor&& visitor) {
  ForEachField<std::remove_const_t<Struct>>(
      [&](const auto& field) { visitor(field, field.GetValue(object)); });
}

}  // namespace sparsewire
