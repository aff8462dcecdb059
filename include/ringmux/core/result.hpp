// A value, or the error that came instead.
#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <ringmux/core/error.hpp>
#include <utility>

namespace ringmux {

/// Asking for the value of a failed result throws `failure`, also through `*` and `->`. Asking for the error of a
/// good one throws `setup_error`.
template <class T = void>
class [[nodiscard]] result {
 public:
  using value_type = T;

  template <class Value = T>
    requires(!detail::is_a<std::remove_cvref_t<Value>, result> && std::convertible_to<Value, T>)
  result(Value&& value) : value_(std::forward<Value>(value)), has_value_(true) {}
  result(ringmux::error cause) noexcept : error_(std::move(cause)), has_value_(false) {}

  result(const result& other)
    requires std::is_copy_constructible_v<T>
  {
    construct_from(other);
  }
  [[gnu::always_inline]] result(result&& other) noexcept(std::is_nothrow_move_constructible_v<T>) {
    construct_from(std::move(other));
  }

  /// If moving the value throws, this is left with that as its error.
  result& operator=(result other) noexcept(std::is_nothrow_move_constructible_v<T>) {
    destroy();
    if constexpr (std::is_nothrow_move_constructible_v<T>) {
      construct_from(std::move(other));
    } else {
      try {
        construct_from(std::move(other));
      } catch (...) {
        construct_from(result(detail::to_error(std::current_exception(), errc::failed, "moving a value threw")));
        throw;
      }
    }
    return *this;
  }

  [[gnu::always_inline]] ~result() { destroy(); }

  [[nodiscard]] bool has_value() const noexcept { return has_value_; }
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
    if (has_value_) detail::throw_no_error();
    return error_;
  }

 private:
  template <class Self>
  static auto& checked(Self& self) {
    if (!self.has_value_) [[unlikely]]
      detail::throw_failure(self.error_);
    return self.value_;
  }

  template <class Other>
  [[gnu::always_inline]] void construct_from(Other&& other) {
    has_value_ = other.has_value_;
    if (has_value_) [[likely]] {
      std::construct_at(std::addressof(value_), std::forward<Other>(other).value_);
    } else {
      std::construct_at(&error_, std::forward<Other>(other).error_);
    }
  }

  [[gnu::always_inline]] void destroy() noexcept {
    if (has_value_) [[likely]] {
      value_.~T();
    } else {
      std::destroy_at(&error_);
    }
  }

  // Not a variant, which GCC moves and destroys through calls that it does not inline.
  union {
    // NOLINTBEGIN(readability-identifier-naming): they are private members of the class
    T value_;
    ringmux::error error_;
    // NOLINTEND(readability-identifier-naming)
  };
  bool has_value_;
};

template <>
class [[nodiscard]] result<void> {
 public:
  using value_type = void;

  result() noexcept = default;
  result(ringmux::error cause) noexcept : error_(std::move(cause)) {}

  [[nodiscard]] bool has_value() const noexcept { return !error_; }
  explicit operator bool() const noexcept { return has_value(); }

  void value() const {
    if (error_) detail::throw_failure(*error_);
  }

  [[nodiscard]] const ringmux::error& error() const {
    if (!error_) detail::throw_no_error();
    return *error_;
  }

 private:
  std::optional<ringmux::error> error_;
};

}  // namespace ringmux
