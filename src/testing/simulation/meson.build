sources += files(
  'network.cpp',
  'seeds.cpp',
  'simulated_driver.cpp',
  'simulation.cpp',
  'socket.cpp',
  'timeline.cpp',
  'world.cpp',
)
