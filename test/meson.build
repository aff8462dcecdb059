doctest_dep = dependency('doctest', include_type: 'system')
test_main_dep = declare_dependency(
  link_with: static_library('test_main', 'main.cpp', dependencies: doctest_dep),
  dependencies: [doctest_dep, ringmux_dep],
)

foreach layer : ['core', 'reactor', 'net', 'wire', 'client', 'server', 'protocols', 'testing']
  subdir(layer)
endforeach
subdir('bench')
subdir('consumer')
if build_tools
  subdir('load')
endif
