cmake_minimum_required(VERSION 3.22)
project(sprof VERSION 0.2.0 LANGUAGES C CXX)

option(SPROF_WERROR "Treat warnings as errors" OFF)
option(SPROF_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
find_package(Catch2 QUIET)
option(SPROF_TESTS "Build the tests and benchmarks" ${Catch2_FOUND})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Assertions guard the target, so they stay on in every build type.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_options(-Wall -Wextra -Wconversion -Wno-missing-field-initializers)
if(SPROF_WERROR)
  add_compile_options(-Werror)
endif()
if(SPROF_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

include(cmake/Libraries.cmake)
include(cmake/Component.cmake)

foreach(folder src/base src/languages arch/x86 src/os src/symbols src/histogram src/profile
               src/unwind src/tracer src/sampling src/probes src/runtimes src/record src/calls
               src/coverage src/heap src/formats src/report src/load src/feedback src/worker cmd)
  add_subdirectory(${folder})
endforeach()
include(cmake/SyscallNames.cmake)

include(cmake/Install.cmake)
include(cmake/Package.cmake)

if(SPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
