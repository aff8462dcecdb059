#include "machine.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include <cerrno>
#include <system_error>
#include <vector>

namespace wide {
namespace {

void check_status(int status, const char* call) {
  if (status != 0) throw std::system_error(status > 0 ? status : errno, std::system_category(), call);
}

std::vector<std::size_t> allowed_cpus() {
  cpu_set_t mask;
  check_status(::sched_getaffinity(0, sizeof mask, &mask), "sched_getaffinity");
  std::vector<std::size_t> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  return cpus;
}

}  // namespace

void pin_to(std::size_t cpu) {
  static const std::vector<std::size_t> cpus = allowed_cpus();
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(cpus[cpu % cpus.size()], &mask);
  check_status(::sched_setaffinity(0, sizeof mask, &mask), "sched_setaffinity");
}

ringmux::runtime pinned_runtime(const ringmux::runtime_options& options, std::size_t first_cpu) {
  ringmux::runtime made(options);
  for (std::size_t core = 0; core < made.cores(); ++core) made.spawn([=] { pin_to(first_cpu + core); }, core).get();
  return made;
}

clockid_t cpu_clock_of(ringmux::runtime& runtime) {
  clockid_t clock{};
  check_status(::pthread_getcpuclockid(runtime.spawn([] { return ::pthread_self(); }).get(), &clock),
               "pthread_getcpuclockid");
  return clock;
}

nanoseconds read_clock(clockid_t clock) {
  timespec time{};
  check_status(::clock_gettime(clock, &time), "clock_gettime");
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

double page_faults() {
  rusage used{};
  check_status(::getrusage(RUSAGE_SELF, &used), "getrusage");
  return static_cast<double>(used.ru_minflt);
}

void allow_many_descriptors() {
  rlimit limit{};
  check_status(::getrlimit(RLIMIT_NOFILE, &limit), "getrlimit");
  limit.rlim_cur = limit.rlim_max;
  check_status(::setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

}  // namespace wide
