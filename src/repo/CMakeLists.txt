find_package(nlohmann_json REQUIRED)

deepwood_layer(repository BELOW deepwood_api USES nlohmann_json::nlohmann_json)

pkg_check_modules(rocksdb IMPORTED_TARGET rocksdb>=7)
pkg_check_modules(crypto IMPORTED_TARGET libcrypto>=3)
if(NOT rocksdb_FOUND OR NOT crypto_FOUND)
  message(STATUS "No RocksDB or no libcrypto, so model repositories can be read but not changed")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS module/*.cpp)
deepwood_module(repo ${sources} USES deepwood_layout PkgConfig::rocksdb PkgConfig::crypto)
