#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "io/base/error.h"
#include "src/rows/text.h"

namespace deepwood::cli {

// One command's arguments. A name without dashes is positional, and required.
class Arguments {
 public:
  // Every value arrives as text, and is refused by throwing an Error.
  using Take = std::function<void(const std::string&)>;
  enum class Times : uint8_t { kOptional, kOnce, kAny };

  virtual ~Arguments() = default;
  virtual void value(const std::string& name, const std::string& type, const std::string& help,
                     Take take, Times times = Times::kOptional) = 0;
  virtual void flag(const std::string& name, const std::string& help, bool& into) = 0;
  // The heading, in --help, of the options that follow.
  virtual void heading(const std::string& text) = 0;
  // What to do once all values are taken, and the end of --help. Failures throw.
  virtual void action(std::function<void()> run, const std::string& examples) = 0;
  virtual Arguments& command(const std::string& name, const std::string& summary) = 0;

  void text(const std::string& name, const std::string& type, const std::string& help,
            std::string& into, Times times = Times::kOptional) {
    value(
        name, type, help, [&into](const std::string& text) { into = text; }, times);
  }

  void texts(const std::string& name, const std::string& type, const std::string& help,
             std::vector<std::string>& into) {
    value(
        name, type, help, [&into](const std::string& text) { into.push_back(text); }, Times::kAny);
  }

  template <class T>
  void choice(const std::string& name, const std::string& help, T& into,
              std::vector<std::pair<std::string, std::type_identity_t<T>>> choices) {
    std::string listed;
    for (const auto& choice : choices) listed += (listed.empty() ? "" : "|") + choice.first;
    value(name, listed, help, [=, &into](const std::string& text) {
      const auto found = std::ranges::find(choices, text, &std::pair<std::string, T>::first);
      if (found == choices.end()) {
        fail(ErrorKind::kInvalidArgument, "{} is not one of {}", quoted_text(text), listed);
      }
      into = found->second;
    });
  }
};

}  // namespace deepwood::cli
