on_every_driver += {'net': executable('net_test', 'address_test.cpp', dependencies: test_main_dep)}
