#include "frame_workload.hpp"

#include <memory>
#include <utility>

#include "units.hpp"

namespace ringmux::load {
namespace {

struct matched_by_order {
  static constexpr auto matching = ringmux::matching::by_order;

  frame_layout layout;

  [[nodiscard]] cut cut_frame(std::string_view held) const { return cut_by_length(layout.length, held); }
};

/// The range of ids has to be a constant, so there is a type for each that is worth telling apart.
template <std::uint64_t LargestId>
struct matched_by_id {
  static constexpr id_range ids{.min = 1, .max = LargestId};  // many protocols keep 0 for pushes

  frame_layout layout;

  [[nodiscard]] cut cut_frame(std::string_view held) const { return cut_by_length(layout.length, held); }

  [[nodiscard]] std::uint64_t read_id(std::string_view frame) const {
    const id_field& field = *layout.id;
    if (frame.size() < field.reply_offset + field.width)
      throw failure{errc::bad_frame,
                    fmt::format("a reply of {} has no room for the id", count_of(frame.size(), "byte"))};
    return read_field(frame.substr(field.reply_offset, field.width), field.order);
  }

  void write_id(std::span<char> head, std::uint64_t value) const {
    write_field(head.subspan(layout.id->offset, layout.id->width), layout.id->order, value);
  }
};

/// Makes one request at a time, and judges its reply.
class frame_player {
 public:
  explicit frame_player(frame_script script) : script_{std::make_shared<frame_script>(std::move(script))} {}

  [[nodiscard]] const frame_layout& layout() const noexcept { return script_->layout; }

  std::string_view request_for(std::uint64_t token) {
    // A core's tokens are as far apart as there are cores.
    request_ = script_->frames[(token / core_count()) % script_->frames.size()];
    if (const auto& field = layout().token) write_field({&request_[field->offset], field->width}, field->order, token);
    return request_;
  }

  bool is_right(std::string_view reply) {
    if (const auto& field = layout().token) {
      const std::string_view sent{&request_[field->offset], field->width};
      if (reply.size() < field->reply_offset || !reply.substr(field->reply_offset).starts_with(sent)) return false;
    }
    if (!script_->expect_echo) return script_->expected_start.begins(reply);
    if (reply.size() != request_.size()) return false;
    if (const auto& id = layout().id) reply.copy(&request_[id->offset], id->width, id->offset);
    return reply == request_;
  }

 private:
  std::shared_ptr<const frame_script> script_;
  std::string request_;
};

template <class Protocol>
struct frame_workload {
  using protocol = Protocol;

  frame_player player;

  void configure(pool_options& options) const { options.protocol = Protocol{player.layout()}; }

  auto call(const pool<Protocol>& target, request_body& /*body*/, std::uint64_t token) {
    return target.call(player.request_for(token));
  }
  bool is_right(const bytes& reply, request_body& /*body*/, std::uint64_t /*token*/) {
    return player.is_right(reply.view());
  }
};

template <class Protocol>
target_maker target_for(frame_script script) {
  return make_target_for(frame_workload<Protocol>{frame_player{std::move(script)}});
}

}  // namespace

target_maker make_frame_target(frame_script script) {
  // Ids of two bytes or more stay positive, for a server that takes them as signed.
  const std::size_t width = script.layout.id ? script.layout.id->width : 0;
  if (width == 0) return target_for<matched_by_order>(std::move(script));
  if (width == 1) return target_for<matched_by_id<0xff>>(std::move(script));
  if (width < 4) return target_for<matched_by_id<0x7fff>>(std::move(script));
  return target_for<matched_by_id<0x7fff'ffff>>(std::move(script));
}

}  // namespace ringmux::load
