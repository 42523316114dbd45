# A project of a user's, which test_install_library.py builds outside the checkout.
cmake_minimum_required(VERSION 3.16)
project(consumer C)

find_package(deepwood ${WANTED} REQUIRED)
add_executable(predict predict.c)
target_link_libraries(predict PRIVATE deepwood::deepwood)
