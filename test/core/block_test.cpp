// The memory that calls, tasks and buffers are made in.
#include <algorithm>
#include <cstring>
#include <random>
#include <thread>

#include "support/heap.hpp"
#include "support/observe.hpp"

using namespace support;

namespace {

using ringmux::detail::allocate_block;
using ringmux::detail::free_block;

struct marked_block {
  static marked_block make(std::size_t size, char mark) {
    return {static_cast<char*>(std::memset(allocate_block(size), mark, size)), size, mark};
  }

  /// False if it was misaligned, or another block overlapped it.
  [[nodiscard]] bool free() const {
    const bool intact = std::string_view(start, size).find_first_not_of(mark) == std::string_view::npos &&
                        reinterpret_cast<std::uintptr_t>(start) % alignof(std::max_align_t) == 0;
    free_block(start, size);
    return intact;
  }

  char* start;
  std::size_t size;
  char mark;
};

std::vector<void*> allocate_many(std::size_t count, std::size_t size) {
  std::vector<void*> blocks(count);
  for (void*& block : blocks) block = allocate_block(size);
  return blocks;
}

}  // namespace

TEST_CASE("a block's size class holds it, and wastes at most a quarter") {
  using ringmux::detail::class_of;
  bool all_fit = true;
  for (std::size_t size = 9; size <= ringmux::detail::largest_cached_block; size += 1 + (size / 997)) {
    const auto kind = class_of(size);
    all_fit = all_fit && kind.size >= size && kind.size <= size + 16 + (size / 4) &&
              class_of(kind.size).index == kind.index && class_of(kind.size + 1).index == kind.index + 1;
  }
  CHECK(all_fit);
}

TEST_CASE("size classes are numbered without a gap") {
  using ringmux::detail::class_of;
  for (auto kind = class_of(1); kind.size < (std::size_t{1} << 32); kind = class_of(kind.size + 1))
    CHECK(class_of(kind.size + 1).index == kind.index + 1);
}

TEST_CASE("blocks never overlap, whichever thread frees them and whether or not their own has ended") {
  std::mutex mutex;
  std::vector<marked_block> handed_over;
  std::atomic<std::size_t> spoilt = 0;
  const auto churn = [&](unsigned seed) {
    std::mt19937 random(seed);
    std::vector<marked_block> held;
    for (int round = 0; round < 6; ++round) {
      const std::size_t largest = std::size_t{8} << (2 * round);
      for (std::size_t count = random() % 8000; count > 0; --count)
        held.push_back(marked_block::make(1 + (random() % largest), static_cast<char>(random())));
      std::ranges::shuffle(held, random);
      for (std::size_t keep = held.size() / 4; held.size() > keep; held.pop_back())
        spoilt += held.back().free() ? 0 : 1;
      const std::scoped_lock lock(mutex);
      held.swap(handed_over);
    }
    for (const marked_block& each : held) spoilt += each.free() ? 0 : 1;
  };
  for (unsigned seed = 0; seed < 9; seed += 3) {
    const std::array threads{std::jthread(churn, seed), std::jthread(churn, seed + 1), std::jthread(churn, seed + 2)};
  }
  for (const marked_block& each : handed_over) spoilt += each.free() ? 0 : 1;
  CHECK(spoilt == 0);
}

TEST_CASE("a thread can make and free blocks after its own have been given back") {
  static constexpr auto use_some = [] {
    const std::array made{marked_block::make(300, 'a'), marked_block::make(300, 'b'), marked_block::make(70'000, 'c')};
    return std::ranges::count_if(made, &marked_block::free);
  };
  struct latecomer {
    ~latecomer() { *intact += use_some(); }
    std::ptrdiff_t* intact;
  };
  std::ptrdiff_t intact = 0;
  std::jthread([&] {
    thread_local const latecomer destroyed_last{&intact};
    intact += use_some();
  }).join();
  CHECK(intact == 6);
}

TEST_CASE("a crowd of blocks that was freed in random order comes out side by side again" *
          doctest::skip(is_sanitized)) {
  constexpr std::size_t size = 184;
  std::vector<void*> blocks = allocate_many(100'000, size);
  std::ranges::shuffle(blocks, std::mt19937(1));
  for (void* block : blocks) free_block(block, size);
  blocks = allocate_many(blocks.size(), size);
  std::size_t neighbours = 0;
  for (std::size_t i = 1; i < blocks.size(); ++i)
    neighbours += blocks[i] == static_cast<char*>(blocks[i - 1]) + size + 8 ? 1 : 0;
  CHECK(neighbours > 95'000);
  for (void* block : blocks) free_block(block, size);
}

TEST_CASE("small blocks go back to the heap once all of a slab's are free, on any thread" *
          doctest::skip(is_sanitized)) {
  const std::size_t before = heap_in_use();
  for (const std::size_t size : {8U, 184U, 2048U}) {
    std::vector<void*> blocks;
    std::jthread([&] { blocks = allocate_many(20'000, size); }).join();
    for (void* block : blocks) free_block(block, size);
  }
  CHECK(heap_in_use() < before + 100'000);
}
