# Debian's doctest is a lone header, with no pkg-config file.
doctest_dep = cpp.has_header('doctest/doctest.h') ? declare_dependency() : dependency('doctest', include_type: 'system')
doctest_dep = declare_dependency(dependencies: doctest_dep, compile_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS')

test_main_dep = declare_dependency(
  link_with: static_library(
    'test_main',
    ['main.cpp', 'support/raw_socket.cpp', 'support/observe.cpp'],
    dependencies: [doctest_dep, ringmux_dep],
  ),
  include_directories: [include_directories('.'), private_headers],
  dependencies: [doctest_dep, ringmux_dep],
)

drivers = ['io_uring', 'epoll']

# Each layer adds its doctest executables here by name, and they run on every driver.
on_every_driver = {}

foreach layer : ['core', 'reactor', 'net', 'wire', 'client', 'server', 'protocols', 'testing']
  subdir(layer)
endforeach
foreach name, program : on_every_driver
  foreach driver : drivers
    test(name + ' on ' + driver, program, env: {'RINGMUX_DRIVER': driver}, timeout: 120)
  endforeach
endforeach
subdir('faults')
subdir('examples')
subdir('bench')
subdir('consumer')
if build_tools
  subdir('load')
endif
