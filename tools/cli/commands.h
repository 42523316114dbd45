#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "src/api/pack.h"
#include "src/api/predict_file.h"
#include "src/engine/context.h"

// What each command does, once its arguments are parsed. Failures throw.
namespace deepwood::cli {

struct PackCommand {
  std::vector<std::string> models;
  std::string output;
  std::string sample;
  ReadOptions read;  // of the sample
  ImportOptions import;
  PackOptions pack;

  void run() const;
};

struct PredictCommand {
  std::string model;
  ContextOptions context;
  FileRequest request;
  bool stats = false;

  void run() const;
};

struct InspectCommand {
  std::string model;
  bool json = false;

  void run() const;
};

struct VerifyCommand {
  std::string model;
  ContextOptions context;

  void run() const;
};

}  // namespace deepwood::cli
