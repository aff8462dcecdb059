sources += files(
  'codec.cpp',
  'connection.cpp',
  'frame_cutter.cpp',
  'hex_log.cpp',
  'output_buffer.cpp',
  'pipeline_runner.cpp',
  'stage_chain.cpp',
)
