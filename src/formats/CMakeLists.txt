find_package(ZLIB REQUIRED)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
find_package(nlohmann_json REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

sprof_room(formats USES base histogram profile
           LIBRARIES ZLIB::ZLIB PkgConfig::DEFLATE nlohmann_json::nlohmann_json)
target_include_directories(sprof_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(sprof_formats PRIVATE ZLIB_CONST)
