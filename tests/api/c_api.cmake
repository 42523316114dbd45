find_package(nlohmann_json REQUIRED)

# These link the shared library, so they see only what its users see.
deepwood_test(api deepwood_shared nlohmann_json::nlohmann_json)
set(towns ${CMAKE_CURRENT_LIST_DIR}/towns.txt)
target_compile_definitions(test_api PRIVATE TOWNS_MODEL="${towns}")

add_executable(example_predict ${PROJECT_SOURCE_DIR}/docs/examples/predict.c)
target_link_libraries(example_predict PRIVATE deepwood_shared)
target_compile_options(example_predict PRIVATE -std=c99 -pedantic)
add_dependencies(test_programs example_predict)
add_test(NAME c_example COMMAND example_predict ${towns} example.wood 41 Rome 0)
# The sigmoid of 2 + 0.25.
set_tests_properties(c_example PROPERTIES PASS_REGULAR_EXPRESSION "^0\\.90465053510[0-9]*\n$")
