examples = {}
foreach name : ['hello']
  examples += {name: executable(name, name + '.cpp', dependencies: ringmux_dep)}
endforeach
