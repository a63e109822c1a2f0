find_package(fmt REQUIRED)

sprof_room(base)
target_include_directories(sprof_base PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
target_link_libraries(sprof_base PUBLIC fmt::fmt)
