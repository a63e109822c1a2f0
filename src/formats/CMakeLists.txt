sprof_component(formats USES base histogram profile
                LIBRARIES PkgConfig::DEFLATE nlohmann_json::nlohmann_json)
target_include_directories(sprof_formats SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
