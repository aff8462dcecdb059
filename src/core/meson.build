sources += files(
  'block_cache.cpp',
  'bytes.cpp',
  'error.cpp',
  'event.cpp',
  'future.cpp',
  'log.cpp',
  'scheduler.cpp',
  'scope.cpp',
  'task.cpp',
  'task_root.cpp',
  'task_slot.cpp',
  'text.cpp',
)
