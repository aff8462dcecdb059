// An SDK from a .thrift file, with the types that `thrift --gen cpp shop.thrift` generates. libthrift encodes them;
// ringmux does the rest. Usage: thrift_sdk HOST:PORT
#include <Shop.h>
#include <thrift/protocol/TBinaryProtocol.h>
#include <thrift/transport/TBufferTransports.h>

#include <ringmux/protocols/thrift/protocol.hpp>
#include <ringmux/ringmux.hpp>

// This part is the same for every service.

struct scratch {
  std::shared_ptr<apache::thrift::transport::TMemoryBuffer> buffer =
      std::make_shared<apache::thrift::transport::TMemoryBuffer>();
  apache::thrift::protocol::TBinaryProtocol protocol{buffer};
};

/// `Arguments` is a generated `Service_method_pargs`, which points to the arguments.
template <class Arguments>
class generated_oneway {
 public:
  template <class Fill>
  generated_oneway(std::string_view name, Fill fill) : name_(name) {
    fill(arguments_);
  }

  [[nodiscard]] std::string_view name() const { return name_; }

  void write_arguments(ringmux::thrift::encoder& out) const {
    thread_local scratch writing;
    writing.buffer->resetBuffer();
    arguments_.write(&writing.protocol);
    out.output().write(writing.buffer->getBufferAsString());
  }

 private:
  std::string_view name_;
  Arguments arguments_;
};

/// `Result` is a generated `Service_method_result`, whose `__isset` says what it holds. It comes by pointer, since
/// Thrift 0.17 declares its copy constructor and does not define it.
template <class Arguments, class Result>
struct generated_call : generated_oneway<Arguments> {
  using reply = std::unique_ptr<Result>;
  using generated_oneway<Arguments>::generated_oneway;

  static reply read_result(ringmux::thrift::decoder& in) {
    // Skipping first holds the message to ringmux's limits, before libthrift trusts the sizes in it.
    const std::string_view fields = in.input().peek();
    in.skip(ringmux::thrift::type::structure);
    thread_local scratch reading;
    reading.buffer->resetBuffer();
    reading.buffer->write(reinterpret_cast<const std::uint8_t*>(fields.data()),
                          static_cast<std::uint32_t>(fields.size()));
    auto result = std::make_unique<Result>();
    result->read(&reading.protocol);
    return result;
  }
};

// The SDK: one statement for each method.

class shop_client {
 public:
  explicit shop_client(std::string_view address) : pool_(address) {}

  [[nodiscard]] auto echo(const std::string& text) const {
    return pool_.call(
        generated_call<shop::Shop_echo_pargs, shop::Shop_echo_result>("echo", [&](auto& to) { to.text = &text; }));
  }
  [[nodiscard]] auto add(const shop::Item& item) const {
    return pool_.call(
        generated_call<shop::Shop_add_pargs, shop::Shop_add_result>("add", [&](auto& to) { to.item = &item; }));
  }
  [[nodiscard]] auto find(const std::string& name) const {
    return pool_.call(
        generated_call<shop::Shop_find_pargs, shop::Shop_find_result>("find", [&](auto& to) { to.name = &name; }));
  }
  [[nodiscard]] auto discontinue(const std::string& name) const {
    return pool_.send(
        generated_oneway<shop::Shop_discontinue_pargs>("discontinue", [&](auto& to) { to.name = &name; }));
  }

 private:
  ringmux::pool<ringmux::thrift::binary> pool_;
};

ringmux::task<bool> go_shopping(std::string address) {
  const shop_client client(address);
  shop::Item lamp;
  lamp.name = "lamp";
  lamp.cents = 1999;
  (co_await client.add(lamp)).value();

  const auto found = (co_await client.find("lamp")).value();
  const auto absent = (co_await client.find("unicorn")).value();
  fmt::print("a {} costs {} cents; there is no {}\n", found->success.name, found->success.cents, absent->missing.name);

  (co_await client.discontinue("lamp")).value();
  const auto echoed = (co_await client.echo("goodbye")).value();
  co_return found->success == lamp && absent->__isset.missing && echoed->success == "goodbye";
}

int main(int count, char** words) {
  if (count != 2) {
    fmt::print(stderr, "usage: thrift_sdk HOST:PORT\n");
    return 2;
  }
  return ringmux::run({.cores = 1}, go_shopping(words[1])) ? 0 : 1;
}
