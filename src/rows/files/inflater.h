#pragma once

#include <memory>
#include <span>
#include <string>

namespace deepwood {

// Inflates gzip's members, one after another.
class Inflater {
 public:
  // `name` is for messages.
  explicit Inflater(std::string name);

  // Moves both spans on past what it used, and returns whether a member ended. Throws kBadRows.
  bool inflate(std::span<char>& from, std::span<char>& into);

 private:
  std::string name_;
  std::shared_ptr<void> state_;
};

}  // namespace deepwood
