// Calls that wait as long as it takes, on one channel or on many.
#pragma once

#include "support/observe.hpp"

namespace support {

using pending_reply = ringmux::future<ringmux::result<bytes>>;

template <class Client>
std::string ask(const Client& client, std::string_view request) {
  const ringmux::result<bytes> reply = client.call(request, patience).get();
  return reply ? reply->str() : reply.error().message();
}

inline std::vector<ringmux::channel<seq>> many_channels(const ringmux::runtime& host, const std::string& address,
                                                        std::size_t count) {
  std::vector<ringmux::channel<seq>> made;
  made.reserve(count);
  const ringmux::channel_options options{.timeout = patience, .connect_timeout = patience};
  while (made.size() < count) made.emplace_back(host, address, options);
  return made;
}

/// Makes one call on each channel at once, each with its own bytes, and counts the right replies.
template <class Meanwhile>
std::size_t echo_on_each(const std::vector<ringmux::channel<seq>>& channels, std::size_t size, Meanwhile meanwhile) {
  const auto request = [size](std::size_t index) { return fmt::format("{:>{}}", index, size); };
  std::vector<pending_reply> replies;
  replies.reserve(channels.size());
  for (const auto& channel : channels) replies.push_back(channel.call(request(replies.size())));
  meanwhile();
  std::size_t right = 0;
  for (std::size_t index = 0; index < replies.size(); ++index)
    if (replies[index].get().value_or({}) == request(index)) ++right;
  return right;
}

}  // namespace support
