sources += files(
  'listener.cpp',
  'peer.cpp',
  'server.cpp',
  'server_engine.cpp',
  'server_shard.cpp',
  'session.cpp',
  'signal.cpp',
)
