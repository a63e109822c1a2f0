file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(sprof ${sources})
target_compile_definitions(sprof PRIVATE SPROF_VERSION="${PROJECT_VERSION}")
target_link_libraries(sprof PRIVATE sprof_calls sprof_coverage sprof_feedback sprof_heap sprof_worker
                                    CLI11::CLI11)
