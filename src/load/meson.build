# As system headers, these add no warnings when they come from their wraps.
cli11_dep = dependency('CLI11', include_type: 'system')
json_dep = dependency('nlohmann_json', include_type: 'system')

# All but main, so that the tests can link it too.
load_library = static_library(
  'load',
  'callers.cpp',
  'command_line.cpp',
  'echo_server.cpp',
  'generator.cpp',
  'histogram.cpp',
  'output.cpp',
  'report.cpp',
  'request_body.cpp',
  'tally.cpp',
  'units.cpp',
  dependencies: [ringmux_dep, cli11_dep, json_dep],
)
load_dep = declare_dependency(link_with: load_library, include_directories: '.', dependencies: ringmux_dep)

ringmux_load = executable('ringmux-load', 'main.cpp', dependencies: load_dep, install: true)
