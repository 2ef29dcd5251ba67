cmake_minimum_required(VERSION 3.13)
project(consumer C CXX)

set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(tpool ${WANTED} REQUIRED)
# A project and one of its dependencies may both ask.
find_package(tpool REQUIRED)

function(consumers kind library)
    add_executable(c-${kind} tour.c)
    add_executable(cxx-${kind} lambdas.cpp)
    target_link_libraries(c-${kind} PRIVATE ${library})
    target_link_libraries(cxx-${kind} PRIVATE ${library})
endfunction()

consumers(shared tpool::tpool)
consumers(static tpool::static)
