project(
  'ringmux',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: [
    'cpp_std=c++20',
    'warning_level=3',
    'buildtype=release',
    'default_library=static',
    # Most of a small file's time goes on the headers, so files are compiled in batches.
    'unity=on',
    'unity_size=12',
  ],
)

at_top_level = not meson.is_subproject()
build_tests = get_option('tests').disable_auto_if(not at_top_level).allowed()
build_tools = get_option('tools').disable_auto_if(not at_top_level).allowed()

cpp = meson.get_compiler('cpp')
# In a batch, GCC takes each source file for a header, in which an anonymous namespace would be a mistake.
add_project_arguments(cpp.get_id() == 'gcc' ? ['-Wno-subobject-linkage'] : [], language: 'cpp')

subdir('src')
if build_tools
  subdir('src/load')
endif
if build_tests
  has_asio = cpp.has_header('boost/asio/cancellation_signal.hpp')
  subdir('docs/examples')
  subdir('test')
endif
