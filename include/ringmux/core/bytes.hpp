// An immutable run of bytes that is cheap to copy.
#pragma once

#include <array>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <ringmux/core/block_cache.hpp>
#include <span>
#include <string>
#include <string_view>

namespace ringmux {
namespace detail {

struct bytes_access;

/// Copies `from` to `to`. Most frames are short, and a call to memcpy would cost more than their copy.
inline void copy_bytes(char* to, std::string_view from) noexcept {
  const std::size_t size = from.size();
  const auto ends = [&]<std::size_t Width>() {
    std::memcpy(to, from.data(), Width);
    std::memcpy(to + size - Width, from.data() + size - Width, Width);
  };
  if (size > 32) {
    std::memcpy(to, from.data(), size);
  } else if (size >= 16) {
    ends.operator()<16>();
  } else if (size >= 8) {
    ends.operator()<8>();
  } else {
    for (std::size_t i = 0; i < size; ++i) to[i] = from[i];
  }
}

}  // namespace detail

/// Owns its bytes: it may be kept for ever, and copied or dropped on any thread. Holds less than 4 GiB.
///
/// Short contents live inside the object, so a `view()` is valid only as long as that object, as with `std::string`.
class bytes {
 public:
  bytes() noexcept = default;

  /// Copies a string, a string view or a literal.
  template <std::convertible_to<std::string_view> Text>
  bytes(const Text& text) {  // NOLINT(google-explicit-constructor)
    const std::string_view source = text;
    detail::copy_bytes(reserve(source.size()), source);
  }

  /// `fill` gets a `std::span<char>` of `size` bytes, and must write all of them.
  template <std::invocable<std::span<char>> Fill>
  [[nodiscard]] static bytes build(std::size_t size, Fill fill) {
    bytes built;
    fill(std::span<char>(built.reserve(size), size));
    return built;
  }

  bytes(const bytes& other) noexcept : storage_(other.storage_) {
    if (is_shared()) owner()->references.fetch_add(1, std::memory_order_relaxed);
  }
  bytes(bytes&& other) noexcept : storage_(other.storage_) { other.storage_.back() = 0; }
  bytes& operator=(bytes other) noexcept {
    std::swap(storage_, other.storage_);
    return *this;
  }
  ~bytes() {
    if (is_shared()) release(owner());
  }

  [[nodiscard]] const char* data() const noexcept { return is_shared() ? field<char*>(data_at) : storage_.data(); }
  [[nodiscard]] std::size_t size() const noexcept {
    return is_shared() ? field<std::uint32_t>(size_at) : static_cast<unsigned char>(storage_.back());
  }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] std::string_view view() const noexcept { return {data(), size()}; }
  [[nodiscard]] std::string str() const { return std::string(view()); }

  /// Like `substr`. A large part shares the memory; a small one is copied, so that it cannot pin more than four
  /// times its size.
  [[nodiscard]] bytes slice(std::size_t offset, std::size_t count = std::string_view::npos) const {
    return keep(view().substr(offset, count));
  }

  friend bool operator==(const bytes& left, const bytes& right) noexcept { return left.view() == right.view(); }

  template <std::convertible_to<std::string_view> Text>
  friend bool operator==(const bytes& left, const Text& right) noexcept {
    return left.view() == std::string_view(right);
  }

 private:
  friend struct detail::bytes_access;

  struct alignas(16) block {
    std::atomic<std::uint32_t> references;
    std::uint32_t capacity;
  };

  // The last byte of the storage is the size of contents that live in it, or `shared_tag` beside these fields.
  static constexpr std::size_t data_at = 0;
  static constexpr std::size_t owner_at = 8;
  static constexpr std::size_t size_at = 16;
  static constexpr std::size_t inline_capacity = 23;
  static constexpr char shared_tag = 127;
  static constexpr std::size_t smallest_shared_slice = 4096;

  template <class T>
  [[nodiscard]] T field(std::size_t at) const noexcept {
    T value;
    std::memcpy(static_cast<void*>(&value), &storage_[at], sizeof(T));
    return value;
  }
  template <class T>
  void set_field(std::size_t at, T value) noexcept {
    std::memcpy(&storage_[at], static_cast<const void*>(&value), sizeof(T));
  }

  [[nodiscard]] bool is_shared() const noexcept { return storage_.back() == shared_tag; }
  [[nodiscard]] block* owner() const noexcept { return field<block*>(owner_at); }

  [[nodiscard]] bytes keep(std::string_view part) const {
    if (part.size() < smallest_shared_slice || part.size() < owner()->capacity / 4) return part;
    bytes shared = *this;
    shared.set_field(data_at, part.data());
    shared.set_field(size_at, static_cast<std::uint32_t>(part.size()));
    return shared;
  }

  char* reserve(std::size_t size) {
    if (size > inline_capacity) return allocate(size);
    storage_.back() = static_cast<char>(size);
    return storage_.data();
  }

  char* allocate(std::size_t size);
  static void release(block* owner) noexcept;

  alignas(8) std::array<char, inline_capacity + 1> storage_{};
};

namespace detail {

/// How the engine uses `bytes` as its buffers.
struct bytes_access {
  static constexpr std::size_t overhead = sizeof(bytes::block);

  /// At least `size` unwritten bytes, which stay where they are when the object moves.
  [[nodiscard]] static bytes buffer(std::size_t size) {
    bytes made;
    made.allocate(block_size(size + overhead) - overhead);
    return made;
  }

  /// Only for bytes that nobody else has seen yet.
  [[nodiscard]] static char* writable(bytes& target) noexcept { return const_cast<char*>(target.data()); }

  [[nodiscard]] static bool sole_owner(const bytes& target) noexcept {
    return !target.is_shared() || target.owner()->references.load(std::memory_order_acquire) == 1;
  }

  /// `part` must lie within `whole`.
  [[nodiscard]] static bytes keep(const bytes& whole, std::string_view part) { return whole.keep(part); }
};

}  // namespace detail
}  // namespace ringmux
