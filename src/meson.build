fmt_dep = dependency('fmt', version: '>=9', include_type: 'system')
liburing_dep = dependency('liburing', version: '>=2.3', include_type: 'system')
threads_dep = dependency('threads')

public_headers = include_directories('../include')
private_headers = include_directories('.')

sources = files(
  'client/client.cpp',
  'client/client_handle.cpp',
  'client/endpoint.cpp',
  'client/id_table.cpp',
  'client/multiplexer.cpp',
  'client/settings.cpp',
  'client/shard_channel.cpp',
  'client/shard_end.cpp',
  'client/shard_pushes.cpp',
  'client/shard_start.cpp',
  'core/block_cache.cpp',
  'core/bytes.cpp',
  'core/error.cpp',
  'core/event.cpp',
  'core/future.cpp',
  'core/log.cpp',
  'core/scheduler.cpp',
  'core/scope.cpp',
  'core/task.cpp',
  'core/task_root.cpp',
  'core/task_slot.cpp',
  'core/text.cpp',
  'net/address.cpp',
  'net/dial.cpp',
  'net/listen.cpp',
  'net/resolve.cpp',
  'reactor/blocking.cpp',
  'reactor/cpu_quota.cpp',
  'reactor/kernel_host.cpp',
  'reactor/kernel_socket.cpp',
  'reactor/reactor.cpp',
  'reactor/reactor_set.cpp',
  'reactor/runtime.cpp',
  'reactor/timer_queue.cpp',
  'reactor/uring/buffer_group.cpp',
  'reactor/uring/ring.cpp',
  'reactor/uring/socket_stream.cpp',
  'reactor/uring/uring_driver.cpp',
  'reactor/worker_pool.cpp',
  'server/listener.cpp',
  'server/peer.cpp',
  'server/server.cpp',
  'server/server_engine.cpp',
  'server/server_shard.cpp',
  'server/session.cpp',
  'wire/codec.cpp',
  'wire/connection.cpp',
  'wire/frame_cutter.cpp',
  'wire/hex_log.cpp',
  'wire/output_buffer.cpp',
  'wire/pipeline_runner.cpp',
)

ringmux = library(
  'ringmux',
  sources,
  include_directories: [public_headers, private_headers],
  dependencies: [fmt_dep, liburing_dep, threads_dep],
  # Without it, position-independent code may not inline its own functions.
  cpp_args: ['-fno-semantic-interposition'],
  override_options: ['cpp_std=c++20'],
)

ringmux_dep = declare_dependency(
  link_with: ringmux,
  include_directories: public_headers,
  dependencies: [fmt_dep, threads_dep],
)
meson.override_dependency('ringmux', ringmux_dep)
