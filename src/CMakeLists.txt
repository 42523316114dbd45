add_subdirectory(rows)
add_subdirectory(engine)
add_subdirectory(import)
add_subdirectory(api)
