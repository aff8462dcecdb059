sources += files(
  'address.cpp',
  'dial.cpp',
  'listen.cpp',
  'resolve.cpp',
)

tls_absent = files('tls_absent.cpp')
tls_present = files('tls.cpp', 'tls_context.cpp', 'tls_errors.cpp', 'tls_session.cpp', 'tls_stream.cpp')
tls_sources = openssl_dep.found() ? tls_present : tls_absent
