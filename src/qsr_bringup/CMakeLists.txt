cmake_minimum_required(VERSION 3.21)
project(qsr_bringup NONE)

find_package(ament_cmake REQUIRED)

get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)
install(DIRECTORY "${root}/launch" "${root}/config" DESTINATION share/${PROJECT_NAME})

ament_package()
