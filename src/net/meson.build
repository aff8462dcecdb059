sources += files(
  'address.cpp',
  'dial.cpp',
  'listen.cpp',
  'resolve.cpp',
)
