// Plain blocking sockets on loopback, with which a test plays the other side of a connection byte by byte.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace support {

struct seq_frame {
  std::uint32_t id = 0;
  std::string body;

  [[nodiscard]] std::string encoded() const;
};

/// `seq` frames with the ids from 1 to `count`.
[[nodiscard]] std::string numbered_frames(std::uint32_t count, std::size_t body_size = 1);

[[nodiscard]] std::string port_of(std::string_view address);

/// Whatever waits gives up, and throws, after 20 seconds.
class raw_socket {
 public:
  /// `address` is "127.0.0.1:PORT".
  [[nodiscard]] static raw_socket connect(const std::string& address);

  /// Bound to a free port, and not listening. The kernel then gives that port to nobody, and yet a socket that asks for
  /// it gets it if it has the same `sharing`: SO_REUSEADDR or SO_REUSEPORT.
  [[nodiscard]] static raw_socket reserve_port(int sharing);

  explicit raw_socket(int descriptor = -1) noexcept : descriptor_(descriptor) {}
  raw_socket(raw_socket&& other) noexcept;
  raw_socket& operator=(raw_socket&& other) noexcept;
  ~raw_socket() { close(); }

  [[nodiscard]] int descriptor() const noexcept { return descriptor_; }

  /// Of this end.
  [[nodiscard]] std::string address() const;

  void write(std::string_view data) const;
  void write(const seq_frame& frame) const { write(frame.encoded()); }

  /// Writes what the kernel takes within `patience`, and returns how much that was.
  [[nodiscard]] std::size_t write_some(std::string_view data, std::chrono::milliseconds patience) const;

  [[nodiscard]] std::string read(std::size_t count) const;
  [[nodiscard]] seq_frame read_frame() const;

  /// Reads a `seq` frame, sends it back, and returns its body.
  std::string echo() const;

  /// Everything up to the peer's close or reset.
  [[nodiscard]] std::string read_to_end() const;

  [[nodiscard]] bool has_input(std::chrono::milliseconds patience) const;

  void end_output() const;
  void close() noexcept;
  void reset() noexcept;

 private:
  int descriptor_;
};

/// Keeps its port while it is not listening, so that no other test can take it.
class raw_server {
 public:
  enum class start : std::uint8_t { listening, refusing };

  explicit raw_server(start how = start::listening);

  [[nodiscard]] const std::string& address() const noexcept { return address_; }

  void listen();
  void refuse() { listener_.close(); }

  [[nodiscard]] raw_socket accept() const;
  [[nodiscard]] bool has_connection(std::chrono::milliseconds patience) const { return listener_.has_input(patience); }

 private:
  raw_socket reservation_;
  raw_socket listener_;
  std::string address_;
};

}  // namespace support
