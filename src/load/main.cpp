// ringmux-load: see docs/load.md.
#include <ringmux/load.hpp>

#include "workloads.hpp"

int main(int argc, char** argv) {
  using namespace ringmux::load;
  return run_tool(
      argc, argv,
      {named<seq_workload>("seq"), named<thrift_workload>("thrift"), named<redis_workload>("redis"),
       named<memcached_workload>("memcached"), named<dns_workload>("dns"), named<modbus_workload>("modbus")});
}
