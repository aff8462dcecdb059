sources += files(
  'address.cpp',
  'dial.cpp',
  'listen.cpp',
  'resolve.cpp',
  'tls_absent.cpp',
)
