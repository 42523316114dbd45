add_subdirectory(rows)
add_subdirectory(import)
