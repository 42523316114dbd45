#pragma once

#include <cstdint>
#include <string_view>

namespace deepwood {

// The number by which CatBoost knows a category.
uint32_t catboost_hash(std::string_view text);

}  // namespace deepwood
