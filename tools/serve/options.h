#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "layout/model/schema.h"
#include "src/engine/context.h"

// All that the program knows of the server, which is the module "serve".
namespace deepwood::serve {

// What the server and the Lambda function have in common.
struct ServiceOptions {
  std::vector<std::string> locations;  // files, folders, URLs, repositories and their models
  ContextOptions context;              // its memory covers requests as well as models
  std::optional<Unknown> unknown;
  std::string token;       // if any, what requests must bear
  bool publishes = false;  // the locations that are whole repositories
  size_t max_body = size_t{16} << 20;
  size_t max_rows = 100'000;
  // Whether to spend time on opening a model, so that requests find it checked and at its fastest.
  bool long_lived = true;
};

struct ServerOptions {
  ServiceOptions service;
  std::string host = "127.0.0.1";
  uint16_t port = 8080;
  size_t max_connections = 4096;
  size_t max_queue = 1024;
  std::chrono::seconds idle_timeout{75};
  std::chrono::seconds drain_timeout{25};
  std::chrono::seconds poll_interval{2};  // 0: only on SIGHUP
  bool logs_requests = false;
};

struct Entry {
  // Returns once it has drained, after SIGTERM or SIGINT.
  void (*run)(const ServerOptions& options);
};

}  // namespace deepwood::serve
