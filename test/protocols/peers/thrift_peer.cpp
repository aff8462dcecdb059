// shop.thrift on Apache's library: `serve ENCODING PORT` is a shop, and `call ENCODING PORT` checks one that behaves
// the same.
#include <Shop.h>
#include <thrift/protocol/TBinaryProtocol.h>
#include <thrift/protocol/TCompactProtocol.h>
#include <thrift/server/TThreadedServer.h>
#include <thrift/transport/TBufferTransports.h>
#include <thrift/transport/TServerSocket.h>
#include <thrift/transport/TSocket.h>

#include <iostream>
#include <mutex>

namespace {

using namespace apache::thrift;

class store final : public shop::ShopIf {
 public:
  void echo(std::string& reply, const std::string& text) override { reply = text; }

  void add(const shop::Item& item) override {
    if (item.name.empty()) throw std::invalid_argument("an item needs a name");
    const std::scoped_lock lock(mutex_);
    items_[item.name] = item;
  }

  void find(shop::Item& reply, const std::string& name) override {
    const std::scoped_lock lock(mutex_);
    shop::Missing missing;
    missing.name = name;
    if (!items_.contains(name)) throw shop::Missing(missing);
    reply = items_[name];
  }

  void discontinue(const std::string& name) override {
    const std::scoped_lock lock(mutex_);
    items_.erase(name);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, shop::Item> items_;
};

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

template <class Exception, class Action>
Exception thrown_by(const Action& action) {
  try {
    action();
  } catch (const Exception& thrown) {
    return thrown;
  }
  throw std::runtime_error("an exception did not come");
}

void call(protocol::TProtocolFactory& encoding, int port) {
  const auto link =
      std::make_shared<transport::TFramedTransport>(std::make_shared<transport::TSocket>("127.0.0.1", port));
  link->open();
  // Unlike the plain client, this one checks the sequence numbers, and starts near the end of their range.
  shop::ShopConcurrentClient client(encoding.getProtocol(link), std::make_shared<async::TConcurrentClientSyncInfo>());
  for (std::size_t size = 0; size < 300; ++size) {
    std::string reply;
    client.echo(reply, std::string(size, 'x'));
    require(reply == std::string(size, 'x'), "an echo is wrong");
  }

  shop::Item item;
  item.name = "kettle";
  item.cents = -(std::int64_t{1} << 40);
  item.in_stock = true;
  item.__set_kilograms(1.125);
  item.parts.resize(20);
  item.parts.back().count = -32768;
  item.stock = {{"east", 1 << 30}};
  item.aisles = {-1, 127};
  item.delivery_days = {false, true};
  item.condition = shop::Condition::USED;
  item.picture = std::string(3, '\0');
  client.add(item);
  shop::Item found;
  client.find(found, "kettle");
  require(found == item, "an item came back changed");

  client.discontinue("teapot");
  client.discontinue("kettle");
  require(thrown_by<shop::Missing>([&] { client.find(found, "kettle"); }).name == "kettle",
          "a declared exception is wrong");
  const auto failure = thrown_by<TApplicationException>([&] { client.add(shop::Item()); });
  require(failure.getType() == TApplicationException::INTERNAL_ERROR &&
              std::string_view(failure.what()).ends_with("an item needs a name"),
          "an application exception is wrong");
}

}  // namespace

int main(int count, char** words) try {
  require(count == 4, "usage: thrift_peer serve|call binary|compact PORT");
  std::shared_ptr<protocol::TProtocolFactory> encoding = std::make_shared<protocol::TBinaryProtocolFactory>();
  if (std::string_view(words[2]) == "compact") encoding = std::make_shared<protocol::TCompactProtocolFactory>();
  const int port = std::stoi(words[3]);
  if (std::string_view(words[1]) == "call") {
    call(*encoding, port);
  } else {
    server::TThreadedServer(std::make_shared<shop::ShopProcessor>(std::make_shared<store>()),
                            std::make_shared<transport::TServerSocket>("127.0.0.1", port),
                            std::make_shared<transport::TFramedTransportFactory>(), encoding)
        .serve();
  }
} catch (const std::exception& thrown) {
  std::cerr << "thrift_peer: " << thrown.what() << '\n';
  return 1;
}
