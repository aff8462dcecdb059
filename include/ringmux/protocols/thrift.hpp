// Apache Thrift on its framed transport, in the binary and the compact encoding, for clients and servers.
#pragma once

// IWYU pragma: begin_exports
#include <ringmux/protocols/thrift/method.hpp>
#include <ringmux/protocols/thrift/protocol.hpp>
#include <ringmux/protocols/thrift/service.hpp>
// IWYU pragma: end_exports
