executable('echo_peer', 'echo_peer.cpp', dependencies: ringmux_dep)
executable('timing', 'timing.cpp', dependencies: ringmux_dep)
