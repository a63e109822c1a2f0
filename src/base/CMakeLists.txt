sprof_component(base LIBRARIES PkgConfig::UTF8PROC)
target_include_directories(sprof_base PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_link_libraries(sprof_base PUBLIC fmt::fmt)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  # Keeps fmt::format in fmt/core.h, which in older versions is much the quicker header to compile.
  target_compile_definitions(sprof_base PUBLIC FMT_DEPRECATED_HEAVY_CORE)
endif()
