#include "raw_socket.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>
#include <utility>

#include "checked.hpp"

namespace support {
namespace {

constexpr std::chrono::seconds longest_wait{20};

bool becomes(int descriptor, short event, std::chrono::milliseconds patience) {
  pollfd watched{.fd = descriptor, .events = event, .revents = 0};
  int ready = 0;
  while ((ready = ::poll(&watched, 1, static_cast<int>(patience.count()))) < 0 && errno == EINTR) {
  }
  return checked(ready, "poll") > 0;
}

void await_input(const raw_socket& socket) {
  if (!socket.has_input(longest_wait)) throw std::runtime_error("nothing came on the socket");
}

sockaddr_in loopback(const std::string& address) {
  sockaddr_in where{};
  where.sin_family = AF_INET;
  where.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  where.sin_port = htons(static_cast<std::uint16_t>(std::stoi(port_of(address))));
  return where;
}

raw_socket open_socket(int level, int option) {
  raw_socket made(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"));
  const int on = 1;
  checked(::setsockopt(made.descriptor(), level, option, &on, sizeof on), "setsockopt");
  return made;
}

raw_socket bound_socket(const std::string& address, int sharing) {
  raw_socket made = open_socket(SOL_SOCKET, sharing);
  const sockaddr_in where = loopback(address);
  checked(::bind(made.descriptor(), reinterpret_cast<const sockaddr*>(&where), sizeof where), "bind");
  return made;
}

std::string big_endian(std::size_t value) {
  const std::uint32_t stored = htonl(static_cast<std::uint32_t>(value));
  return {reinterpret_cast<const char*>(&stored), sizeof stored};
}

std::uint32_t read_number(const raw_socket& socket) {
  std::uint32_t stored = 0;
  std::memcpy(&stored, socket.read(sizeof stored).data(), sizeof stored);
  return ntohl(stored);
}

}  // namespace

std::string seq_frame::encoded() const { return big_endian(body.size() + 4) + big_endian(id) + body; }

std::string numbered_frames(std::uint32_t count, std::size_t body_size) {
  std::string frames;
  for (std::uint32_t id = 1; id <= count; ++id) frames += seq_frame{id, std::string(body_size, 'x')}.encoded();
  return frames;
}

std::string port_of(std::string_view address) { return std::string(address.substr(address.rfind(':') + 1)); }

raw_socket raw_socket::reserve_port(int sharing) { return bound_socket(":0", sharing); }

raw_socket raw_socket::connect(const std::string& address) {
  raw_socket made = open_socket(IPPROTO_TCP, TCP_NODELAY);
  const sockaddr_in where = loopback(address);
  checked(::connect(made.descriptor(), reinterpret_cast<const sockaddr*>(&where), sizeof where), "connect");
  return made;
}

raw_socket::raw_socket(raw_socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

raw_socket& raw_socket::operator=(raw_socket&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

std::string raw_socket::address() const {
  sockaddr_in where{};
  socklen_t size = sizeof where;
  checked(::getsockname(descriptor_, reinterpret_cast<sockaddr*>(&where), &size), "getsockname");
  return "127.0.0.1:" + std::to_string(ntohs(where.sin_port));
}

std::size_t raw_socket::write_some(std::string_view data, std::chrono::milliseconds patience) const {
  std::size_t written = 0;
  while (written < data.size() && becomes(descriptor_, POLLOUT, patience)) {
    const std::string_view rest = data.substr(written);
    written += static_cast<std::size_t>(
        checked(::send(descriptor_, rest.data(), rest.size(), MSG_NOSIGNAL | MSG_DONTWAIT), "send"));
  }
  return written;
}

void raw_socket::write(std::string_view data) const {
  if (write_some(data, longest_wait) < data.size()) throw std::runtime_error("the peer is not reading");
}

std::string raw_socket::read(std::size_t count) const {
  std::string data(count, '\0');
  for (std::size_t filled = 0; filled < count;) {
    await_input(*this);
    const auto got = checked(::recv(descriptor_, &data[filled], count - filled, 0), "recv");
    if (got == 0) throw std::runtime_error("the peer closed the connection");
    filled += static_cast<std::size_t>(got);
  }
  return data;
}

seq_frame raw_socket::read_frame() const {
  const std::uint32_t length = read_number(*this);
  const std::uint32_t id = read_number(*this);
  return {id, read(length - 4)};
}

std::string raw_socket::echo() const {
  seq_frame frame = read_frame();
  write(frame);
  return std::move(frame.body);
}

std::string raw_socket::read_to_end() const {
  std::string data;
  std::string chunk(1 << 16, '\0');
  while (true) {
    await_input(*this);
    const auto got = ::recv(descriptor_, chunk.data(), chunk.size(), 0);
    if (got <= 0) return data;
    data.append(chunk, 0, static_cast<std::size_t>(got));
  }
}

bool raw_socket::has_input(std::chrono::milliseconds patience) const { return becomes(descriptor_, POLLIN, patience); }

void raw_socket::end_output() const { checked(::shutdown(descriptor_, SHUT_WR), "shutdown"); }

void raw_socket::close() noexcept {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
}

void raw_socket::reset() noexcept {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(descriptor_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  close();
}

raw_server::raw_server(start how)
    : reservation_(raw_socket::reserve_port(SO_REUSEPORT)), address_(reservation_.address()) {
  if (how == start::listening) listen();
}

void raw_server::listen() {
  listener_ = bound_socket(address_, SO_REUSEPORT);
  const int on = 1;
  checked(::setsockopt(listener_.descriptor(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  checked(::listen(listener_.descriptor(), SOMAXCONN), "listen");
}

raw_socket raw_server::accept() const {
  await_input(listener_);
  return raw_socket(checked(::accept4(listener_.descriptor(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
}

}  // namespace support
