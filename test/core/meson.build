on_every_driver += {
  'core': executable(
    'core_test',
    [
      'block_test.cpp',
      'bytes_test.cpp',
      'future_test.cpp',
      'mailbox_test.cpp',
      'result_test.cpp',
      'scope_test.cpp',
      'text_test.cpp',
    ],
    dependencies: test_main_dep,
  ),
}

if has_asio
  on_every_driver += {'asio': executable('asio_test', 'asio_test.cpp', dependencies: test_main_dep)}
else
  test('asio', find_program('sh'), args: ['-c', 'echo "skipped: Boost 1.77 or later is not installed"; exit 77'])
endif

if cpp.get_id() == 'gcc' and cpp.version().version_compare('<13')
  test(
    'the traps of GCC 12',
    find_program('gcc_12_traps'),
    args: [executable('miscompiled', 'miscompiled.cpp', dependencies: ringmux_dep), meson.project_source_root(), cpp.cmd_array()],
  )
endif
