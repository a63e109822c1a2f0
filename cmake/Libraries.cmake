# Finds every library, and names all that are too old before a compiler can stumble over them.
function(sprof_require name version minimum)
  if(version VERSION_LESS minimum)
    message(SEND_ERROR "sprof needs ${name} ${minimum} or later, and found ${version}.")
  endif()
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  sprof_require(g++ "${CMAKE_CXX_COMPILER_VERSION}" 11)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  sprof_require(clang "${CMAKE_CXX_COMPILER_VERSION}" 14)
endif()

# For perf_event_attr::inherit_thread. The kernel that sprof runs on may be older than its headers.
find_file(LINUX_VERSION_HEADER linux/version.h REQUIRED)
file(READ ${LINUX_VERSION_HEADER} header)
string(REGEX MATCH "LINUX_VERSION_CODE ([0-9]+)" _ "${header}")
math(EXPR major "${CMAKE_MATCH_1} >> 16")
math(EXPR minor "${CMAKE_MATCH_1} >> 8 & 255")
sprof_require("Linux headers" ${major}.${minor} 5.13)

# Not every Zydis tells CMake its version. Version 4 brought the encoder.
find_file(ZYDIS_HEADER Zydis/Zydis.h REQUIRED)
file(READ ${ZYDIS_HEADER} header)
string(REGEX MATCH "define ZYDIS_VERSION [^\n]*0x(....)(....)" _ "${header}")
math(EXPR major "0x${CMAKE_MATCH_1}")
math(EXPR minor "0x${CMAKE_MATCH_2}")
sprof_require(Zydis ${major}.${minor} 4.0)
find_package(zydis REQUIRED)

find_package(fmt REQUIRED)
sprof_require(fmt "${fmt_VERSION}" 8.0)
find_package(CLI11 REQUIRED)
sprof_require(CLI11 "${CLI11_VERSION}" 2.1)
find_package(nlohmann_json REQUIRED)
sprof_require(nlohmann_json "${nlohmann_json_VERSION}" 3.9)

find_package(PkgConfig REQUIRED)
pkg_check_modules(SYMBOL_LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf libdeflate liblzma libzstd)
sprof_require("libdw (elfutils)" "${SYMBOL_LIBRARIES_libdw_VERSION}" 0.171)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)

# Debian keeps the header in a folder of its own; Red Hat and Alpine, with binutils' headers.
find_file(DEMANGLE_HEADER NAMES libiberty/demangle.h demangle.h REQUIRED)
find_library(IBERTY iberty REQUIRED)

# Not -lunwind, which pkg-config advises: that would take over libstdc++'s exception handling.
find_library(UNWIND_GENERIC unwind-generic REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)
set(CURSES_NEED_WIDE ON)
find_package(Curses REQUIRED)
find_package(Threads REQUIRED)
