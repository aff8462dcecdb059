// A Redis command.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <ringmux/core/bytes.hpp>
#include <span>
#include <string_view>
#include <type_traits>

namespace ringmux::resp {

class value;

/// A command's name and arguments, encoded once. It owns its bytes, and is cheap to copy and to send again.
class command {
 public:
  using reply = value;

  /// What the command does to the connection that carries it.
  enum class effect : std::uint8_t {
    none,
    blocks,
    changes_state,
    subscribes,
    breaks_order,
    many_confirmations,
    changes_version
  };

  /// Each word is a string, `bytes`, a number, or a container of words or of pairs of words:
  /// `command("HSET", key, fields_and_values)`. Contiguous bytes, as in a `std::vector<std::uint8_t>`, are one word.
  template <class... Words>
    requires(sizeof...(Words) > 0 && (!std::derived_from<Words, command> && ...))
  explicit command(const Words&... words) : encoded_(encode(words...)), effect_(effect_of(encoded_.view())) {}

  [[nodiscard]] const bytes& encoded() const noexcept { return encoded_; }
  [[nodiscard]] effect effect_on_connection() const noexcept { return effect_; }

  /// `start` is an encoded command, or its first bytes.
  [[nodiscard]] static effect effect_of(std::string_view start) noexcept;

 protected:
  /// For a handshake, which may choose the version because nothing is subscribed yet.
  void allow_in_handshake() noexcept { effect_ = effect::changes_state; }

 private:
  template <class... Words>
  static bytes encode(const Words&... words) {
    std::size_t count = 0;
    std::size_t size = 0;
    const auto measure = [&](std::string_view word) {
      ++count;
      size += line_size(word.size()) + word.size() + 2;
    };
    (for_each_word(words, measure), ...);
    return bytes::build(line_size(count) + size, [&](std::span<char> room) {
      char* next = put_line(room.data(), '*', count);
      const auto put = [&next](std::string_view word) {
        next = put_line(next, '$', word.size());
        detail::copy_bytes(next, word);
        next = put_line_end(next + word.size());
      };
      (for_each_word(words, put), ...);
    });
  }

  template <class Word, class Visit>
  static void for_each_word(const Word& word, const Visit& visit) {
    if constexpr (std::convertible_to<const Word&, std::string_view>) {
      visit(std::string_view(word));
    } else if constexpr (std::same_as<Word, bytes>) {
      visit(word.view());
    } else if constexpr (std::is_arithmetic_v<Word> && !std::same_as<Word, bool> && !std::same_as<Word, char>) {
      std::array<char, 48> digits;
      visit(std::string_view(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), word).ptr));
    } else if constexpr (detail::byte_array<Word>) {
      visit(detail::view_of_array(word));
    } else if constexpr (requires { std::begin(word); }) {
      for (const auto& each : word) for_each_word(each, visit);
    } else if constexpr (requires { typename Word::first_type; }) {
      for_each_word(word.first, visit);
      for_each_word(word.second, visit);
    } else {
      static_assert(!std::same_as<Word, Word>,
                    "a Redis command is made of strings, bytes, numbers, and containers or pairs of those");
    }
  }

  static constexpr std::size_t line_size(std::size_t number) noexcept {
    std::size_t size = 4;
    for (; number >= 10; number /= 10) ++size;
    return size;
  }

  static char* put_line(char* at, char mark, std::size_t number) noexcept {
    char* const end = at + line_size(number) - 2;
    *at = mark;
    for (char* digit = end - 1; digit != at; --digit, number /= 10) *digit = static_cast<char>('0' + (number % 10));
    return put_line_end(end);
  }

  static char* put_line_end(char* at) noexcept {
    at[0] = '\r';
    at[1] = '\n';
    return at + 2;
  }

  bytes encoded_;
  effect effect_;
};

/// A command whose reply comes as `value::as<Reply>()`; with `void`, only whether it succeeded.
template <class Reply>
class typed : public command {
 public:
  using reply = Reply;
  using command::command;
};

}  // namespace ringmux::resp
