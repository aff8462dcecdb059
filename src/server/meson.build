sources += files(
  'listener.cpp',
  'peer.cpp',
  'pusher.cpp',
  'server.cpp',
  'server_engine.cpp',
  'server_shard.cpp',
  'session.cpp',
  'settings.cpp',
  'signal.cpp',
)
