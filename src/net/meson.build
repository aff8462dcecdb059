sources += files(
  'address.cpp',
  'dial.cpp',
  'listen.cpp',
  'resolve.cpp',
)

tls_absent = files('tls_absent.cpp')
tls_sources = openssl_dep.found() ? files('tls_context.cpp', 'tls_session.cpp', 'tls_stream.cpp') : tls_absent
