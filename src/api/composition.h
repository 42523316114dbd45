#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "src/import/compose/composer.h"
#include "src/import/import.h"

namespace deepwood::api {

// A model whose description lists members, on its way into a builder, which must outlive it.
class Composition {
 public:
  // Null if the description has no members.
  static std::unique_ptr<Composition> begin(Builder& builder, std::string_view description);

  Composition(Builder& builder, Schema whole, Pipeline pipeline, std::vector<Member> members);

  // For the next member, if the caller streams it.
  Composer& composer() { return composer_; }
  void add_file(const std::string& path, const ImportOptions& options);
  void end();

 private:
  Builder& builder_;
  Schema whole_;
  Composer composer_;
};

}  // namespace deepwood::api
