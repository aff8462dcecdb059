sources += files(
  'client.cpp',
  'client_handle.cpp',
  'endpoint.cpp',
  'id_table.cpp',
  'multiplexer.cpp',
  'settings.cpp',
  'shard_channel.cpp',
  'shard_channel_habits.cpp',
  'shard_end.cpp',
  'shard_pushes.cpp',
  'shard_start.cpp',
)
