// A value, or the error that came instead.
#pragma once

#include <concepts>
#include <ringmux/core/error.hpp>
#include <utility>
#include <variant>

namespace ringmux {

/// Asking for the value of a failed result throws `failure`, also through `*` and `->`. Asking for the error of a
/// good one throws `setup_error`.
template <class T = void>
class [[nodiscard]] result {
 public:
  using value_type = T;

  template <class Value = T>
    requires(!detail::is_a<std::remove_cvref_t<Value>, result> && std::convertible_to<Value, T>)
  result(Value&& value) : outcome_(std::in_place_index<0>, std::forward<Value>(value)) {}
  result(ringmux::error cause) : outcome_(std::in_place_index<1>, std::move(cause)) {}

  [[nodiscard]] bool has_value() const noexcept { return outcome_.index() == 0; }
  explicit operator bool() const noexcept { return has_value(); }

  T& value() & { return checked(*this); }
  const T& value() const& { return checked(*this); }
  T value() && { return std::move(checked(*this)); }

  T& operator*() & { return value(); }
  const T& operator*() const& { return value(); }
  T operator*() && { return std::move(value()); }
  T* operator->() { return &value(); }
  const T* operator->() const { return &value(); }

  [[nodiscard]] T value_or(const T& otherwise) const { return has_value() ? value() : otherwise; }

  [[nodiscard]] const ringmux::error& error() const {
    if (has_value()) detail::throw_no_error();
    return std::get<1>(outcome_);
  }

 private:
  template <class Self>
  static auto& checked(Self& self) {
    if (!self.has_value()) [[unlikely]]
      throw failure(self.error());
    return std::get<0>(self.outcome_);
  }

  std::variant<T, ringmux::error> outcome_;
};

template <>
class [[nodiscard]] result<void> {
 public:
  using value_type = void;

  result() noexcept = default;
  result(ringmux::error cause) : outcome_(std::move(cause)) {}

  [[nodiscard]] bool has_value() const noexcept { return outcome_.index() == 0; }
  explicit operator bool() const noexcept { return has_value(); }

  void value() const {
    if (!has_value()) throw failure(error());
  }

  [[nodiscard]] const ringmux::error& error() const {
    if (has_value()) detail::throw_no_error();
    return std::get<1>(outcome_);
  }

 private:
  std::variant<std::monostate, ringmux::error> outcome_;
};

}  // namespace ringmux
